"""Which clips belong together, so that no fold parts them: as the user says, or as far as the files show."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from hardist.core.clips import Clip, Dataset
from hardist.datasets.bouts import overlapping_pairs
from hardist.datasets.files import ClipFile
from hardist.datasets.names import some
from hardist.datasets.sources import is_condition, sources_by_name, whole_recording

Digests = Callable[[Sequence[ClipFile]], Sequence[str]]
Signatures = Callable[[Sequence[ClipFile]], np.ndarray]


@dataclass
class Grouping:
    groups: np.ndarray
    """(clips,) int, counted in order of appearance."""
    twins: list[tuple[int, int]]
    """Pairs of clips that share frames."""
    inferred: bool = False
    """Whether different files were put together for their names or their pictures."""
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def group_clips(
    dataset: Dataset, files: Sequence[ClipFile], digests: Digests, signatures: Signatures | None = None
) -> Grouping:
    """Number the sets of related clips.

    Parameters
    ----------
    dataset : Dataset
        Where it fixes the folds, nothing is inferred from names or pictures.
    files : sequence of ClipFile
        Those of its clips that are there.
    digests : callable
        Gives a digest of each file's bytes. It is asked only about files of equal size.
    signatures : callable, optional
        Gives (files, length) signatures of videos. It is asked only if the clips have no groups.

    Returns
    -------
    Grouping
    """
    clips = [file.clip for file in files]
    contents = _contents(files, digests)
    result = Grouping(np.empty(0), _sharing_frames(clips, contents))
    sets = DisjointSet(range(len(clips)))
    for pair in result.twins:
        sets.merge(*pair)
    _merge_alike(sets, ((row, clip.group) for row, clip in enumerate(clips) if clip.group is not None))
    _merge_filmed_together(sets, dataset, clips, contents)

    ungrouped = {clip.url for clip in clips if clip.group is None}
    names = {clip.group for clip in clips if clip.group is not None}
    has_groups = bool(names)
    if names and all(map(is_condition, names)) and not dataset.folds:
        result.caveats.append(
            f"The groups ({some(sorted(names))}) seem to be conditions, so each is scored by a model that never saw "
            "it. `group` is for the person or animal. Give the condition another column."
        )
    if has_groups:
        # One file may hold several people in turn. It is parted only if nothing could be held out otherwise.
        joined = deepcopy(sets)
        _merge_alike(joined, enumerate(contents))
        is_parted = joined.n_subsets == 1 < sets.n_subsets
        sets = sets if is_parted else joined
    else:
        parted = _unavoidably_parted(clips, contents)
        _merge_alike(sets, ((row, content) for row, content in enumerate(contents) if content not in parted))
        is_parted = bool(parted)

    if is_parted and not dataset.folds:
        cause = "The groups share their recordings" if has_groups else "Most classes lie in one recording each"
        result.caveats.append(f"{cause}, so folds part stretches of the same recording, which flatters the score.")
    elif ungrouped and has_groups and not dataset.folds:
        result.caveats.append(
            f"{len(ungrouped)} of the files have no group, so their people may be in the training and the test clips, "
            "which flatters the score. Give them a `group` too."
        )
    elif ungrouped and not dataset.folds:
        _infer(sets, files, signatures, result)
        cause = "No groups were given" + (", and those that were inferred may be wrong" if result.inferred else "")
        result.caveats.append(
            f"{cause}, so the same people may be in the training and the test clips, which flatters the score. "
            "A manifest's `group` column keeps them apart."
        )
    numbers: dict[int, int] = {}
    result.groups = np.array([numbers.setdefault(sets[row], len(numbers)) for row in range(len(clips))])
    return result


def _merge_filmed_together(sets: DisjointSet, dataset: Dataset, clips: Sequence[Clip], contents: Sequence[str]) -> None:
    """Merge the people of one file, and the files of one recording, whatever their groups are."""
    people = Counter(content for content, _ in {(c, clip.person) for c, clip in zip(contents, clips, strict=True)})
    _merge_alike(sets, ((row, content) for row, content in enumerate(contents) if people[content] > 1))

    recordings: dict[Hashable, set[str]] = dict(enumerate(map(set, dataset.related)))
    for url, video in {clip.url: clip.video for clip in clips}.items():
        recordings.setdefault(whole_recording(url), set()).add(url)
        if video:
            recordings.setdefault(whole_recording(video), set()).add(url)
    rows: dict[str, list[int]] = {}
    for row, clip in enumerate(clips):
        rows.setdefault(clip.url, []).append(row)
    for urls in recordings.values():
        if len(urls) > 1:
            _merge_alike(sets, ((row, "") for url in urls for row in rows.get(url, ())))


def _merge_alike(sets: DisjointSet, keyed: Iterable[tuple[int, Hashable]]) -> None:
    first: dict[Hashable, int] = {}
    for row, key in keyed:
        if first.setdefault(key, row) != row:
            sets.merge(first[key], row)


def _contents(files: Sequence[ClipFile], digests: Digests) -> list[str]:
    """Give for each clip something that is equal only for files with the same bytes."""
    by_url = {file.url: file for file in files}
    sizes = Counter(file.size for file in by_url.values())
    alike = [file for file in by_url.values() if sizes[file.size] > 1]
    content = dict(zip((file.url for file in alike), digests(alike), strict=True))
    return [content.get(file.url, file.url) for file in files]


def _sharing_frames(clips: Sequence[Clip], contents: Sequence[str]) -> list[tuple[int, int]]:
    """Find pairs of clips that share frames: identical files, or stretches of them that overlap, or may."""
    pairs = list(zip(contents, clips, strict=True))
    units = Counter(content for content, _ in {(content, clip.stretch.unit) for content, clip in pairs})
    return overlapping_pairs(
        [
            ((content, clip.person), clip.stretch.start, clip.stretch.stop if units[content] == 1 else np.inf)
            for content, clip in pairs
        ]
    )


def _unavoidably_parted(clips: Sequence[Clip], contents: Sequence[str]) -> set[str]:
    """Find the files whose stretches must go to several folds, or else there would be next to nothing to train on.

    A rare class in one file is no such case: its file stays whole, and its clips count as mistakes.
    """
    parts = {
        (content, clip.stretch, label) for content, clip in zip(contents, clips, strict=True) for label in clip.labels
    }
    labelled = [(content, label) for content, _, label in parts]
    files_of, clips_of = (Counter(label for _, label in pairs) for pairs in (set(labelled), labelled))
    confined = [content for content, label in labelled if files_of[label] == 1 < clips_of[label]]
    spread = sum(count > 1 for count in files_of.values())
    return set(confined) if spread < 2 or 2 * len(confined) > len(labelled) else set()


def _infer(sets: DisjointSet, files: Sequence[ClipFile], signatures: Signatures | None, result: Grouping) -> None:
    """Merge files that seem related, and say which."""
    rows, labels = dict[str, int](), dict[str, set[str]]()
    for row, file in enumerate(files):
        rows.setdefault(file.url, row)
        labels.setdefault(file.url, set()).update(file.clip.labels)
    firsts = list(rows.values())
    paths = [files[row].clip.path for row in firsts]
    classes = [min(names) if len(names) == 1 else "" for names in labels.values()]
    before = sets.n_subsets

    if by_name := sources_by_name(paths, classes):
        _merge_alike(sets, zip(firsts, by_name.keys, strict=True))
        sizes = Counter(by_name.keys)
        key = sizes.most_common(1)[0][0]
        examples = some((path for path, other in zip(paths, by_name.keys, strict=True) if other == key), 3)
        result.notes.append(
            f"The files' names give {len(sizes):,} groups, by {by_name.basis}. One is {examples}. No fold parts one."
        )
        if by_name.freed:
            result.caveats.append(
                f"Going by their names, all clips of {some(map(repr, by_name.freed))} have one source. Folds part "
                "them so that they can be learnt, which flatters their score."
            )
    if signatures is not None:
        from hardist.datasets.lookalikes import near_duplicates, same_scenes

        signed, merger = signatures([files[row] for row in firsts]), _Merger(sets, firsts, classes)
        searches = {"are near duplicates": near_duplicates}
        if not by_name:
            searches["show one scene"] = same_scenes
        for words, find in searches.items():
            if merged := [members for members in map(np.ndarray.tolist, find(signed)) if merger.merge(members)]:
                examples = some((paths[member] for member in merged[0]), 3)
                result.notes.append(f"No fold parts videos that {words}, such as {examples} ({len(merged):,} in all).")
    result.inferred = sets.n_subsets < before


class _Merger:
    """Merges files, unless one group would then hold more than half of them, or of a class."""

    def __init__(self, sets: DisjointSet, rows: Sequence[int], classes: Sequence[str]) -> None:
        self._sets = sets
        self._rows = rows
        self._sizes = Counter(classes)
        self._held: dict[int, Counter[str]] = {}
        for row, name in zip(rows, classes, strict=True):
            self._held.setdefault(sets[row], Counter())[name] += 1

    def merge(self, members: Sequence[int]) -> bool:
        roots = sorted({self._sets[self._rows[member]] for member in members})
        held, most = Counter[str](), Counter[str]()
        for root in roots:
            held.update(self._held[root])
            most |= self._held[root]
        is_greedy = any(count > max(self._sizes[name] / 2, most[name]) for name, count in held.items())
        if len(roots) < 2 or is_greedy or held.total() > len(self._rows) / 2:
            return False
        _merge_alike(self._sets, ((root, "") for root in roots))
        self._held[self._sets[roots[0]]] = held
        return True
