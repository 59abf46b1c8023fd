"""Public video data sets as their authors ship them, with their usual protocols."""

import posixpath
import re
from collections.abc import Iterator

from hardist.core.clips import Clip, Dataset, Fold, Stretch
from hardist.datasets.folders import suffix, visible_files
from hardist.datasets.names import some
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.tables import read_text
from hardist.readers.suffixes import VIDEO_SUFFIXES

_KTH_TEST_PEOPLE = {"02", "03", "05", "06", "07", "08", "09", "10", "22"}
_WEIZMANN_ACTIONS = "bend|jack|jump|pjump|run|side|skip|walk|wave1|wave2"


def kth(url: str) -> Dataset:
    """Schuldt, Laptev and Caputo 2004: the sub-sequences of `00sequences.txt`, 16 people against 9."""
    files = visible_files(url)
    clips = []
    notes = []
    listed = _named(files, "00sequences.txt")
    rows = re.findall(r"^(person\w+)\s+frames\s+(.*)", _text(url, listed[0]), re.MULTILINE) if listed else []
    ranges = {name: re.findall(r"(\d+)-(\d+)", text) for name, text in rows}
    for path, match in _videos(url, files, r"(person(\d\d)_([a-z]+)_d\d)(_uncomp)?", "person01_boxing_d1_uncomp.avi"):
        # The list counts frames from 1 and includes the last.
        stretches = [Stretch(int(first) - 1, int(last)) for first, last in ranges.pop(match[1], [])] or [Stretch()]
        clips += [Clip(path, storage.join(url, path), (match[3],), match[2], stretch) for stretch in stretches]
    if not listed:
        notes.append("There is no 00sequences.txt, so each video is one clip. The usual protocol cuts it in four.")
    if ranges:
        notes.append(f"{len(ranges)} videos of 00sequences.txt are not here, so scores do not compare with others'.")
    fold = Fold.holding_out("test", ["test" if clip.group in _KTH_TEST_PEOPLE else "train" for clip in clips])
    return Dataset(clips, [fold], "KTH's 16 training and validation people against its 9 test people", notes=notes)


def weizmann(url: str) -> Dataset:
    """Gorelick, Blank, Shechtman, Irani and Basri 2007: leave one person out, which follows from the groups."""
    found = _videos(url, visible_files(url), rf"([a-z]+)_({_WEIZMANN_ACTIONS})\d?", "daria_bend.avi")
    return Dataset([Clip(path, storage.join(url, path), (match[2],), match[1]) for path, match in found])


def hollywood2(url: str) -> Dataset:
    """Marszalek, Laptev and Schmid 2009: the clean training clips against the test clips, with several labels each."""
    files = visible_files(url)
    lists = [(name, m) for name in files if (m := re.search(r"(?:^|/)ClipSets/(\w+)_(train|test)\.txt$", name))]
    labels: dict[tuple[str, str], list[str]] = {}
    for name, match in (found for found in lists if found[1][1] != "actions"):  # That one lists all the clips.
        for clip, sign in re.findall(r"^\s*(actionclip\w+)\s+([+-]?1)\s*$", _text(url, name), re.MULTILINE):
            labels.setdefault((clip, match[2]), []).extend([] if sign == "-1" else [match[1]])
    if not labels:
        raise InputError(f"{url} has no ClipSets/CLASS_train.txt. Give the folder that holds AVIClips and ClipSets.")
    paths = {
        match[0]: path for path, match in _videos(url, files, r"actionclip\w+", "AVIClips/actioncliptest00001.avi")
    }
    clips = []
    for (clip, _), names in labels.items():
        path = paths.get(clip, f"AVIClips/{clip}.avi")
        clips.append(Clip(path, storage.join(url, path), tuple(names)))
    fold = Fold.holding_out("test", [side for _, side in labels])
    return Dataset(clips, [fold], "Hollywood2's training clips against its test clips", multilabel=True)


def ucf(url: str) -> Dataset:
    """UCF11 (Liu, Luo and Shah 2009) and UCF50: leave one group out. UCF101: its three splits, by group number."""
    clips, numbers, notes = [], [], []
    files = visible_files(url)
    for path, match in _videos(url, files, r"v_(.+?)_g?(\d+)_c?(\d+)", "v_diving_01_01.mpg"):
        clips.append(Clip(path, storage.join(url, path), (match[1],), f"{match[1]}_{match[2]}"))
        numbers.append(int(match[2]))
    used = {clip.path for clip in clips}
    if others := [name for name in files if suffix(name) in VIDEO_SUFFIXES and name not in used]:
        notes.append(f"Videos that are not named v_ACTION_GROUP_CLIP are ignored: {some(others)}.")
    if len({clip.labels for clip in clips}) > 50 or _named(files, "testlist01.txt"):
        sides = [f"split{(number + 6) // 7}" for number in numbers]  # Groups 1-7, 8-14 and 15-21.
        folds = [Fold.holding_out(name, sides) for name in ("split1", "split2", "split3")]
        return Dataset(clips, folds, "UCF101's three splits", notes=notes)
    sides = list(map(str, numbers))
    folds = [Fold.holding_out(str(number), sides) for number in sorted(set(numbers))]
    return Dataset(clips, folds, f"leave one group out, over {len(folds)} groups", notes=notes)


def _videos(url: str, files: list[str], pattern: str, example: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Find the videos whose names match without their suffix."""
    stems = {name: posixpath.splitext(posixpath.basename(name))[0] for name in files if suffix(name) in VIDEO_SUFFIXES}
    found = [(name, match) for name, stem in stems.items() if (match := re.fullmatch(pattern, stem))]
    if not found:
        raise InputError(f"{url} has no videos named like {example}. Give the folder with the unpacked data set.")
    return iter(found)


def _named(files: list[str], name: str) -> list[str]:
    return [path for path in files if posixpath.basename(path).lower() == name]


def _text(url: str, name: str) -> str:
    return read_text(storage.read_bytes(storage.join(url, name)), name)
