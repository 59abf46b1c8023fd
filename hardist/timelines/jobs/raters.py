"""`evaluate LABELS DATA` for recordings: how far one rater's timelines agree with another's."""

from collections import Counter
from dataclasses import replace
from functools import partial

from hardist.core.clips import Dataset
from hardist.core.segments import Segments
from hardist.pipeline.outputs import AGREEMENT_ENTRY, EVALUATED_FOLD, publish_agreement
from hardist.pipeline.provenance import unchanged_bout_caveats
from hardist.pipeline.raters import unshared_caveats
from hardist.pipeline.session import Session
from hardist.results import RunResult
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.jobs.layers import Layer
from hardist.timelines.jobs.merging import KnownFiles, merged_timelines, settings_for, with_shared_classes
from hardist.timelines.jobs.metrics import ScoredRecording, assess, shown_measures
from hardist.timelines.jobs.outputs import report_pictures, write_scored_segments


def evaluate_timeline_labels(session: Session, labels: list[Layer], data: Dataset, names: tuple[str, str]) -> RunResult:
    """Score LABELS against DATA, in the parts of recordings that both have annotated."""
    others, truths = with_shared_classes([merged_timelines(session, labels), merged_timelines(session, [data])])
    known = KnownFiles(timeline.url for timeline, _ in others)
    # A model answers for the whole recording, so what happens where it saw nobody counts as missed.
    by_key = {
        (timeline.url, timeline.person): timeline if errors is None else replace(timeline, seen=None)
        for timeline, errors in others
    }

    scored = []
    for truth, _ in truths:
        if other := by_key.get((known.url_of(truth.url, is_labelled=True), truth.person)):
            clock = truth.clock
            theirs = other.seen_parts.on_clock(other.clock, clock)
            both = truth.seen_parts.covered(clock.frames) & theirs.covered(clock.frames)
            if parts := Segments.where(both):
                shared = replace(truth, segments=truth.segments.cut_to(parts), seen=parts)
                found = other.segments.on_clock(other.clock, clock).cut_to(parts)
                group = truth.columns.get("group") or truth.url
                scored.append(ScoredRecording.of(Labels(shared, parts), found, group, EVALUATED_FOLD))
    caveats = unshared_caveats(len(scored), len(others), len(truths), "recordings", names)
    is_of_model = any(errors is not None for _, errors in others)
    if is_of_model:
        caveats.append(
            f"{names[0]} does not record what its model was trained on. The score is flattered if it met these "
            "recordings. Give evaluate the model itself to find out."
        )
    if is_of_model or data.model_labelled:
        caveats += unchanged_bout_caveats(data, ((pair.truth, pair.found) for pair in scored))

    figures, _ = assess(scored, {EVALUATED_FOLD: (0, 0)})
    bouts = Counter(action for pair in scored for action in pair.truth.actions)
    write_scored_segments(session, {AGREEMENT_ENTRY: scored})
    settings = settings_for(session, data)
    return publish_agreement(
        session,
        names,
        task="segment",
        measures=shown_measures(scored, [figures]),
        figures=figures,
        scored=len(scored),
        classes={name: bouts[name] for name in scored[0].truth.classes},
        pictures=partial(report_pictures, session, {AGREEMENT_ENTRY: figures}, {AGREEMENT_ENTRY: scored}, settings),
        caveats=caveats,
    )
