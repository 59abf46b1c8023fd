"""A saved model for use inside other programs. It starts no process, thread or server."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hardist.core.features import Features, LoadedFeatures
from hardist.core.pool import batches
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.in_memory import ClipLike, as_clips
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.base import Method
from hardist.pipeline.apply import Answers, ScoredBatch, answers_of, for_files, load_job_model, score_task
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.job import read_job
from hardist.pipeline.predict import PredictionColumns, people_used
from hardist.pipeline.reading import FreshFeatures
from hardist.results import Table
from hardist.store.models import Model

_CLIPS_AT_ONCE = 16


class Predictor:
    """A loaded model; `hardist.load` makes one.

    A clip is a path or URL, uint8 video of shape (frames, height, width) or (frames, height, width, 3) at the model's
    `video.fps`, or float poses of shape (frames, joints, 2 or 3). Each method takes one clip or a list of them, and
    raises `InputError` if one cannot be read.
    """

    def __init__(self, model: Model, access: storage.Access) -> None:
        self._model, self._access = model, access

    @property
    def classes(self) -> list[str]:
        return list(self._model.card.classes)

    @property
    def method(self) -> str:
        return self._model.method.name

    def predict(self, clips: ClipLike | Iterable[ClipLike]) -> Table:
        """Label clips.

        Parameters
        ----------
        clips : one clip, or a list of them.

        Returns
        -------
        A row for each clip, with the columns of `hardist.predict`.

        Examples
        --------
        >>> (row,) = hardist.load("runs/first").predict("new-clips/person1_take1.mp4")
        """
        files, predictions, people = self._answers(clips)
        found = [file.clip for file in files]
        layout = PredictionColumns(self.classes, found, people_used(self._model))
        return Table(layout.names, layout.rows(found, predictions, people))

    def predict_proba(self, clips: ClipLike | Iterable[ClipLike]) -> np.ndarray:
        """The probability of each class, given that a clip shows something that the model knows.

        Parameters
        ----------
        clips : one clip, or a list of them.

        Returns
        -------
        (clips, classes), in the order of `classes`.

        Examples
        --------
        >>> hardist.load("runs/poses").predict_proba(np.load("new.npy")).argmax()
        """
        return self._answers(clips).predictions.probabilities[:, : len(self.classes)]

    def __repr__(self) -> str:
        return f"<hardist model: {self.method}, {len(self.classes)} classes>"

    def _answers(self, given: ClipLike | Iterable[ClipLike]) -> Answers:
        with storage.using(self._access), tempfile.TemporaryDirectory(prefix="hardist-") as folder:
            found, missing = locate(as_clips([given] if _is_one(given) else given, folder, self._model.method.settings))
            if missing:
                raise _refusal(missing[0])
            files = list(found.values())
            model = for_files(self._model, files)
            scored: list[ScoredBatch] = []
            for batch in batches(files, _CLIPS_AT_ONCE):
                task = [(file, LoadedFeatures(_extracted(file, model.method))) for file in batch]
                failures, results = score_task(task, model.method.head, model.state)
                if failures:
                    raise _refusal(failures[0])
                scored += results
        return answers_of(model, files, scored)


def load(model: str | os.PathLike[str], *, settings: Mapping[str, Any] | None = None) -> Predictor:
    """Load a saved model, to use it in this process.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    settings : those that may change after training, such as `skeleton.fps`, and `storage` options.

    Returns
    -------
    An object that predicts paths and arrays.

    Examples
    --------
    >>> hardist.load("runs/first").predict("new-clips/person1_take1.mp4")[0]["predicted"]
    """
    job = read_job(None, settings)
    with storage.using(job.access):
        return Predictor(load_job_model(job, os.fspath(model)), job.access)


def _is_one(given: Any) -> bool:
    """An array is a list of clips only if it holds paths, or has more dimensions than a clip can."""
    if isinstance(given, np.ndarray):
        return given.dtype.kind not in "OU" and given.ndim < 5
    return isinstance(given, str | os.PathLike)


def _extracted(file: ClipFile, method: Method) -> Features:
    features = attempt(file, FreshFeatures(file, method, None).load)
    if isinstance(features, Failure):
        raise _refusal(features)
    return features


def _refusal(failure: Failure) -> InputError:
    return InputError(f"{failure.clip.path}: {failure.reason.rstrip('.')}.")
