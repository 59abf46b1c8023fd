"""Refuse labels of timelines that are surely a slip. What is not labelled is learnt as background, so those do harm."""

from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from hardist.core.clips import Dataset, RecordingKey, Stretch
from hardist.core.clock import Clock
from hardist.datasets.names import some
from hardist.errors import InputError
from hardist.io.annotations.observation import ANNOTATED, merged

_LEAST_SECONDS = 60
_SPARSE_SHARE = 0.05
_TIMES_SPARSER = 10


def check_slips(dataset: Dataset, clocks: Mapping[str, Clock]) -> None:
    """Stop at a misspelt mark, and at a long recording with a few labelled seconds beside others that have marks.

    `clocks` are by `Clip.url`. A recording without one is not judged.
    """
    labels = {label.casefold(): label for clip in dataset.clips for label in clip.labels}
    if misspelt := get_close_matches(ANNOTATED, labels, n=1, cutoff=0.85):
        raise InputError(
            f"An action is called {labels[misspelt[0]]!r}. To mark the parts that were watched, spell it "
            f"{ANNOTATED!r}. Otherwise give it another name."
        )
    marked = {key: parts for key, parts in dataset.annotated_parts.items() if key[0] in clocks}
    if all(part.is_whole for parts in marked.values() for part in parts):
        return

    bouts: dict[RecordingKey, list[Stretch]] = {}
    for clip in dataset.clips:
        if clip.labels and clip.url in clocks:
            bouts.setdefault(clip.recording, []).append(clip.stretch)
    labelled = Counter({key: _seconds(stretches, clocks[key[0]]) for key, stretches in bouts.items()})
    watched = sum(_seconds(parts, clocks[url]) for (url, _), parts in marked.items())
    usual_share = sum(labelled[key] for key in marked) / watched if watched else 0
    least_share = min(_SPARSE_SHARE, usual_share / _TIMES_SPARSER)

    paths = {clip.url: clip.path for clip in dataset.clips}
    sparse = [
        f"{paths[url]} ({seconds:.1f} s of {clocks[url].duration:.0f} s)"
        for (url, person), seconds in labelled.items()
        if (url, person) not in marked and clocks[url].duration >= _LEAST_SECONDS
        if seconds < least_share * clocks[url].duration
    ]
    if sparse:
        raise InputError(
            f"Other recordings are marked as {ANNOTATED!r} in part, but these are not, and have only a few labelled "
            f"seconds: {some(sparse, 3)}. All the rest of them would count as background. Add a row labelled "
            f"{ANNOTATED!r} for each part that was watched, or one with no times if all of it was."
        )


def _seconds(stretches: Iterable[Stretch], clock: Clock) -> float:
    """Add up the time that stretches cover."""
    spans: list[tuple[float, float]] = []
    for stretch in stretches:
        start, end = stretch.start, stretch.stop
        if stretch.unit == "seconds":
            start, end = clock.positions([start, end]).tolist()
        spans.append((min(start, clock.frames), min(end, clock.frames)))
    return sum(end - start for start, end in merged(spans)) / clock.fps
