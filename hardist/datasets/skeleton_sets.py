"""Public skeleton data sets, as their authors ship them, with their usual protocols.

The downloads lack some facts that published results rest on, so they stand here. The ten splits of each Kinect set and
UTKinect's corrected labels are those of Vemulapalli, Arrate and Chellappa 2014. The 557 clips of MSR Action3D that are
in use are those of Wang, Liu, Wu and Yuan 2012.
"""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from hardist.core.clips import Clip, Dataset, Fold, Stretch
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.tables import read_text
from hardist.readers.poses.formats.kinect import number_rows

# fmt: off
_UTKINECT_TRAINERS = (
    (2, 5, 7, 8, 9), (2, 3, 8, 9, 10), (2, 3, 6, 7, 8), (3, 5, 6, 8, 9), (2, 4, 5, 6, 10),
    (3, 6, 7, 8, 9), (1, 2, 4, 6, 7), (2, 7, 8, 9, 10), (1, 3, 6, 9, 10), (1, 6, 8, 9, 10),
)
_FLORENCE_TRAINERS = (
    (3, 4, 5, 6, 10), (1, 3, 5, 9, 10), (1, 2, 4, 6, 9), (2, 3, 6, 8, 10), (3, 4, 6, 7, 9),
    (1, 2, 6, 8, 10), (1, 2, 6, 7, 10), (1, 3, 5, 6, 8), (2, 3, 6, 9, 10), (1, 2, 6, 9, 10),
)
_MSR_TRAINERS = (
    (1, 2, 3, 5, 10), (2, 3, 4, 5, 10), (2, 3, 5, 6, 7), (2, 3, 5, 6, 8), (2, 3, 5, 6, 9),
    (2, 3, 5, 6, 10), (2, 3, 5, 7, 8), (2, 3, 5, 7, 9), (2, 3, 5, 8, 10), (2, 3, 5, 9, 10),
)
_NTU_TRAINERS = frozenset({  # Those above 40 appear only in NTU RGB+D 120.
    1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50, 52, 53, 54, 55, 56,
    57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86, 89, 91, 92, 93, 94, 95, 97, 98, 100, 103,
})
_UTKINECT_CORRECTIONS = {
    ("s01_e02", "walk"): (154, 270), ("s03_e01", "push"): (3556, 3622), ("s07_e01", "pull"): (3432, 3522),
    ("s07_e02", "pull"): (2530, 2618), ("s09_e01", "push"): (3266, 3300), ("s10_e01", "carry"): (1394, 1676),
    ("s10_e02", "pull"): (1994, 2062),
}
_FLORENCE_ACTIONS = (
    "wave", "drink", "answer phone", "clap", "tie lace", "sit down", "stand up", "read watch", "bow",
)
_MSR_ACTIONS = (
    "high arm wave", "horizontal arm wave", "hammer", "hand catch", "forward punch", "high throw", "draw x",
    "draw tick", "draw circle", "hand clap", "two hand wave", "side boxing", "bend", "forward kick", "side kick",
    "jogging", "tennis swing", "tennis serve", "golf swing", "pick up and throw",
)
_MSR_UNUSED = frozenset({
    "a02_s03_e02", "a04_s03_e01", "a07_s04_e01", "a13_s09_e01", "a13_s09_e02", "a13_s09_e03", "a14_s03_e01",
    "a20_s07_e01", "a20_s07_e03", "a20_s10_e03",
})
# fmt: on

_KINECT_RATE = {"skeleton.fps": 30}
_TEN_SPLITS = "the ten published splits of five people against five"


def utkinect(url: str) -> Dataset:
    """UTKinect-Action3D (Xia, Chen and Aggarwal 2012): `actionLabel.txt` and `joints/joints_sNN_eNN.txt`."""
    files = storage.list_files(url)
    recordings = {
        m[1].lower(): path for path, m in _named(url, files, r"joints_(s\d\d_e\d\d)\.txt", "joints_s01_e01.txt")
    }
    labels = _named(url, files, r"actionLabel\.txt", "actionLabel.txt")[0][0]
    clips, notes = [], [f"{len(_UTKINECT_CORRECTIONS)} errors in {labels} are corrected, as for published results."]
    for name, stretches in _utkinect_labels(storage.join(url, labels)).items():
        if not (path := recordings.get(name)):
            notes.append(f"{labels} names the recording {name}, which is not there.")
            continue
        place = storage.join(url, path)
        numbers = np.unique(_rows(place, columns=61)[:, 0])
        for label, span in stretches.items():
            first, last = _UTKINECT_CORRECTIONS.get((name, label), span)
            start, end = np.searchsorted(numbers, [first, last + 1]).tolist()
            clips.append(Clip(path, place, (label,), _person(name[1:3]), Stretch(start, end)))
    return Dataset(
        clips, _folds(url, clips, _UTKINECT_TRAINERS), _TEN_SPLITS, _facts("kinect20") | _KINECT_RATE, notes=notes
    )


def florence3d(url: str) -> Dataset:
    """Florence 3D Actions (Seidenari et al. 2013): every clip is a run of rows in one file."""
    name = "Florence_dataset_WorldCoordinates.txt"
    if storage.file_info(url):
        path = url.rpartition("/")[2]
        place = url
    else:
        path = _named(url, storage.list_files(url), re.escape(name), name)[0][0]
        place = storage.join(url, path)
    video, actor, action = _rows(place, columns=48)[:, :3].astype(int).T
    if not 1 <= action.min() <= action.max() <= len(_FLORENCE_ACTIONS):
        raise InputError(f"{place}: the third column must be an action from 1 to 9. Download the file again.")
    starts = [0, *(np.flatnonzero(np.diff(video)) + 1).tolist()]
    clips = [
        Clip(path, place, (_FLORENCE_ACTIONS[action[start] - 1],), _person(actor[start]), Stretch(start, end))
        for start, end in zip(starts, [*starts[1:], len(video)], strict=True)
    ]
    return Dataset(clips, _folds(url, clips, _FLORENCE_TRAINERS), _TEN_SPLITS, _facts("openni15"))


def msr_action3d(url: str) -> Dataset:
    """MSR Action3D (Li, Zhang and Liu 2010): the skeletons in real-world coordinates, all 20 actions together."""
    pattern = r"(a(0[1-9]|1\d|20)_s(\d\d)_e\d\d)_skeleton3D\.txt"
    files = _named(url, storage.list_files(url), pattern, "a01_s01_e01_skeleton3D.txt (MSRAction3DSkeletonReal3D)")
    clips = [
        Clip(path, storage.join(url, path), (_MSR_ACTIONS[int(match[2]) - 1],), _person(match[3]))
        for path, match in files
        if match[1].lower() not in _MSR_UNUSED
    ]
    unused = len(files) - len(clips)
    notes = []
    if unused:
        notes.append(f"{unused} clips with missing or wrong skeletons are left out, as for published results.")
    # People face the camera throughout, and published results do not turn them.
    settings = _facts("msr20") | {"skeleton.fps": 15, "skeleton.turn_hips": False}
    return Dataset(clips, _folds(url, clips, _MSR_TRAINERS), _TEN_SPLITS, settings, notes=notes)


def ntu(url: str) -> Dataset:
    """NTU RGB+D 60 (Shahroudy et al. 2016) or 120 (Liu et al. 2020). Classes keep their numbers, such as A050."""
    pattern = r"S\d{3}C\d{3}P(\d{3})R\d{3}(A\d{3})\.skeleton"
    files = _named(url, storage.list_files(url), pattern, "S001C001P001R001A001.skeleton")
    clips = [Clip(path, storage.join(url, path), (match[2].upper(),), _person(match[1])) for path, match in files]
    folds = _folds(url, clips, [_NTU_TRAINERS])
    return Dataset(clips, folds, "the authors' cross-subject split", _facts("kinect25", people=2) | _KINECT_RATE)


def _facts(layout: str, people: int = 1) -> dict[str, object]:
    return {"skeleton.layout": layout, "skeleton.dimensions": 3, "skeleton.people": people, "skeleton.up": "y"}


def _person(number: str | int) -> str:
    return f"person {int(number):02}"


def _named(url: str, paths: Iterable[str], pattern: str, example: str) -> list[tuple[str, re.Match[str]]]:
    """Find the files, at any depth, whose names match. Of two copies with one name the first is taken."""
    found: dict[str, tuple[str, re.Match[str]]] = {}
    for path in paths:
        if match := re.fullmatch(pattern, path.rpartition("/")[2], re.IGNORECASE):
            found.setdefault(match[0].lower(), (path, match))
    if not found:
        raise InputError(f"{url} holds no file named like {example}. Give the folder of the unpacked download.")
    return [found[name] for name in sorted(found)]


def _rows(url: str, columns: int) -> np.ndarray:
    rows = number_rows(storage.read_bytes(url))
    if rows is None or rows.shape[1] != columns:
        raise InputError(f"{url} does not have {columns} numbers on every line. Download it again.")
    return rows


def _utkinect_labels(url: str) -> dict[str, dict[str, tuple[int, int]]]:
    """Read, for each recording, the first and last frame number of each action that was performed."""
    recordings: dict[str, dict[str, tuple[int, int]]] = {}
    for number, line in enumerate(read_text(storage.read_bytes(url), url).splitlines(), 1):
        match line.replace(":", " ").split():
            case [] | [_, "NaN", "NaN"]:
                pass
            case [name]:
                actions = recordings.setdefault(name.lower(), {})
            case [label, first, last] if recordings and first.isdecimal() and last.isdecimal():
                actions[label] = int(first), int(last)
            case _:
                raise InputError(f"{url}, line {number}: expected 's01_e01' or 'walk: 252 390', not {line.strip()!r}.")
    return recordings


def _folds(url: str, clips: Sequence[Clip], trainers: Sequence[Collection[int]]) -> list[Fold]:
    """Make a fold for each set of people who train, in which all the others are held out."""
    folds = []
    for number, people in enumerate(trainers, 1):
        trains = np.isin([str(clip.group) for clip in clips], [_person(person) for person in people])
        if trains.all() or not trains.any():
            raise InputError(f"{url} has too few of the data set's people for its splits. Unpack all of it.")
        train, test = (tuple(np.flatnonzero(side).tolist()) for side in (trains, ~trains))
        folds.append(Fold(str(number), train, test))
    return folds
