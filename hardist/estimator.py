"""Any method as a scikit-learn classifier."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hardist.core.clips import Clip, Dataset
from hardist.core.pool import Pool
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.in_memory import as_file
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.methods.base import Features, Training
from hardist.methods.scores import score_clips
from hardist.pipeline.job import Job, RunSettings, read_job
from hardist.pipeline.progress import Progress
from hardist.pipeline.reading import FeatureStore, StoredFeatures
from hardist.pipeline.session import Cluster, survey


class ActionClassifier(ClassifierMixin, BaseEstimator):
    """A hardist method that works in `Pipeline`, `cross_val_score` and `GridSearchCV`.

    X is a list of clips. Each is a path or URL, uint8 video of shape (frames, height, width) or (frames, height,
    width, 3), or float poses of shape (frames, joints, 2 or 3). Features are extracted once and shared by all clones,
    for the life of the process or, with the setting `run.features`, for good.

    Parameters
    ----------
    method : the method's name; by default the default for the kind of clip.
    settings : such as `{"video.short_side": 120}`. A grid may also name one as `video__short_side`.
    workers, scheduler : where the work runs; by default in this process.
    """

    def __init__(
        self,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.method, self.settings, self.workers, self.scheduler = method, settings, workers, scheduler

    def set_params(self, **params: Any) -> Self:
        single = {name.replace("__", "."): params.pop(name) for name in list(params) if "__" in name or name == "seed"}
        super().set_params(**params)
        if single:
            self.settings = {**(self.settings or {}), **single}
        return self

    def fit(self, X: Sequence[Any], y: Sequence[Any], groups: Sequence[Any] | None = None) -> Self:
        """`groups` keeps each person's clips together in the inner folds that choose C and the kernel."""
        check_consistent_length(X, y, groups)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2 or labels.ndim != 1:
            raise InputError("y must hold one label for each clip, and at least two classes.")
        with self._working() as (job, pool):
            found = survey(job, Dataset(self._clips(X, job)))
            if len(found.entries) > 1:
                raise InputError(f"An estimator is one method, not {self.method!r}. Compare them with GridSearchCV.")
            self.method_ = found.entries[0].method
            ties = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
            features = self._features(found.found, found.missing, job, pool)
            self.state_ = self.method_.fit(
                pool, Training(features, np.eye(len(self.classes_), dtype=bool)[labels], ties)
            )
        return self

    def decision_function(self, X: Sequence[Any]) -> np.ndarray:
        """(clips, classes) scores or, for two classes, (clips,) with the second one positive."""
        check_is_fitted(self)
        with self._working() as (job, pool):
            features = self._features(*locate(self._clips(X, job)), job, pool)
            scores = score_clips(pool, self.method_, self.state_, np.ones(len(self.classes_), bool), features)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Sequence[Any]) -> np.ndarray:
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)])

    @contextmanager
    def _working(self) -> Iterator[tuple[Job, Pool]]:
        job, cluster = read_job(None, self.settings, self.method), Cluster(self.workers, self.scheduler)
        with storage.using(job.access):
            if cluster.chosen:
                with cluster.connect(job, Progress(quiet=True)) as pool:
                    pool.require(**{"the feature store (run.features)": _store(job).marker()})
                    yield job, pool
            else:
                yield job, Pool()

    def _clips(self, X: Sequence[Any], job: Job) -> list[Clip]:
        folder = storage.join(_store(job).url, "arrays")
        return [
            Clip(storage.public(os.fspath(x)), storage.absolute(x))
            if isinstance(x, str | os.PathLike)
            else Clip(f"X[{position}]", as_file(np.asarray(x), folder, job.settings))
            for position, x in enumerate(X)
        ]

    def _features(self, found: dict[int, ClipFile], missing: list[Failure], job: Job, pool: Pool) -> Sequence[Features]:
        features = _store(job).handles(list(found.values()), self.method_)
        if failures := missing or [failure for failure in pool.map(_fill, features) if failure]:
            raise InputError(f"{failures[0].clip.path}: {failures[0].reason}.")
        return features


def _fill(features: StoredFeatures) -> Failure | None:
    store, file = features.store, features.file
    parts = zip(features.folders, features.method.parts(), strict=True)
    try:
        store.fill(file, {name: part for name, part in parts if not storage.file_info(store.locate(file, name))})
    except ClipError as error:
        return Failure(file.clip, str(error))
    return None


def _store(job: Job) -> FeatureStore:
    return FeatureStore(storage.absolute(job.settings[RunSettings].features or _scratch().name), None)


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="hardist-")
