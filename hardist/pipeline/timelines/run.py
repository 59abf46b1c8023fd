"""The main job with --task segment: train on labelled stretches, and score the timelines of held-out recordings."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle, Features
from hardist.core.pool import doing
from hardist.pipeline.final_models import HeldOut, save_models
from hardist.pipeline.fitting import Fit, cross_validate
from hardist.pipeline.outputs import costs, publish, ranked
from hardist.pipeline.planning import check_methods
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.pipeline.timelines.clock import SEGMENT_COLUMNS
from hardist.pipeline.timelines.examples import SegmentationData, segmentation_data
from hardist.pipeline.timelines.metrics import MEASURES, Found, assess
from hardist.results import RunResult, Table
from hardist.segmentation.segmenter import Segmenter
from hardist.segmentation.settings import TimelineSettings


def run_timelines(session: Session, found: Survey, data: str) -> RunResult:
    material = segmentation_data(session, found)
    plan, examples = material.plan, material.examples
    check_methods(found.entries, plan, len(examples.targets))
    results = cross_validate(session, found.entries, examples, material.folds, partial(_segment_fold, material))

    with session.progress.stage("save"):
        session.claim.confirm()
        targets = examples.targets[np.concatenate([fold.test for fold in material.folds])]
        timelines, figures, samples, held_out = {}, {}, {}, {}
        for result in results:
            label, scores = result.entry.label, [outcome["scores"] for outcome in result.outcomes]
            timelines[label] = [
                Found(fold, recording, outcome["segments"][outcome["owners"] == number])
                for fold, outcome in enumerate(result.outcomes)
                for number, recording in enumerate(material.held_out[fold])
            ]
            figures[label], samples[label] = assess(timelines[label], scores, material, session.job.settings.seed)
            figures[label]["cpu_seconds"] = costs(material.extraction, result)
            held_out[label] = HeldOut(np.concatenate(scores), targets)
        methods = ranked(found.entries, figures, samples)
        rows = [
            [label, one.recording.name, plan.folds[one.fold].name, *cells]
            for label, own in timelines.items()
            for one in own
            for cells in one.recording.clock.rows(one.segments, plan.classes)
        ]
        session.results.write("segments.csv", Table(["method", "path", "fold", *SEGMENT_COLUMNS], rows).to_csv())
        session.results.retire("predictions.csv")
        save_models(session, plan, results, held_out, best=next(iter(methods)))

    pictures = partial(_pictures, methods, timelines, plan.classes)
    fits = [(fit.entry.label, fit.name, fit.test) for result in results for fit in result.fits]
    shown = [fits, plan.classes, rows, [own["classes"] for own in methods.values()]]
    return publish(session, data, plan, material.extraction, MEASURES, methods, pictures, shown)


def _segment_fold(material: SegmentationData, fit: Fit, fold: int) -> Arrays:
    """The held-out recordings' segments with the number of the recording that owns each, and the examples' scores."""
    pool, method, recordings = fit.session.pool, fit.entry.method, material.held_out[fold]
    classes = len(material.plan.classes)

    def compute(state: Arrays, present: np.ndarray) -> Arrays:
        handles = material.extraction.store.handles(material.plan.files, method)
        segmenter = Segmenter(method, fit.clip_frames().tolist())
        with doing("timelines"):
            items = [[handles[row] for row in recording.files] for recording in recordings]
            timelines = pool.map(_segment_recording, items, segmenter, pool.share(state))
        found = []
        for recording, (timeline, scores) in zip(recordings, timelines, strict=True):
            renumbered = np.column_stack([timeline[:, :2], np.flatnonzero(present)[timeline[:, 2]]])
            found.append(recording.clock.in_file(renumbered, scores, method, classes))
        owners = np.repeat(range(len(found)), list(map(len, found)))
        return {"segments": np.concatenate(found), "owners": owners, "scores": fit.scores(state, present).scores}

    held_out = [[material.plan.files[row].identity for row in recording.files] for recording in recordings]
    return fit.outcome(compute, method.settings[TimelineSettings].model_dump(), held_out)


def _segment_recording(
    clips: Sequence[FeatureHandle], segmenter: Segmenter, state: Arrays
) -> tuple[np.ndarray, np.ndarray]:
    return segmenter.segments(
        state,
        [
            segmenter.evidence(state, *piece)
            for piece in segmenter.cut(Features.concatenated([clip.load() for clip in clips]))
        ],
    )


def _pictures(
    methods: Mapping[str, dict[str, Any]], timelines: Mapping[str, Sequence[Found]], classes: Sequence[str]
) -> dict[str, Any]:
    from hardist.report.timelines import Track, draw_timelines

    def tracks(label: str) -> list[Track]:
        return [Track(r.name, r.clock.times, r.truth, found[:, :3].astype(int)) for _, r, found in timelines[label]]

    return draw_timelines(methods, tracks, classes)
