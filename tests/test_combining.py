"""Several DATA as one data set."""

import numpy as np
import pytest
from click.testing import CliRunner

from hardist import InputError
from hardist.cli import cli
from hardist.core.clips import WHOLE, Stretch
from hardist.core.clock import Clock
from hardist.datasets.loading import load_datasets
from hardist.datasets.slips import check_slips
from tests.input_files import bouts, eaf
from tests.support import touch

TIMED = "path,label,start,end\n"


@pytest.fixture
def load(tmp_path):
    def call(*texts, **options):
        touch(tmp_path, "a.npy", "b.npy", "c.npy")
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.csv").write_text(text.replace(" ", "\n"))
        return load_datasets([f"{tmp_path}/{number}.csv" for number in range(len(texts))], **options)

    return call


def test_the_later_wins_within_what_it_annotates(load):
    first = TIMED + "a.npy,sit,0,12 a.npy,run,14,15 a.npy,run,18,25 a.npy,sit,30,31 b.npy,sit,1,2"
    dataset = load(first, TIMED + "a.npy,annotated,10,20 a.npy,Sit,10,13 c.npy,annotated,0,5")
    assert bouts(dataset) == [
        ("a.npy[0s:13s]", "sit"),
        ("a.npy[20s:25s]", "run"),
        ("a.npy[30s:31s]", "sit"),
        ("b.npy[1s:2s]", "sit"),
        ("c.npy",),
    ]
    assert [WHOLE in parts for parts in dataset.annotated_parts.values()] == [True, True, False]


def test_a_recording_without_marks_is_replaced_whole(load):
    dataset = load(TIMED + "a.npy,annotated,0,9 a.npy,sit,1,2", TIMED + "a.npy,run,20,21")
    assert (bouts(dataset), dataset.annotated_parts) == ([("a.npy[20s:21s]", "run")], {})


def test_seconds_meet_frames_on_the_file_s_clock(load):
    rounds = "path,label,start_frame,end_frame a.npy,annotated,0,50 a.npy,sit,10,50", TIMED + "a.npy,annotated,4,8"
    dataset = load(*rounds, clock_of=lambda clip: Clock(100, 10))
    assert bouts(dataset) == [("a.npy[10:40]", "sit")]
    assert list(dataset.annotated_parts.values()) == [[Stretch(0, 50), Stretch(40, 80)]]


def test_corrections_inherit_group_columns_and_fold_from_wherever_they_lie(load, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    first = "path,label,group,fold,diet a.npy,sit,ann,1,lean b.npy,run,bo,2,fat"
    dataset = load(first, f"path,label {tmp_path}/link/a.npy,run c.npy,sit")
    assert [(clip.path, *clip.labels, clip.group, dict(clip.columns)["diet"]) for clip in dataset.clips] == [
        ("b.npy", "run", "bo", "fat"),
        ("a.npy", "run", "ann", "lean"),
        ("c.npy", "sit", None, ""),
    ]
    assert [(fold.train, fold.test) for fold in dataset.folds] == [((0, 2), (1,)), ((1, 2), (0,))]


def test_a_clip_gives_way_only_if_most_of_it_is_labelled_again(load):
    dataset = load(TIMED + "a.npy,sit,0,4 a.npy,sit,4,8", TIMED + "a.npy,run,1,5")
    assert bouts(dataset) == [("a.npy[4s:8s]", "sit"), ("a.npy[1s:5s]", "run")]


def test_annotation_files_follow_the_kind_of_the_other_data(tmp_path):
    touch(tmp_path, "m/a.mp4", "m/a.npy", "b.npy")
    (tmp_path / "first.csv").write_text(TIMED + "b.npy,sit,1,2\n")
    (tmp_path / "a.eaf").write_text(eaf(('TIER_ID="action"', (1000, 2500, "sit"))))
    dataset = load_datasets([f"{tmp_path}/first.csv", f"{tmp_path}/a.eaf"], media=tmp_path / "m")
    assert (dataset.task, bouts(dataset)) == ("segment", [("b.npy[1s:2s]", "sit"), ("a.npy[1s:2.5s]", "sit")])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("path,label a.mp4,sit", "1.csv is about videos, and .*0.csv about pose files"),
        ("path,label,person a.npy,sit,0 a.npy,run,1", "person by person in one DATA"),
        ("path,label,fold b.npy,sit,1 c.npy,run,2", "a split and another has folds"),
    ],
)
def test_data_that_do_not_fit_together_are_refused(load, second, message):
    with pytest.raises(InputError, match=message):
        load("path,label,split a.npy,sit,train b.npy,run,test", second)


def test_a_few_labelled_seconds_beside_marked_parts_are_a_slip(load, tmp_path):
    def check(*texts):
        check_slips(load(*texts, task="segment"), {f"{tmp_path}/{name}.npy": Clock(6000, 10) for name in "abc"})

    marked, sparse = TIMED + "a.npy,annotated,0,30 a.npy,sit,5,20", TIMED + "b.npy,sit,7,8"
    with pytest.raises(InputError, match=r"b\.npy \(1\.0 s of 600 s\)"):
        check(marked, sparse)
    with pytest.raises(InputError, match="called 'anotated'"):
        check(marked.replace("annotated", "anotated"))
    check(marked, sparse + " b.npy,annotated,,")
    check(marked, TIMED + "b.npy,sit,7,80 c.npy,,,")
    check(sparse, marked)  # Rare events that were labelled in full, and then a check of some alarms.


def test_check_takes_several_data_in_either_unit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        np.save(f"{name}.npy", np.random.default_rng(seed).random((700, 17, 2)))
    first = "path,label,start_frame,end_frame a.npy,annotated,0,99 a.npy,sit,9,50 b.npy,annotated,0,99 b.npy,sit,9,50"
    (tmp_path / "first.csv").write_text(first.replace(" ", "\n"))

    def check(rows):
        (tmp_path / "second.csv").write_text(TIMED + rows.replace(" ", "\n"))
        arguments = ["check", "first.csv", "second.csv", "--set", "skeleton.fps=10", "--workers", "1", "--quiet"]
        return CliRunner().invoke(cli, arguments)

    done = check("a.npy,annotated,2,3")
    assert done.exit_code == 0 and "3 bouts in 2 skeleton recordings" in done.output
    assert "c.npy (1.0 s of 70 s)" in check("c.npy,sit,2,3").output


def test_a_label_of_a_whole_recording_is_cut_in_the_unit_of_the_marks(load):
    dataset = load(TIMED + "a.npy,sit,,", TIMED + "a.npy,annotated,10,20")
    assert bouts(dataset) == [("a.npy[0s:10s]", "sit"), ("a.npy[20s:]", "sit")]


def test_media_is_not_searched_for_a_manifest_whose_own_paths_are_right(tmp_path):
    touch(tmp_path, "first/a.mp4", "second/a.mp4")
    (tmp_path / "a.eaf").write_text(eaf(('TIER_ID="action"', (1000, 2500, "sit"))))
    (tmp_path / "more.csv").write_text(TIMED + "second/a.mp4,run,1,2\n")
    dataset = load_datasets([f"{tmp_path}/a.eaf", f"{tmp_path}/more.csv"], media=tmp_path / "first")
    assert bouts(dataset) == [("a.mp4[1s:2.5s]", "sit"), ("second/a.mp4[1s:2s]", "run")]
