"""Labelled clips as the bouts of recordings, for timelines."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from hardist.core.clips import WHOLE, Clip, RecordingKey, Stretch
from hardist.io.annotations.observation import ANNOTATED

NO_ACTION = (ANNOTATED, "background")


def as_bouts(clips: Sequence[Clip]) -> tuple[list[tuple[int, Clip]], dict[RecordingKey, list[Stretch]]]:
    """Make one clip for each bout, and one without labels for each recording that has none.

    Returns
    -------
    bouts : list of (int, Clip)
        Each with the position of the clip that it came from.
    annotated_parts : dict
        As in `Dataset`. A mark without a person holds for everyone. A bout outside the marks was watched too.
    """
    bouts = []
    marks = dict[RecordingKey, list[Stretch]]()
    for position, clip in enumerate(clips):
        for label in clip.labels:
            if label.casefold() == ANNOTATED:
                marks.setdefault(clip.recording, []).append(clip.stretch)
            elif label.casefold() not in NO_ACTION:
                bouts.append((position, clip if len(clip.labels) == 1 else replace(clip, labels=(label,))))

    listed = {clip.recording for _, clip in bouts}
    with_people = {clip.url for clip in clips if clip.person is not None}
    for position, clip in enumerate(clips):
        if clip.recording not in listed and (clip.person is not None or clip.url not in with_people):
            bouts.append((position, replace(clip, labels=(), stretch=WHOLE)))
            listed.add(clip.recording)
    bouts.sort(key=lambda bout: bout[0])

    parts: dict[RecordingKey, list[Stretch]] = {}
    for _, clip in bouts:
        marked = marks.get((clip.url, None), [])
        if clip.person is not None:
            marked = marked + marks.get(clip.recording, [])
        if marked and clip.recording not in parts:
            parts[clip.recording] = [WHOLE] if any(part.is_whole for part in marked) else list(marked)
        if marked and clip.labels and not any(_holds(part, clip.stretch) for part in marked):
            parts[clip.recording].append(clip.stretch)
    return bouts, parts


def is_mark(labels: Sequence[str]) -> bool:
    """Tell whether a row only marks an annotated part."""
    return len(labels) == 1 and labels[0].casefold() == ANNOTATED


def overlapping_pairs(spans: Sequence[tuple[Hashable, float, float]]) -> list[tuple[int, int]]:
    """Pair each (key, start, end) with an earlier one of the same key that is still going on as it starts.

    Examples
    --------
    >>> overlapping_pairs([("a", 2, 4), ("a", 0, 3), ("b", 0, 9), ("a", 4, 5)])
    [(1, 0)]
    """
    pairs = []
    furthest: dict[Hashable, tuple[float, int]] = {}
    for row, (key, start, end) in sorted(enumerate(spans), key=lambda numbered: numbered[1][1]):
        reached, other = furthest.get(key, (0, row))
        if start < reached:
            pairs.append((other, row))
        furthest[key] = max((reached, other), (end, row))
    return pairs


def _holds(outer: Stretch, inner: Stretch) -> bool:
    reaches = outer.end is None or (inner.end is not None and inner.end <= outer.end)
    return outer.is_whole or (outer.unit == inner.unit and outer.start <= inner.start and reaches)
