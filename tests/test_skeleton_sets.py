"""The public skeleton sets as downloaded, and the drawn ones."""

import csv
import json
import shutil

import av
import numpy as np
import pytest

from hardist.core.settings import Settings
from hardist.datasets import skeleton_sets
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.errors import InputError
from hardist.readers.poses.reading import SkeletonSettings, read_skeleton


def manifest_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize(
    ("name", "key", "counts"),
    [
        ("utkinect", "UTKinect", (199, 10, 995)),
        ("florence3d", "Florence3D", (215, 9, 1056)),
        ("msr_action3d", "MSRAction3D", (557, 20, 2734)),
    ],
)
def test_the_ten_published_splits(data, name, key, counts):
    dataset = getattr(skeleton_sets, name)(str(data / name))
    clips, folds = dataset.clips, dataset.folds
    assert (len(clips), len({clip.labels for clip in clips}), sum(len(fold.test) for fold in folds)) == counts
    published = json.loads((data / "skeleton_protocols/tr_te_splits.json").read_text())[key]
    for side in ("train", "test"):
        people = [{int(clips[i].group[-2:]) for i in getattr(fold, side)} for fold in folds]
        assert people == [set(subjects) for subjects in published[f"{side}_subjects"]]
    settings = Settings().updated(dataset.settings)[SkeletonSettings]
    assert all(read_skeleton(clip.url, settings, clip.stretch)["frames"] >= 5 for clip in clips)


def test_utkinect_is_corrected_as_published(data):
    expected = []
    for line in (data / "utkinect/actionLabel_modified.txt").read_text().splitlines():
        match line.replace(":", " ").split():
            case [name]:
                numbers = np.unique(np.loadtxt(data / f"utkinect/joints/joints_{name}.txt", usecols=0))
            case [label, first, last] if first != "NaN":
                inside = np.flatnonzero((numbers >= int(first)) & (numbers <= int(last)))
                expected.append((label, inside[0], inside[-1] + 1))
    clips = skeleton_sets.utkinect(str(data / "utkinect")).clips
    assert [(*clip.labels, clip.stretch.start, clip.stretch.end) for clip in clips] == expected


def test_msr_keeps_the_published_clips_without_their_list(data, tmp_path):
    shutil.copytree(data / "msr_action3d/MSRAction3DSkeletonReal3D", tmp_path / "download")
    names = {clip.path.removeprefix("download/")[:11] for clip in skeleton_sets.msr_action3d(str(tmp_path)).clips}
    assert names == set((data / "msr_action3d/JiangExperimentFileList.txt").read_text().split())


def test_ntu_is_split_by_subject(tmp_path):
    for person in (1, 3, 45, 106):
        (tmp_path / f"S001C002P{person:03}R001A050.skeleton").touch()
    dataset = skeleton_sets.ntu(str(tmp_path))
    assert [(fold.train, fold.test) for fold in dataset.folds] == [((0, 2), (1, 3))]
    assert {clip.labels for clip in dataset.clips} == {("A050",)}


@pytest.mark.parametrize("name", ["utkinect", "florence3d", "msr_action3d", "ntu"])
def test_a_wrong_folder_is_explained(tmp_path, name):
    with pytest.raises(InputError, match="holds no file named like"):
        getattr(skeleton_sets, name)(str(tmp_path))


@pytest.mark.parametrize("size", [(64, 48), (45, 61)])
def test_drawn_videos_move_and_follow_the_seed(tmp_path, size):
    def drawn(name, seed):
        manifest = draw_videos(tmp_path / name, people=1, takes=1, actions=2, frames=12, size=size, seed=seed)
        assert [row["label"] for row in manifest_rows(manifest)] == ["wave", "squat"]
        with av.open(manifest.parent / manifest_rows(manifest)[1]["path"]) as container:
            return np.stack([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])

    frames = drawn("a", 0)
    assert frames.shape == (12, *size[::-1])
    assert np.ptp(frames, axis=0).max() > 40
    assert np.array_equal(frames, drawn("b", 0))
    assert not np.array_equal(frames, drawn("c", 1))


def test_untrimmed_recordings_are_idle_outside_their_stretches(tmp_path):
    rows = manifest_rows(draw_skeletons(tmp_path, people=1, takes=1, untrimmed=True))
    joints = np.load(tmp_path / rows[0]["path"])
    away = np.linalg.norm(joints - joints[0], axis=-1).max(axis=1)
    idle = np.ones(len(joints), dtype=bool)
    for row in rows:
        stretch = slice(int(row["start_frame"]), int(row["end_frame"]))
        idle[stretch] = False
        assert away[stretch].max() > 0.3
    assert len({row["label"] for row in rows}) == 6
    assert idle[[0, -1]].all()
    assert away[idle].max() < 0.2
