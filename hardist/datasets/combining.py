"""Several DATA as one data set, such as rounds of labelling. Where two cover the same stretch, the later wins."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from hardist.core.clips import WHOLE, Clip, Dataset, Fold, RecordingKey, Stretch
from hardist.core.clock import Clock
from hardist.datasets.names import natural, unify
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.io.annotations.observation import merged

_TOUCHING = 0.002
"""Seconds within which the end of one written time is the start of another."""


def combine(datasets: Sequence[Dataset], clock_of: Callable[[Clip], Clock] | None) -> Dataset:
    """Join data sets of one task and one kind of file, given from the earliest to the latest.

    `clock_of` is called only for a recording that one labels in seconds and another in frames.
    """
    result = Dataset([], task=datasets[0].task, multilabel=any(dataset.multilabel for dataset in datasets))
    datasets = _in_one_unit(_with_one_name_each(datasets, result.notes), clock_of)
    for dataset in datasets:
        result.notes += dataset.notes
        result.reading += dataset.reading
        result.actions += dataset.actions
        result.related += dataset.related
        result.settings |= dataset.settings
        result.model_labelled |= dataset.model_labelled
    if result.task == "segment":
        result.clips, result.annotated_parts = _overlaid_timelines(datasets)
    else:
        result.clips = _overlaid_clips(datasets)
    _share_facts(result, datasets)
    _share_folds(result, datasets)

    counts = Counter(key for dataset in datasets for key in {clip.recording for clip in dataset.clips})
    if shared := sum(count > 1 for count in counts.values()):
        result.reading.append(f"Recordings in several DATA: {shared}. Where those cover the same time, the later wins.")
    result.notes, result.reading = list(dict.fromkeys(result.notes)), list(dict.fromkeys(result.reading))
    return result


def _with_one_name_each(datasets: Sequence[Dataset], notes: list[str]) -> list[Dataset]:
    """Give each file, person, label and group the same name in every data set, and no two files the same path."""
    clips = [clip for dataset in datasets for clip in dataset.clips]
    labels = unify((label for clip in clips for label in clip.labels), "label", notes)
    groups = unify((clip.group for clip in clips if clip.group), "group", notes)
    first_urls: dict[str, str] = {}
    urls = {url: first_urls.setdefault(_place(url), url) for url in dict.fromkeys(clip.url for clip in clips)}
    paths = {urls[clip.url]: clip.path for clip in reversed(clips)}
    uses = Counter(paths.values())
    paths = {url: path if uses[path] == 1 else storage.public(url) for url, path in paths.items()}

    renamed = []
    people_so_far = dict[str, set[str | None]]()
    for dataset in datasets:
        keys = _matched_people(dataset, urls, people_so_far)
        same_clips = []
        for clip in dataset.clips:
            url, person = keys[clip.recording]
            names = tuple(labels[label] for label in clip.labels)
            group = clip.group and groups[clip.group]
            same_clips.append(replace(clip, path=paths[url], url=url, labels=names, group=group, person=person))
        renamed.append(
            replace(
                dataset,
                clips=same_clips,
                annotated_parts={keys[key]: parts for key, parts in dataset.annotated_parts.items()},
                related=[[urls.get(url, url) for url in related] for related in dataset.related],
                model_labelled={urls.get(url, url) for url in dataset.model_labelled},
            )
        )
    return renamed


def _place(url: str) -> str:
    """Give what is equal for all ways to reach a file: through links, in other letter case, or with a signature."""
    if not storage.is_local(url):
        return storage.public(url)
    try:
        status = os.stat(url)
    except (OSError, ValueError):
        return url
    return f"{status.st_dev} {status.st_ino}" if status.st_ino else url


def _matched_people(
    dataset: Dataset, urls: dict[str, str], people_so_far: dict[str, set[str | None]]
) -> dict[RecordingKey, RecordingKey]:
    """Map a data set's recordings to those of earlier ones. A file's only person may be named in just one of them."""
    people: dict[str, set[str | None]] = {}
    for clip in dataset.clips:
        people.setdefault(clip.url, set()).add(clip.person)
    keys: dict[RecordingKey, RecordingKey] = {}
    for url, named in people.items():
        known = people_so_far.setdefault(urls[url], named)
        if (None in known) == (None in named):
            keys |= {(url, person): (urls[url], person) for person in named}
            known |= named
        elif len(known) == len(named) == 1:
            keys[url, next(iter(named))] = urls[url], next(iter(known))
        else:
            raise InputError(
                f"{storage.public(url)} is labelled person by person in one DATA, and as a whole in another. "
                "Say which person each label is about in both, or in neither."
            )
    return keys


def _in_one_unit(datasets: Sequence[Dataset], clock_of: Callable[[Clip], Clock] | None) -> list[Dataset]:
    """Convert to frames the stretches of each file that several data sets label, in different units."""
    units: dict[str, set[str]] = {}
    sources = Counter(url for dataset in datasets for url in {clip.url for clip in dataset.clips})
    for dataset in datasets:
        stretches = [(clip.url, clip.stretch) for clip in dataset.clips]
        stretches += [(url, part) for (url, _), parts in dataset.annotated_parts.items() for part in parts]
        for url, stretch in stretches:
            if sources[url] > 1 and not stretch.is_whole:
                units.setdefault(url, set()).add(stretch.unit)
    clips = [clip for dataset in datasets for clip in dataset.clips if len(units.get(clip.url, ())) > 1]
    best_known = {clip.url: clip for clip in sorted(clips, key=lambda clip: bool(clip.fps or clip.video))}
    if not best_known:
        return list(datasets)
    if clock_of is None:
        raise InputError(f"{clips[0].path} is labelled in seconds in one DATA and in frames in another. Use one unit.")
    clocks = {url: clock_of(clip) for url, clip in best_known.items()}

    def converted(url: str, stretch: Stretch) -> Stretch:
        if url not in clocks or stretch.unit == "frames":
            return stretch
        try:
            return Stretch(*stretch.frames(clocks[url].times))
        except ClipError as error:
            raise InputError(f"{replace(best_known[url], stretch=stretch).name}: {error}.") from None

    return [
        replace(
            dataset,
            clips=[replace(clip, stretch=converted(clip.url, clip.stretch)) for clip in dataset.clips],
            annotated_parts={
                key: [converted(key[0], part) for part in parts] for key, parts in dataset.annotated_parts.items()
            },
        )
        for dataset in datasets
    ]


def _by_recording(clips: Iterable[Clip]) -> dict[RecordingKey, list[Clip]]:
    grouped: dict[RecordingKey, list[Clip]] = {}
    for clip in clips:
        grouped.setdefault(clip.recording, []).append(clip)
    return grouped


def _overlaid_clips(datasets: Sequence[Dataset]) -> list[Clip]:
    """Drop each clip that is mostly covered by the clips of a later data set."""
    clips: list[Clip] = []
    for dataset in datasets:
        later = {key: _spans(clip.stretch for clip in alike) for key, alike in _by_recording(dataset.clips).items()}
        clips = [clip for clip in clips if not _is_mostly_covered(clip.stretch, later.get(clip.recording, []))]
        clips += dataset.clips
    return clips


def _is_mostly_covered(stretch: Stretch, spans: Sequence[tuple[float, float]]) -> bool:
    left = _uncovered(stretch, spans)
    return not left or sum(end - start for start, end in left) < (stretch.stop - stretch.start) / 2


def _overlaid_timelines(datasets: Sequence[Dataset]) -> tuple[list[Clip], dict[RecordingKey, list[Stretch]]]:
    """Lay each data set's bouts over those before it, within the parts that it annotates."""
    timelines: dict[RecordingKey, list[Clip]] = {}
    parts: dict[RecordingKey, list[Stretch]] = {}
    for dataset in datasets:
        if dataset.annotated_parts and not parts:
            # What was complete before any round of checking stays so, however few bouts it has.
            parts = {key: [WHOLE] for key in timelines}
        for key, clips in _by_recording(dataset.clips).items():
            marked = dataset.annotated_parts.get(key)
            if not marked:
                parts.pop(key, None)
            elif key in parts or key not in timelines:
                parts[key] = parts.get(key, []) + marked
            earlier = [clip for clip in timelines.get(key, []) if clip.labels and marked]
            bouts = _overlaid_bouts(earlier, [clip for clip in clips if clip.labels], marked or [])
            timelines[key] = bouts or [replace(clips[0], labels=(), stretch=WHOLE)]
    return [clip for clips in timelines.values() for clip in clips], parts


def _overlaid_bouts(earlier: Sequence[Clip], later: Sequence[Clip], marked: Sequence[Stretch]) -> list[Clip]:
    """Cut the `marked` parts out of the earlier bouts. A bout that a later one carries on across a cut stays one."""
    bouts, spans = list(later), _spans(marked)
    for clip in earlier:
        for start, end in _uncovered(clip.stretch, spans):
            if (start, end) == (clip.stretch.start, clip.stretch.stop):
                bouts.append(clip)
                continue
            for other in [other for other in bouts if other.labels == clip.labels]:
                if start > clip.stretch.start and abs(other.stretch.stop - start) < _TOUCHING:
                    start = other.stretch.start
                    bouts.remove(other)
                elif end < clip.stretch.stop and abs(other.stretch.start - end) < _TOUCHING:
                    end = other.stretch.stop
                    bouts.remove(other)
            bouts.append(replace(clip, stretch=Stretch(start, None if end == WHOLE.stop else end, marked[0].unit)))
    return sorted(bouts, key=lambda clip: clip.stretch.start)


def _spans(stretches: Iterable[Stretch]) -> list[tuple[float, float]]:
    return merged((stretch.start, stretch.stop) for stretch in stretches)


def _uncovered(stretch: Stretch, spans: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Give what is left of a stretch outside some spans, which are in order and do not overlap.

    Examples
    --------
    >>> _uncovered(Stretch(0, 10), [(2, 3), (8, 20)])
    [(0, 2), (3, 8)]
    """
    inside = [(start, end) for start, end in spans if start < stretch.stop and end > stretch.start]
    starts, ends = [stretch.start, *(end for _, end in inside)], [*(start for start, _ in inside), stretch.stop]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if end > start + _TOUCHING or not inside]


def _share_facts(result: Dataset, datasets: Sequence[Dataset]) -> None:
    """Give each clip what any data set says about its recording: its group, its columns and its clock."""
    facts: dict[RecordingKey, Clip] = {}
    for clip in (clip for dataset in datasets for clip in dataset.clips):
        known = facts.get(clip.recording, clip)
        columns = dict(known.columns) | {name: value for name, value in clip.columns if value}
        facts[clip.recording] = replace(
            clip,
            group=clip.group or known.group,
            fps=clip.fps or known.fps,
            video=clip.video or known.video,
            duration=clip.duration or known.duration,
            columns=tuple(columns.items()),
        )
    names = dict.fromkeys(name for clip in facts.values() for name, _ in clip.columns)
    for position, clip in enumerate(result.clips):
        known = facts[clip.recording]
        group = known.group if result.task == "segment" else clip.group or known.group
        columns = dict.fromkeys(names, "") | dict(known.columns)
        result.clips[position] = replace(
            known, labels=clip.labels, stretch=clip.stretch, group=group, columns=tuple(columns.items())
        )


def _share_folds(result: Dataset, datasets: Sequence[Dataset]) -> None:
    """Keep the folds that any data set fixes. Other clips follow their file or their group, or else only train."""
    fixed = [dataset for dataset in datasets if dataset.folds]
    if not fixed:
        return
    if len({len(dataset.folds) > 1 for dataset in fixed}) > 1:
        raise InputError("One DATA has a split and another has folds. Use the same column in both, or remove one.")

    def keys(clip: Clip) -> list[Hashable]:
        """List what a clip's fold is looked up by, from the most telling."""
        same_clip = [(clip.recording, clip.stretch)] if result.task == "classify" else []
        return [*same_clip, clip.url, *([("group", clip.group)] if clip.group else [])]

    held_out_in: dict[Hashable, str] = {}
    for dataset in fixed:
        names = {row: fold.name for fold in dataset.folds for row in fold.test}
        for row, clip in enumerate(dataset.clips):
            held_out_in |= dict.fromkeys(keys(clip), names.get(row, ""))
    sides = [next((held_out_in[key] for key in keys(clip) if key in held_out_in), None) for clip in result.clips]
    folds = sorted(set(filter(None, sides)), key=natural)
    result.folds = [Fold.holding_out(name, [side or "" for side in sides]) for name in folds]
    result.protocol = fixed[0].protocol if len(fixed[0].folds) == len(folds) else f"the manifests' {len(folds)} folds"
    if new := {clip.url for clip, side in zip(result.clips, sides, strict=True) if side is None}:
        result.notes.append(f"Files with no split or fold are trained on in every fold, and not scored: {len(new)}.")
