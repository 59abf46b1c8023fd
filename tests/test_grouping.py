"""Related clips, as far as their names and their pictures show."""

import av
import numpy as np
import pytest
from scipy.ndimage import zoom

from hardist.core.clips import Clip, Dataset
from hardist.datasets.files import ClipFile
from hardist.datasets.grouping import group_clips
from hardist.datasets.lookalikes import near_duplicates
from hardist.datasets.sources import sources_by_name
from hardist.readers.signature import LENGTH, signature

ACTIONS, PEOPLE = ("wave", "sit_down", "jump"), ("ann", "bo", "cy", "di")


def named(pattern):
    """Three takes of each action by each person, and who is in each."""
    rows = [(action, who, take) for action in ACTIONS for who in range(4) for take in (1, 2, 3)]
    paths = [
        pattern.format(
            a=action, c=ACTIONS.index(action), name=PEOPLE[who], p=who + 1, t=take, n=number, k=3 * who + take
        )
        for number, (action, who, take) in enumerate(rows)
    ]
    return paths, [row[0] for row in rows], [row[1] for row in rows]


def partition(keys):
    return [list(keys).index(key) for key in keys]


@pytest.mark.parametrize(
    "pattern",
    [
        "{a}/v_{a}_{p:02}_{t:02}.mp4",
        "{a}/v_other{c}_g{p:02}_c{t:02}.avi",
        "{a}/{name}_{a}{t}.avi",
        "{a}/{name}{t}.avi",
        "{a}/{a} {name} take {t}.mov",
        "{a}/{name}/{t}.mp4",
        "{a}/person{p:02}_{a}_d{t}_uncomp.avi",
        "S00{t}C001P00{p}R001A00{c}.skeleton",
        "s3://study-p1/a0{c}_s0{p}_e0{t}.npy",
        "{a}/VID_2026010{p}_1200{n:02}.mp4",
        "{a}/cam{t}_{a}_take{p}.mp4",
    ],
)
def test_names_give_the_source(pattern):
    paths, classes, people = named(pattern)
    assert partition(sources_by_name(paths, classes).keys) == partition(people)


@pytest.mark.parametrize(
    "pattern",
    [
        "{a}/{k:03}.mp4",
        "{a}/{a}_{k}.mp4",
        "{a}/{a} ({k}).mp4",
        "{a}/IMG_{n:04}.MOV",
        "clips/clip{n}.npy",
        "{a}/x{c}_{k}.avi",
        "{a}/take{k}.avi",
        "{a}/{a}{k}_720p_{p}0fps.mp4",
        "{a}/WhatsApp Video 2026-03-01 at 10.{n:02}.11.mp4",
    ],
)
def test_names_that_only_count_give_nothing(pattern):
    assert sources_by_name(*named(pattern)[:2]) is None


@pytest.mark.parametrize(
    "names",
    [
        "adult_6112 adult_6115 adult_6127 adult_7678 young_7100 young_8294 young_8296 young_8301",
        "balb_6112 balb_6115 balb_6127 balb_7678 swiss_7100 swiss_8294 swiss_8296 swiss_8301",
        "control/ann control/bo control/cy treated/di treated/ed treated/flo",
    ],
)
def test_a_condition_is_not_a_person(names):
    paths = [f"{name}.npy" for name in names.split()]
    assert sources_by_name(paths, [""] * len(paths)) is None


def test_one_person_in_two_conditions_is_one_group():
    paths = [f"{condition}_{name}.npy" for name in PEOPLE for condition in ("pre", "post")]
    assert partition(sources_by_name(paths, [""] * 8).keys) == [0, 0, 2, 2, 4, 4, 6, 6]


def test_a_gopro_s_chapters_stay_together():
    names = ["GH010008.MP4", "GH020008.MP4", "GOPR0009.MP4", "GP010009.MP4", "other/GH010008.MP4"]
    clips = [Clip(name, name, ("dig",), group=name) for name in names]
    files = [ClipFile(clip, clip.url, size, "") for size, clip in enumerate(clips)]
    assert group_clips(Dataset(clips), files, lambda _: []).groups.tolist() == [0, 0, 1, 1, 2]


def test_two_people_are_two_groups():
    paths, classes, people = (own[:6] + own[12:18] for own in named("{a}/{name}_{t}.mp4"))
    assert partition(sources_by_name(paths, classes).keys) == partition(people)


def test_a_copy_stays_with_its_original_and_not_with_the_other_copies():
    paths = [f"{action}/{mark}{action}_{take}.mp4" for action in ACTIONS for take in range(4) for mark in ("", "aug_")]
    keys = sources_by_name(paths, [path.partition("/")[0] for path in paths]).keys
    assert partition(keys[:8]) == [0, 0, 2, 2, 4, 4, 6, 6]


def test_names_never_leave_a_class_in_one_group():
    paths, classes, people = (own[:27] for own in named("{a}/{name}_{t}.mp4"))
    sources = sources_by_name(paths, classes)
    assert partition(sources.keys) == [*partition(people[:24]), 24, 25, 26]
    assert sources.freed == ["jump"]


def film(path, scene, motion, size=1):
    """A square that crosses a background of coloured patches."""
    patches = np.random.default_rng(scene)
    background = zoom(patches.integers(40, 216, 3) + patches.integers(-40, 40, (6, 8, 3)), (8, 8, 1), order=1)
    way = np.linspace(*np.random.default_rng(motion).integers(0, 38, (2, 2)), 6).astype(int)
    frames = [background.astype(np.uint8) for _ in way]
    for frame, (y, x) in zip(frames, way, strict=True):
        frame[y : y + 6, x : x + 6] = 255
    frames = [frame.repeat(size, 0).repeat(size, 1) for frame in frames]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4" if size > 1 else "libx264", rate=5, width=64 * size, height=48 * size)
        for frame in [*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), None]:
            container.mux(stream.encode(frame))
    return str(path)


def groups_of(paths):
    clips = [Clip(f"{n}.mp4", path, ("ab"[n // 2 % 2],)) for n, path in enumerate(paths)]
    files = [ClipFile(clip, clip.url, size, "") for size, clip in enumerate(clips)]
    return group_clips(Dataset(clips), files, lambda _: [], lambda own: np.array([signature(f.url) for f in own]))


def test_takes_of_one_scene_stay_together(tmp_path):
    grouping = groups_of([film(tmp_path / f"{n}.mp4", n // 2, n) for n in range(16)])
    assert grouping.groups.tolist() == [n // 2 for n in range(16)]
    assert grouping.inferred and "(8 in all)" in grouping.notes[0]


def test_before_a_fixed_camera_only_copies_stay_together(tmp_path):
    paths = [film(tmp_path / f"{n}.mp4", 0, n) for n in range(15)] + [film(tmp_path / "copy.avi", 0, 3, size=2)]
    assert groups_of(paths).groups.tolist() == [*range(15), 3]


def test_copies_are_found_among_thousands():
    random = np.random.default_rng(0)
    signatures = random.integers(-100, 100, (4000, LENGTH)).astype(np.int8)
    signatures[2000:2100] = signatures[:100] + random.integers(-8, 9, (100, LENGTH))
    assert [rows.tolist() for rows in near_duplicates(signatures)] == [[row, row + 2000] for row in range(100)]
