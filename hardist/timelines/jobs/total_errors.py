"""What a run's held-out recordings showed of a model's totals."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.timelines.jobs.metrics import ScoredRecording
from hardist.timelines.totals.intervals import ErrorModels, fit_error_models
from hardist.timelines.totals.sums import totals_of


def held_out_errors(scored: Sequence[ScoredRecording]) -> ErrorModels:
    """Fit a card's `total_errors`. Clips that were joined in memory say nothing of real recordings."""
    if not all(recording.truth.url for recording in scored):
        return {}
    labelled = [totals_of(replace(recording.truth, seen=recording.annotated)) for recording in scored]
    found = [totals_of(recording.found) for recording in scored]
    return fit_error_models(labelled, found, [recording.group for recording in scored])
