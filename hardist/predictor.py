"""A saved model for use inside other programs. It starts no process or server."""

import math
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hardist.core.clips import Clip
from hardist.core.predictions import Predictions
from hardist.datasets.in_memory import ClipLike, as_clips
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.apply import apply_model, load_job_model, open_model_session
from hardist.pipeline.job import Job, read_job
from hardist.pipeline.predict import predict as predict_clips
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import IN_PROCESS, Session
from hardist.readers.poses.settings import SkeletonSettings
from hardist.results import Table
from hardist.store.models import Model


class Predictor:
    """A loaded model; `hardist.load` makes one.

    A clip is a path or URL, uint8 video of shape (frames, height, width) or (frames, height, width, 3) at the model's
    `video.fps`, or float poses of shape (frames, joints, 2 or 3). Each method takes one clip or a list of them, and
    raises `InputError` if one cannot be read.
    """

    def __init__(self, model: Model, job: Job) -> None:
        self._model, self._job = model, job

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
        with self._session(clips) as (session, model, given):
            return predict_clips(session, model, given)

    def predict_proba(self, clips: ClipLike | Iterable[ClipLike]) -> np.ndarray:
        """Estimate the probability of each class, given that a clip shows something that the model knows.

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
        with self._session(clips) as (session, model, given):
            batches = [answers.predictions for answers in apply_model(session, model, given, Counter())]
        return Predictions.concatenated(batches).probabilities[:, : len(self.classes)]

    def segment(self, recording: ClipLike, *, fps: float | None = None) -> Table:
        """Find what happened when in one recording.

        Parameters
        ----------
        recording : a path or an array.
        fps : the frame rate of an array, or of a pose file that has no clock.

        Returns
        -------
        A row for each segment, with the columns of `hardist.segment`.

        Examples
        --------
        >>> hardist.load("runs/timelines").segment(np.load("monday.npy"), fps=30)
        """
        from hardist.timelines.jobs.segment import Wanted, segment

        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"`fps` is {fps}. Give the number of frames in a second.")
        if fps is None and not isinstance(recording, str | os.PathLike):
            fps = self._job.settings[SkeletonSettings].fps
            if fps is None:
                raise InputError("An array does not say how many frames it has a second. Give that as `fps`.")
        with self._session([recording], fps) as (session, model, given):
            return segment(session, model, given, Wanted(), self.method)

    def __repr__(self) -> str:
        return f"<hardist model: {self.method}, {len(self.classes)} classes>"

    @contextmanager
    def _session(
        self, given: ClipLike | Iterable[ClipLike], fps: float | None = None
    ) -> Iterator[tuple[Session, Model, Sequence[Clip]]]:
        """Open a session in this process, as the commands do. A clip that cannot be read raises when it ends."""
        with storage.using(self._job.access), tempfile.TemporaryDirectory(prefix="hardist-") as folder:
            clips = as_clips([given] if _is_single_clip(given) else given, folder, self._model.method.settings, fps)
            opened = open_model_session(self._job, self._model, clips, None, IN_PROCESS, Progress(quiet=True))
            with opened as (session, model):
                yield session, model, clips
                session.refuse_failures()


def load(model: str | os.PathLike[str], *, settings: Mapping[str, Any] | None = None) -> Predictor:
    """Load a saved model, to use it in this process.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    settings : those that may change after training, such as `skeleton.fps`, and `storage` options.

    Returns
    -------
    An object that labels clips and segments recordings, given as paths or arrays.

    Examples
    --------
    >>> hardist.load("runs/first").predict("new-clips/person1_take1.mp4")[0]["predicted"]
    """
    job = read_job(None, settings)
    with storage.using(job.access):
        return Predictor(load_job_model(job, os.fspath(model)), job)


def _is_single_clip(given: Any) -> bool:
    """Tell one clip from a list. An array is a list only if it holds paths, or has more dimensions than a clip."""
    if isinstance(given, np.ndarray):
        return given.dtype.kind not in "OU" and given.ndim < 5
    return isinstance(given, str | os.PathLike)
