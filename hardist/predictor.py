"""A saved model for use inside other programs. It starts no process, thread or server."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hardist.core.clips import Clip
from hardist.core.pool import batches
from hardist.core.predictions import Predictions
from hardist.datasets.files import Failure, locate
from hardist.datasets.in_memory import ClipLike, as_clips
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.scores import ClipScores
from hardist.pipeline.apply import for_files, load_job_model, score_task
from hardist.pipeline.job import read_job
from hardist.pipeline.predict import PredictionColumns
from hardist.pipeline.reading import FreshFeatures
from hardist.results import Table
from hardist.store.models import Model

_CLIPS_AT_ONCE = 32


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
        """A row for each clip, with the columns of `hardist.predict`."""
        found, predictions = self._predictions(clips)
        layout = PredictionColumns(self.classes, found)
        return Table(layout.names, layout.rows(found, predictions))

    def predict_proba(self, clips: ClipLike | Iterable[ClipLike]) -> np.ndarray:
        """(clips, classes) the probability of each of `classes`, if the clip shows something that the model knows."""
        return self._predictions(clips)[1].probabilities[:, : len(self.classes)]

    def __repr__(self) -> str:
        return f"<hardist model: {self.method}, {len(self.classes)} classes>"

    def _predictions(self, given: ClipLike | Iterable[ClipLike]) -> tuple[list[Clip], Predictions]:
        with storage.using(self._access), tempfile.TemporaryDirectory(prefix="hardist-") as folder:
            clips = as_clips([given] if _is_one(given) else given, folder, self._model.method.settings)
            found, failures = locate(clips)
            _refuse(failures)
            model = for_files(self._model, list(found.values()))
            handles = [(file, FreshFeatures(file, model.method, None)) for file in found.values()]
            scored = []
            for task in batches(handles, _CLIPS_AT_ONCE):
                failures, scores = score_task(task, model.method.head, model.state)
                _refuse(failures)
                scored += [scores] if scores else []
        return clips, model.predictions(ClipScores.concatenated(scored))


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


def _refuse(failures: Sequence[Failure]) -> None:
    if failures:
        raise InputError(f"{failures[0].clip.path}: {failures[0].reason}.")
