"""Class folders, and the public sets of videos."""

import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.datasets.inputs import find_clips
from hardist.datasets.loading import load_dataset
from tests.support import touch


def test_folders_from_other_systems(tmp_path):
    litter = "run/._a.MOV", "run/.DS_Store", "run/Thumbs.db", "__MACOSX/run/._a.MOV", ".git/x.mp4", "run/notes.txt"
    touch(
        tmp_path,
        "run/a.MOV",
        "run/day 2/b.avi",
        "Run/c.mp4",
        "elsewhere.d/.keep",
        "out/hardist.json",
        "out/x.mp4",
        *litter,
    )
    touch(tmp_path / ".store", "d.mp4")
    (tmp_path / "sit").symlink_to(tmp_path / ".store")
    dataset = load_dataset(tmp_path)
    assert {clip.path: clip.labels for clip in dataset.clips} == {
        "Run/c.mp4": ("run",),
        "run/a.MOV": ("run",),
        "run/day 2/b.avi": ("run",),
        "sit/d.mp4": ("sit",),
    }
    assert any("run/notes.txt" in note for note in dataset.notes)


def test_train_and_test_folders_are_a_split(tmp_path):
    touch(tmp_path, "Train/run/a.mp4", "Train/sit/b.mp4", "test/run/c.mp4")
    dataset = load_dataset(tmp_path)
    assert [clip.labels[0] for clip in dataset.clips] == ["run", "sit", "run"]
    assert dataset.folds[0].test == (2,)


@pytest.mark.parametrize(
    ("extra", "message"),
    [("more/run/d.mp4", "Keep only train, val and test"), ("test/d.mp4", "test/d.mp4 is in no class")],
)
def test_the_sides_of_a_split_never_become_classes(tmp_path, extra, message):
    touch(tmp_path, "train/run/a.mp4", "train/sit/b.mp4", "test/run/c.mp4", extra)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path)


def test_inputs_may_be_files_folders_and_manifests(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, "a.npy", "more/b.npy", "more/take/v_000_keypoints.json", "more/take/v_001_keypoints.json")
    (tmp_path / "list.csv").write_text("Path\nmore/b.npy\n")
    (tmp_path / "pose.csv").write_text("frame,x0,y0\n0,1,2\n")
    found = find_clips(["a.npy", "more", "more/take", "list.csv", "pose.csv"], "skeleton")
    assert [clip.path for clip in found] == ["a.npy", "more/b.npy", "more/take", "more/take", "more/b.npy", "pose.csv"]


def test_what_trackers_leave_in_class_folders(tmp_path):
    tracked = "run/aDLC_resnet50_xMay1shuffle1_5"
    touch(tmp_path, *(tracked + end for end in (".h5", ".csv", "_meta.pickle", "_labeled.mp4")))
    touch(tmp_path, "sit/take/cam01.0000.json", "sit/take/cam01.0001.json", "sit/b.npy", "sit/b1.json")
    assert [clip.path for clip in load_dataset(tmp_path).clips] == [f"{tracked}.h5", "sit/b.npy", "sit/take"]


def test_kth_is_cut_into_its_sequences(data):
    dataset = load_dataset(data / "kth_sample", "kth")
    boxing = [clip.stretch for clip in dataset.clips if clip.labels == ("boxing",)]
    assert boxing == [Stretch(0, 95), Stretch(95, 185), Stretch(185, 245), Stretch(245, 360)]
    assert {dataset.clips[row].group for row in dataset.folds[0].test} == {"07"}


def test_weizmann_takes_are_not_classes(tmp_path):
    touch(tmp_path, "lena_run1.avi", "run/lena_run2.avi", "eli_wave1.avi", "eli_wave2.avi", "bg_026.avi")
    found = [(clip.group, *clip.labels) for clip in load_dataset(tmp_path, "Weizmann").clips]
    assert found == [("eli", "wave1"), ("eli", "wave2"), ("lena", "run"), ("lena", "run")]


def test_hollywood2_has_several_labels_and_ignores_the_automatic_set(tmp_path):
    lists = {
        "Run_train": "actioncliptrain00001  1\nactioncliptrain00002  -1\n",
        "Kiss_train": "actioncliptrain00001  1\r\nactioncliptrain00002  1\r\n",
        "Run_test": "actioncliptest00001  1\n",
        "actions_train": "actioncliptrain00001  1\n",
        "Run_autotrain": "actionclipautoautotrain00001  1\n",
    }
    touch(tmp_path, "AVIClips/actioncliptrain00001.avi", "ClipSets/readme")
    for name, text in lists.items():
        (tmp_path / f"ClipSets/{name}.txt").write_text(text)
    dataset = load_dataset(tmp_path, "hollywood2")
    assert [clip.labels for clip in dataset.clips] == [("Kiss", "Run"), ("Kiss",), ("Run",)]
    assert dataset.multilabel and dataset.folds[0].test == (2,)


def test_ucf_leaves_one_group_out_and_ucf101_has_three_splits(tmp_path):
    touch(tmp_path, *(f"x/v_{action}_{group:02}_01.mpg" for action in ("walk_dog", "swing") for group in (1, 8, 22)))
    dataset = load_dataset(tmp_path, "ucf")
    assert {clip.labels for clip in dataset.clips} == {("swing",), ("walk_dog",)}
    assert [fold.test for fold in dataset.folds] == [(0, 3), (1, 4), (2, 5)]
    touch(tmp_path, "ucfTrainTestlist/testlist01.txt")
    assert [fold.test for fold in load_dataset(tmp_path, "ucf").folds] == [(0, 3), (1, 4), ()]


def test_sleap_s_predictions_and_their_export_are_one_clip(tmp_path):
    kept = ["run/a.mp4.predictions.000_a.analysis.h5", "sit/b.mp4.predictions.slp"]
    touch(tmp_path, "run/a.mp4.predictions.slp", *kept)
    assert [clip.path for clip in load_dataset(tmp_path).clips] == kept
