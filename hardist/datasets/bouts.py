"""Labelled clips as the bouts of recordings, for timelines."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.core.clips import WHOLE, Clip, Stretch
from hardist.io.annotations.observation import ANNOTATED

_NO_ACTION = (ANNOTATED, "background")


def as_bouts(clips: Sequence[Clip]) -> tuple[list[tuple[int, Clip]], dict[str, list[Stretch]]]:
    """One clip for each action, and one without labels for each recording that has no action.

    Returns
    -------
    bouts : list of (int, Clip)
        Each with the position of the clip that it came from.
    annotated : dict
        As in `Dataset.annotated`. A bout outside the marked parts was watched too.
    """
    bouts, marked, active = [], dict[str, list[Stretch]](), set()
    for position, clip in enumerate(clips):
        for label in clip.labels:
            if label.casefold() == ANNOTATED:
                marked.setdefault(clip.url, []).append(clip.stretch)
            elif label.casefold() not in _NO_ACTION:
                bouts.append((position, clip if len(clip.labels) == 1 else replace(clip, labels=(label,))))
                active.add((clip.url, clip.person))
    annotated = {url: parts for url, parts in marked.items() if not any(map(_is_whole, parts))}
    for _, clip in bouts:
        if clip.url in annotated and not any(_holds(part, clip.stretch) for part in marked[clip.url]):
            annotated[clip.url] = [*annotated[clip.url], clip.stretch]
    with_people = {clip.url for clip in clips if clip.person is not None}
    for position, clip in enumerate(clips):
        if (clip.url, clip.person) not in active and (clip.person is not None or clip.url not in with_people):
            bouts.append((position, replace(clip, labels=(), stretch=WHOLE)))
            active.add((clip.url, clip.person))
    return sorted(bouts, key=lambda bout: bout[0]), annotated


def is_action(clip: Clip) -> bool:
    """Whether a clip can be classified: it has a label, and is not the mark of an annotated part."""
    return bool(clip.labels) and clip.labels[0].casefold() != ANNOTATED


def _is_whole(stretch: Stretch) -> bool:
    return not stretch.start and stretch.end is None


def _holds(outer: Stretch, inner: Stretch) -> bool:
    reaches = outer.end is None or (inner.end is not None and inner.end <= outer.end)
    return outer.unit == inner.unit and outer.start <= inner.start and reaches
