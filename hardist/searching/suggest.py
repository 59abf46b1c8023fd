"""`suggest` with a model of clips: the clips, or windows of recordings, that are most worth labelling next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip, Stretch
from hardist.core.features import Features
from hardist.core.predictions import Predictions
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import ClipFile, locate
from hardist.io import storage
from hardist.methods.base import Head
from hardist.methods.scores import ClipScores
from hardist.pipeline.clocks import require_clock
from hardist.pipeline.session import Session
from hardist.pipeline.tables import ClipColumns, write_export, write_job_metrics, write_table
from hardist.report.pages.clips import guesses_of, write_clip_suggestions_page
from hardist.results import Table
from hardist.searching.choice import margins, uncertain_and_varied
from hardist.searching.scanning import Reader, Tally, scan_files
from hardist.searching.windows import Windowing, Windows, distinct, whole_periods
from hardist.store.models import Model

_SHORTEST_SECONDS, _LONGEST_CLIP_SECONDS = 1, 10
_SKETCH = 512
"""Vectors are folded to this length, so that those of a whole archive fit in memory."""


def suggest_clips(session: Session, model: Model, clips: Sequence[Clip], count: int, tool: str | None) -> Table:
    """Choose `count` clips. `tool` is an annotation tool to export them to, if any."""
    found, missing = locate(clips)
    files = list(distinct(list(found.values())).values())
    tally = Tally(dict(missing))
    reader = Reader(
        model.method,
        model.state,
        _windowing(model),
        partial(_scores_and_sketches, model.method.head, model.state),
        needs_seconds=False,
    )
    scanned = scan_files(session, files, reader, tally, stage="suggest")
    windows = Windows.joined([replace(cut, clip=cut.clip + position) for position, cut in scanned])
    counts = tally.close(session, len(files) + len(dict(missing)))

    chosen = list[ClipFile]()
    rows = []
    shown = []
    if len(windows):
        scores, vectors = np.hsplit(windows.values, [-_SKETCH])
        slope, offset = model.card.calibration
        margin = margins(slope * scores + offset, multilabel=model.card.multilabel)
        picks = uncertain_and_varied(margin, vectors, count=count)
        guesses = model.predictions(ClipScores(scores[picks], np.zeros(len(picks), bool)))
        chosen = _as_clips(files, windows.take(picks))
        rows = list(zip(guesses.labels, guesses.probability.tolist(), strict=True))
        shown = guesses_of(chosen, guesses)
        if tool:
            _export(session, model, chosen, guesses, tool)
    if len(chosen) < count:
        session.progress.tell(f"The footage has only {len(chosen)} clips or stretches to suggest.")

    columns = ClipColumns([file.clip for file in chosen])
    cells = [[manifest_path(file), *row, *columns.cells(file.clip)] for file, row in zip(chosen, rows, strict=True)]
    table = write_table(session, "suggestions", ["path", "label", "probability", *columns.names], [cells])
    write_job_metrics(session, "suggest", counts, method=model.method.name, calibrated=model.card.calibrated)
    write_clip_suggestions_page(session, shown, model)
    return table


def _windowing(model: Model) -> Windowing:
    """Choose windows as long as a typical training clip, which do not overlap. Clips like those stay whole."""
    fps = model.method.source.fps or 0
    lengths = model.card.clip_frames or [0]
    length = whole_periods(max(float(np.median(lengths)), _SHORTEST_SECONDS * fps), model.method)
    longest = max(3 * max(lengths), _LONGEST_CLIP_SECONDS * fps)
    return Windowing(length, length, int(longest))


def _scores_and_sketches(head: Head, state: Arrays, windows: Sequence[Features]) -> np.ndarray:
    """Give for each window its scores, and then the sketch of its vector or, if it has none, of those scores."""
    rows = []
    for window, scores in zip(windows, head.score(state, windows), strict=True):
        vector = head.vector(state, window)
        rows.append(np.append(scores, _sketch(scores if vector is None else vector)))
    return np.array(rows, np.float32)


def _sketch(vector: np.ndarray) -> np.ndarray:
    """Make a count sketch: sums of entries under fixed random signs, which keep inner products on average."""
    signs = np.random.default_rng(0).integers(2, size=len(vector), dtype=np.int8) * 2 - 1
    return np.bincount(np.arange(len(vector)) % _SKETCH, vector * signs, _SKETCH)


def _as_clips(files: Sequence[ClipFile], windows: Windows) -> list[ClipFile]:
    """Turn windows into stretches in seconds. A clip that was not cut stays as it was given."""
    clips = [files[clip] for clip in windows.clip]
    for row in np.flatnonzero(~windows.whole):
        start, end = round(float(windows.start[row]), 3), round(float(windows.end[row]), 3)
        clips[row] = replace(clips[row], clip=replace(clips[row].clip, stretch=Stretch(start, end, "seconds")))
    return clips


def manifest_path(file: ClipFile) -> str:
    """Give a path as the user wrote it, unless it was relative to a manifest, and would lead nowhere in another one."""
    clip = file.clip
    return clip.path if storage.absolute(clip.path) == clip.url else storage.public(clip.url)


def _export(session: Session, model: Model, chosen: Sequence[ClipFile], guesses: Predictions, tool: str) -> None:
    """Export a timeline for each recording, of which only the suggested stretches count as annotated."""
    members = defaultdict(list)
    for row, file in enumerate(chosen):
        members[file.url, file.clip.person].append(row)
    # Where nothing is chosen, the annotator still needs a stretch to correct.
    marked = guesses.chosen | (guesses.scores == guesses.scores.max(axis=1, keepdims=True))
    timelines = []
    for (url, person), rows in members.items():
        clock = require_clock(session, chosen[rows[0]], model.method.settings)
        picks, labels = np.nonzero(marked[rows])
        start, end = np.array([chosen[row].clip.stretch.frames(clock.times) for row in rows])[picks].T
        segments = Segments.of(start, end, labels, guesses.probability[rows][picks]).sorted()
        timelines.append(Timeline(chosen[rows[0]].clip.path, url, clock, guesses.classes, segments, person))
    write_export(session, timelines, tool, partly=True)
