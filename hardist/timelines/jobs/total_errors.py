"""What a run's held-out recordings showed of a model's totals."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.core.settings import Settings
from hardist.store.models import Model
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.metrics import ScoredRecording
from hardist.timelines.totals.intervals import FEWEST_RECORDINGS, ErrorModels, fit_error_models
from hardist.timelines.totals.sums import totals_of

_CHANGE_NO_TIMELINE = {"piece", "updates", "join"}


def held_out_errors(scored: Sequence[ScoredRecording]) -> ErrorModels:
    """Fit a card's `total_errors`. Clips that were joined in memory say nothing of real recordings."""
    if not all(recording.truth.url for recording in scored):
        return {}
    labelled = [totals_of(replace(recording.truth, seen=recording.annotated)) for recording in scored]
    found = [totals_of(recording.found) for recording in scored]
    return fit_error_models(labelled, found, [recording.group for recording in scored])


def errors_in_force(model: Model) -> tuple[ErrorModels, list[str]]:
    """Give a model's errors if they hold under its present settings, and otherwise a note on why there are none."""
    if not model.card.total_errors:
        return {}, [
            "These totals have no range, since the model does not know its own errors. It learns them when it is "
            f"trained with --task segment, from at least {FEWEST_RECORDINGS} held-out recordings in two groups."
        ]
    trained = Settings().updated(model.card.settings)[TimelineSettings].model_dump(exclude=_CHANGE_NO_TIMELINE)
    present = model.method.settings[TimelineSettings].model_dump()
    if changed := [name for name, value in trained.items() if present[name] != value]:
        name = next((name for name in changed if present[name] is not None), changed[0])
        return {}, [
            f"These totals have no range, since the model's errors were measured with another timeline.{name}. "
            "For ranges, leave that setting out, or give it to the run that trains the model."
        ]
    return model.card.total_errors, []
