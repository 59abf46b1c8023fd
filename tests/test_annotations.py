"""What the annotation tools share: tables, subjects, finding the recordings, and errors."""

import math

import numpy as np
import pytest

from hardist import InputError
from hardist.datasets.loading import load_dataset
from tests.input_files import TABLES, TWO_BOUTS, bouts, eaf, frames, load, observation, project, task
from tests.support import touch, write_video


@pytest.mark.parametrize("name", TABLES)
def test_each_tool_s_table_gives_the_same_bouts(tmp_path, name):
    dataset = load(tmp_path, "a.txt", TABLES[name])
    assert (dataset.task, bouts(dataset)) == ("segment", TWO_BOUTS)
    assert bouts(load_dataset(tmp_path)) == TWO_BOUTS


def test_subjects_are_tracks_in_pose_files_and_pooled_in_video(tmp_path):
    events = [(1, "sit", "m1"), (2, "sit", "m2"), (3, "sit", "m1"), (4, "sit", "m2")]
    poses = "aDLC_resnet50_cageMay1shuffle1_500"
    video = load(tmp_path, "p.boris", project(observation(events)), "a.mp4", f"x/{poses}.csv", f"x/{poses}.h5")
    assert bouts(video) == [("a.mp4[1s:4s]", "sit")]
    tracked = load_dataset(tmp_path / "p.boris", kind="skeleton")
    assert bouts(tracked) == [(f"x/{poses}.h5[1s:3s] (person m1)", "sit"), (f"x/{poses}.h5[2s:4s] (person m2)", "sit")]
    assert {(clip.fps, clip.duration, clip.video) for clip in tracked.clips} == {(50, 100, f"{tmp_path}/a.mp4")}
    (tmp_path / "a.mp4").unlink()
    assert bouts(load_dataset(tmp_path / "p.boris")) == bouts(tracked)


def test_pose_files_know_the_video_that_was_annotated(tmp_path):
    poses = "aDLC_resnet50_cageMay1shuffle1_500"
    content = eaf(('TIER_ID="action"', (1000, 2500, "sit")))
    alone = load(tmp_path, "a.eaf", content, f"{poses}.h5", f"{poses}_skeleton.csv")
    assert (bouts(alone), alone.clips[0].video) == ([(f"{poses}.h5[1s:2.5s]", "sit")], None)
    write_video(tmp_path / "a.avi", list(np.zeros((3, 24, 32), np.uint8)), rate=12)
    assert load_dataset(tmp_path / "a.eaf", kind="skeleton").clips[0].video == f"{tmp_path}/a.avi"


def test_one_subject_to_a_recording_is_its_group(tmp_path):
    shown = {"a.mp4": "ann", "b.mp4": "bo", "c.mp4": "ann"}
    content = project(
        *(observation([(1, "peck", who), (5, "peck", who.upper())], [name]) for name, who in shown.items())
    )
    assert {clip.path: clip.group for clip in load(tmp_path, "p.boris", content, *shown).clips} == shown


@pytest.mark.parametrize(
    ("recordings", "message"),
    [
        (["a2.mp4"], r"p.boris is about C:\\study\\a.mp4, but no video under .* nearest name there is a2.mp4"),
        (["x/a.mp4", "y/a.mp4"], "it could be x/a.mp4 or y/a.mp4"),
        (["aDLC_one_shuffle1_5.h5", "aDLC_two_shuffle1_5.h5"], "it could be aDLC_one"),
    ],
)
def test_a_missing_or_doubtful_recording_is_named_with_its_annotations(tmp_path, recordings, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, "p.boris", project(observation([(1, "peck")])), *recordings)


def test_recordings_that_share_a_name_are_told_apart_by_their_folders(tmp_path):
    content = project(*(observation([(day, "peck")], [f"D:/day{day}/cam.mp4"]) for day in (1, 2)))
    with pytest.raises(InputError, match="both would be"):
        load(tmp_path, "p.boris", content, "m/day1/cam.mp4")
    dataset = load(tmp_path, "p.boris", content, "m/day2/CAM.MP4", media=tmp_path / "m")
    assert [clip.name for clip in dataset.clips] == ["day1/cam.mp4[0.5s:1.5s]", "day2/CAM.MP4[1.5s:2.5s]"]


def test_a_recording_may_be_observed_again_for_other_actions_or_in_a_copy(tmp_path):
    sitting, walking = observation([(1, "sit"), (2.5, "sit")]), observation([(3, "walk"), (64, "walk")])
    assert bouts(load(tmp_path, "p.boris", project(sitting, walking, sitting))) == TWO_BOUTS


def test_a_stray_annotation_file_leaves_class_folders_as_they_are(tmp_path):
    load(tmp_path, "x.eaf", eaf(('TIER_ID="t"', (0, 9, "sit"))), "run/a.mp4", "run/b.mp4", "sit/c.mp4")
    assert len(load_dataset(tmp_path).clips) == 3


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.boris", "{", "p.boris is damaged"),
        ("p.boris", {"observations": {}}, "lacks 'behaviors_conf'"),
        ("p.boris", project(observation([(1, "fly")])), "'fly', which the ethogram lacks"),
        ("p.boris", project(observation([(1, "peck")], **{"time offset": 9})), "Check its time offset"),
        ("p.boris", project(observation([])), "no recording has any event"),
        ("a.txt", "act\t\t\t3.5\tsit\nact\t\t4.5\t9.5\twalk\n", "line 1: this row has no begin"),
        ("a.txt", "act\t\t1\t3\tsit\nact\t\t4\t9\twalk\n", "not clear which columns"),
        ("a.txt", "Begin Time - msec,End Time - msec,sit,act\n1000,2000,,\n3000,4000,,walk\n", "could be on any tier"),
        ("p.json", [task(frames(1, 9, "sit"), {"start": 1, "end": 2, "labels": ["sit"]})], "frames and in seconds"),
        ("p.boris", project(observation([(math.nan, "peck")])), "'peck' has no time"),
        ("p.boris", project(*(observation([(1, "sit"), (end, "sit")]) for end in (3, 4))), "as two scorers would"),
        ("x.eaf", eaf(('TIER_ID="rater1"', (0, 9, "sit")), ('TIER_ID="rater2"', (1, 8, "sit"))), "two scorers"),
        ("a.txt", "act\t\t1.0\t3.0\tsit\nact\t\t2.0\t9.0\twalk\n", "seems to hold several files"),
        ("x.eaf", eaf(('TIER_ID="action"', (0, 9, "a")), ('TIER_ID="action_coder2"', (1, 8, "a"))), "two scorers"),
        ("x.eaf", "<ANNOTATION_DOCUMENT>", "x.eaf is damaged"),
        ("e.csv", TABLES["BORIS 7 aggregated"].replace("64.000", "NA"), "e.csv, line 2"),
        ("e.csv", TABLES["BORIS 7 events"].replace("sit;START", "walk;POINT"), "'sit' stops at 12.5 s but never"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, content)


def test_files_as_the_tools_wrote_them(data, tmp_path):
    touch(tmp_path, "video_test_25fps_360s.mp4", "video_test_25fps_180s.mp4", "video1.mp4")
    touch(tmp_path, "BC_00L_bre_C.mp4", "opossum_snow_short.mp4")

    def read(name):
        return bouts(load_dataset(data / "exports" / name, media=tmp_path))

    assert ("video_test_25fps_360s.mp4[47.805s:73.53s]", "s") in read("BORIS/test.boris")
    assert read("BORIS/test_export_events_tabular.csv")[0] == ("video_test_25fps_360s.mp4[3.3s:7.75s]", "s")
    assert read("ELAN/fto.eaf")[1] == ("BC_00L_bre_C.mp4[1.79s:3.66s]", "a")
    assert read("LabelStudio/test_timeline_labels_1.json") == [
        ("opossum_snow_short.mp4[0s:0.4s]", "Car"),
        ("opossum_snow_short.mp4[0.16s:0.6s]", "croquet_ball"),
    ]
