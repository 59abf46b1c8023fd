"""Any method as a scikit-learn classifier."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from hardist.core.clips import Dataset
from hardist.datasets.in_memory import as_clips
from hardist.errors import InputError
from hardist.evaluation.calibration import calibrate, probabilities
from hardist.io import storage
from hardist.methods.base import Method, Training
from hardist.methods.scores import fit_present, inner_scores
from hardist.pipeline.apply import apply_model
from hardist.pipeline.extraction import fill_store
from hardist.pipeline.feature_store import StoredFeatures
from hardist.pipeline.job import Job, RunSettings, read_job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, Session, open_session
from hardist.pipeline.survey import Survey, survey
from hardist.store.models import Card, Model

_CALIBRATION_FOLDS = 3


class ActionClassifier(ClassifierMixin, BaseEstimator):
    """A hardist method that works in `Pipeline`, `cross_val_score` and `GridSearchCV`.

    X is a list of clips, or one column of them. Each is a path or URL, uint8 video of shape (frames, height, width) or
    (frames, height, width, 3), or float poses of shape (frames, joints, 2 or 3). Features are extracted once and
    shared by all clones, for the life of the process or, with the setting `run.features`, for good.

    Parameters
    ----------
    method : the method's name; by default the default for the kind of clip.
    settings : such as `{"video.short_side": 120}`. A grid may also name one as `video__short_side`.
    workers, scheduler : where the work runs; by default in this process.

    Examples
    --------
    >>> hardist.ActionClassifier("pose").fit(paths, labels).predict_proba(new_paths)
    """

    def __init__(
        self,
        method: str | None = None,
        settings: Mapping[str, Any] | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.method, self.settings, self.workers, self.scheduler = method, settings, workers, scheduler

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        return tags

    def set_params(self, **params: Any) -> Self:
        single = {name.replace("__", "."): params.pop(name) for name in list(params) if "__" in name or name == "seed"}
        super().set_params(**params)
        if single:
            self.settings = {**(self.settings or {}), **single}
        return self

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from labelled clips.

        Parameters
        ----------
        X : the clips.
        y : (clips,) their labels.
        groups : (clips,) keeps each person's clips together in the inner folds that choose C and calibrate.

        Returns
        -------
        This estimator.
        """
        if y is None:
            raise InputError("ActionClassifier requires y to be passed, but the target y is None.")
        with self._working(X) as (session, found):
            check_consistent_length(found.files, y, groups)
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            classes, labels = np.unique(y, return_inverse=True)
            if len(classes) < 2:
                raise InputError("y holds only one class. Add clips of another.")
            if len(found.entries) > 1:
                raise InputError(f"An estimator is one method, not {self.method!r}. Compare them with GridSearchCV.")
            method = found.with_pinned_settings(session).entries[0].method
            method.head.check_size(len(labels))
            group_numbers = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
            train = Training(_features(session, found, method), np.eye(len(classes), dtype=bool)[labels], group_numbers)
            self.state_, _ = fit_present(session.pool, method.head, train)
        self.classes_, self.method_ = classes, method
        self._calibration = _Calibration(session.job, Cluster(self.workers, self.scheduler), method, train)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute (clips, classes) scores or, for two classes, (clips,) with the second one positive."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate (clips, classes) probabilities, calibrated on folds of the training clips at the first call."""
        return probabilities(self._scores(X), self._calibration.value, multilabel=False)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest of `classes_` for each clip."""
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        with self._working(X) as (session, found):
            if found.kind != self.method_.kind:
                raise InputError(f"These are {found.kind} clips, and the estimator learnt {self.method_.kind} clips.")
            card = Card(method=self.method_.name, settings={}, classes=[str(name) for name in self.classes_])
            answers = list(apply_model(session, Model(card, self.method_, self.state_), found.dataset.clips, Counter()))
            session.refuse_failures()
        return np.concatenate([batch.predictions.scores for batch in answers])

    @contextmanager
    def _working(self, X: Any) -> Iterator[tuple[Session, Survey]]:
        job = read_job(None, self.settings, self.method)
        store = storage.absolute(job.settings[RunSettings].features or _scratch().name)
        job = read_job(None, {**(self.settings or {}), "run.features": store}, self.method)
        cluster = Cluster(self.workers, self.scheduler)
        with storage.using(job.access):
            found = survey(job, Dataset(as_clips(X, storage.join(store, "arrays"), job.settings)))
            with open_session(job, None, cluster, Progress(quiet=True), found.files, brief=True) as session:
                session.record_failures(found.missing)
                session.refuse_failures()
                yield session, found


@dataclass(eq=False, repr=False)
class _Calibration:
    """A calibration that is fitted when it is first used or pickled.

    It costs several more fits, which a search over settings never needs.
    """

    job: Job
    cluster: Cluster
    method: Method
    train: Training

    @cached_property
    def value(self) -> tuple[float, float]:
        progress = Progress(quiet=True)
        with (
            storage.using(self.job.access),
            open_session(self.job, None, self.cluster, progress, [], brief=True) as session,
        ):
            held_out = inner_scores(session.pool, self.method.head, self.train, _CALIBRATION_FOLDS)
        return calibrate(held_out, self.train.targets, multilabel=False)

    def __getstate__(self) -> dict[str, Any]:
        return {"value": self.value}


def _features(session: Session, found: Survey, method: Method) -> Sequence[StoredFeatures]:
    extraction = fill_store(session, found.files, [method], lambda clips: None)
    session.record_failures(extraction.failures)
    session.refuse_failures()
    return extraction.store.handles(found.files, method)


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="hardist-")
