"""A saved model on new clips."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Pool, batches
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.loading import find_clips
from hardist.errors import ClipError, InputError
from hardist.evaluation.calibration import decide, probabilities
from hardist.io import storage
from hardist.methods.base import Method
from hardist.pipeline.columns import joined, stretch_columns
from hardist.pipeline.job import Job, RunSettings
from hardist.pipeline.progress import Progress
from hardist.pipeline.reading import extract_file
from hardist.pipeline.session import Cluster
from hardist.results import Table
from hardist.store.models import Model

_FEW_CLIPS = 8
_FEW_BYTES = 32 << 20


@dataclass(frozen=True)
class Inputs:
    """New clips for a model, and where to work on them."""

    files: list[ClipFile]
    failures: list[Failure]
    pool: Pool
    timeout: float | None
    """For `extract_file`; None where the work is done in this process."""


@contextmanager
def open_inputs(
    model: Model, places: Sequence[str], job: Job, cluster: Cluster, progress: Progress
) -> Iterator[Inputs]:
    """A few small files are handled in this process, which takes less time than starting a cluster."""
    found, failures = locate(find_clips(places, model.method.kind))
    files = list(found.values())
    for file in files:
        if (kind := kind_of(file.url, file.folder)) != model.method.kind:
            raise InputError(
                f"{file.clip.path} is {kind} data, and the model ({model.method.name}) takes {model.method.kind} "
                f"data. Give it that, or train a model on {kind} clips."
            )
    if not files or (not cluster.chosen and len(files) <= _FEW_CLIPS and sum(s.size for s in files) < _FEW_BYTES):
        yield Inputs(files, failures, Pool(), None)
        return
    with cluster.connect(job, progress) as pool:
        pool.require(INPUT=files[0].url)
        yield Inputs(files, failures, pool, job.settings[RunSettings].clip_timeout)


def score_files(
    files: Sequence[ClipFile], method: Method, state: Arrays, timeout: float | None
) -> list[np.ndarray | str]:
    """Each clip's scores, or the reason why it cannot be read."""
    outcomes: list[Arrays | str] = []
    for file in files:
        try:
            parts = extract_file(method.parts(), file, timeout)
            outcomes.append(method.describe(state, method.joined([arrays for arrays, _ in parts])))
        except ClipError as error:
            outcomes.append(storage.public(str(error)))
    described = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    scores = iter(method.score(state, described) if described else ())
    return [outcome if isinstance(outcome, str) else next(scores) for outcome in outcomes]


def predict(model: Model, inputs: Inputs, progress: Progress) -> Table:
    card, pool, failures = model.card, inputs.pool, list(inputs.failures)
    clips, rows = [], []
    work = batches(inputs.files, _FEW_CLIPS)
    with progress.stage("predict", len(inputs.files), "clips") as stage:
        results = pool.stream(score_files, work, model.method, pool.share(model.state), inputs.timeout)
        for files, outcomes in zip(work, results, strict=True):
            for file, outcome in zip(files, outcomes, strict=True):
                if isinstance(outcome, str):
                    failures.append(Failure(file.clip, outcome))
                else:
                    clips.append(file.clip)
                    rows.append(outcome[: len(card.classes)])
            stage.advance(len(files))

    scores = np.reshape(rows, (len(rows), len(card.classes))).astype(float)
    chosen, chances = decide(scores, card.multilabel), probabilities(scores, card.calibration, card.multilabel)
    # With several labels, the answer is right only if every class is.
    sure = np.where(chosen, chances, 1 - chances if card.multilabel else 1).prod(axis=1)
    stretch, cells = stretch_columns(clips)
    return Table(
        ["path", "predicted", *(f"score:{name}" for name in card.classes), "probability", *stretch],
        [
            [clip.path, joined(card.classes, chosen[row]), *scores[row].tolist(), float(sure[row]), *cells[row]]
            for row, clip in enumerate(clips)
        ],
        [failure.row for failure in failures],
    )
