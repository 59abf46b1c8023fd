"""BORIS's projects and tables."""

import csv
import gzip
import math

import numpy as np
import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.datasets.inputs import find_annotated_parts, find_clips
from hardist.datasets.loading import load_dataset
from tests.input_files import TABLES, TWO_BOUTS, bouts, load, observation, project, told
from tests.support import touch, write_video, write_workbook


def test_a_boris_workbook_has_a_sheet_for_each_observation(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    rows = {
        name: csv.reader(TABLES["BORIS 7 aggregated"].replace("a.mp4", f"{name}.mp4").splitlines()) for name in "ab"
    }
    found = bouts(load_dataset(write_workbook(tmp_path / "events.xlsx", **rows)))
    assert (found[:2], len(found)) == (TWO_BOUTS, 4)


def test_a_boris_project_with_points_modifiers_and_an_open_state(tmp_path):
    events = [(11, "sit", "", "low"), (12, "sit", "", "high"), (13, "sit", "", "low"), (14, "sit", "", "high")]
    events += [(15, "peck"), (15.4, "peck"), (18, "walk")]
    content = project(observation(events, **{"time offset": 10}), {"type": "LIVE", "file": [], "events": []})
    dataset = load(tmp_path, "p.boris", content)
    assert bouts(dataset) == [
        ("a.mp4[1s:4s]", "sit"),
        ("a.mp4[4.5s:5.2s]", "peck"),
        ("a.mp4[5.2s:5.9s]", "peck"),
        ("a.mp4[8s:]", "walk"),
    ]
    for words in ("Modifiers", "Point events", "10 s in obs 0", "never stopped", "without a recording"):
        assert words in told(dataset)
    (tmp_path / "p.boris.gz").write_bytes(gzip.compress((tmp_path / "p.boris").read_bytes()))
    assert bouts(load_dataset(tmp_path / "p.boris.gz")) == bouts(dataset)


def test_modifiers_can_be_kept(tmp_path):
    events = [(1, "sit", "", "low|None"), (2, "sit", "", "low|None"), (3, "sit", "", "None"), (4, "sit", "", "None")]
    dataset = load(tmp_path, "p.boris", project(observation(events)), modifiers=True)
    assert bouts(dataset) == [("a.mp4[1s:2s]", "sit (low)"), ("a.mp4[3s:4s]", "sit")]
    dataset = load(tmp_path, "e.csv", TABLES["BORIS 7 aggregated"], modifiers=True)
    assert [clip.labels for clip in dataset.clips] == [("sit (low)",), ("walk",)]


def test_presses_at_one_instant_pair_in_any_order(tmp_path):
    rows = ["1,START", "2,START", "2,STOP", "3,STOP", "7,START", "7,STOP"]
    text = "Time,Status,Behavior,Media file path\n" + "".join(f"{row},sit,a.mp4\n" for row in rows)
    names = [clip.name for clip in load(tmp_path, "e.csv", text).clips]
    assert names == ["a.mp4[1s:2s]", "a.mp4[2s:3s]", "a.mp4[6.5s:7.5s]"]


def test_the_video_s_creation_date_is_taken_off(tmp_path):
    own = observation([(1_700_000_001, "sit"), (1_700_000_002.5, "sit")], ["a.mp4"], media_creation_date_as_offset=True)
    own["media_info"]["media_creation_time"] = {"a.mp4": 1_700_000_000}
    assert bouts(load(tmp_path, "p.boris", project(own))) == TWO_BOUTS[:1]


def test_files_that_play_in_turn_get_their_own_clocks(tmp_path):
    events = [(90, "sit"), (105, "sit"), (150, "walk"), (160, "walk")]
    dataset = load(tmp_path, "p.boris", project(observation(events, ["a.mp4", "b.mp4"])), "a.mp4", "b.mp4")
    assert bouts(dataset) == [("a.mp4[90s:100s]", "sit"), ("b.mp4[0s:5s]", "sit"), ("b.mp4[50s:60s]", "walk")]
    assert dataset.related == [[f"{tmp_path}/a.mp4", f"{tmp_path}/b.mp4"]]


def test_an_old_export_of_several_files_is_placed_by_their_real_lengths(tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.avi", [np.zeros((16, 16), np.uint8)] * 50)
    head = "Observation id,Media file,Total length,Behavior,Start (s),Stop (s)\n"
    rows = "o,b.avi,{0},sit,2.5,3\no,a.avi,{0},sit,0.5,1\n"
    dataset = load(tmp_path, "e.csv", head + rows.format(4))
    assert bouts(dataset) == [("a.avi[0.5s:1s]", "sit"), ("b.avi[0.5s:1s]", "sit")]
    with pytest.raises(InputError, match="not clear where each begins"):
        load(tmp_path, "e.csv", head + rows.format(9))
    assert bouts(load(tmp_path, "e.csv", head + "o,a.avi,3.5,sit,0.5,1\n")) == [("a.avi[0.5s:1s]", "sit")]
    with pytest.raises(InputError, match="not clear where each begins"):
        load(tmp_path, "e.csv", head + "o,b.avi,3.5,sit,1.6,1.9\n")


def test_the_second_camera_serves_if_the_first_is_missing(tmp_path):
    own = observation([(21, "sit"), (22, "sit")], file={"1": ["gone.mp4"], "2": ["a.mp4"]})
    own["media_info"]["offset"] = {"1": 0, "2": 20}
    assert bouts(load(tmp_path, "p.boris", project(own))) == [("a.mp4[1s:2s]", "sit")]


def test_idle_recordings_and_parts(tmp_path):
    partly = observation([(12, "sit"), (13, "sit")], **{"observation time interval": [10, 20]})
    dataset = load(tmp_path, "p.boris", project(partly, observation([], ["b.mp4"])), "a.mp4", "b.mp4")
    assert bouts(dataset) == [("a.mp4[12s:13s]", "sit"), ("b.mp4",)]
    assert dataset.annotated_parts == {(f"{tmp_path}/a.mp4", None): [Stretch(10, 20, "seconds")]}
    assert bouts(load_dataset(tmp_path / "p.boris", task="classify")) == [("a.mp4[12s:13s]", "sit")]


def test_boris_s_independent_variables_describe_each_recording(tmp_path):
    content = project(observation([(1, "peck")], independent_variables={"Diet": "lean", "Age": ""}))
    aggregated = TABLES["BORIS 7 aggregated"].replace("FPS,", "FPS,Diet,").replace(",25,", ",25,lean,")
    tabular = TABLES["BORIS 7 events"].replace("\n\n", "\nindependent variables\nvariable;value\nDiet;lean\n\n")
    for name, text in (("p.boris", content), ("a.csv", aggregated), ("t.csv", tabular)):
        assert load(tmp_path, name, text).clips[0].columns == (("diet", "lean"),)


def test_a_boris_event_without_a_time_is_placed_by_its_frame(tmp_path):
    content = observation([])
    content["events"] = [[math.nan, "", "sit", "", "", 50], [2.5, "", "sit", "", "", 125]]
    assert bouts(load(tmp_path, "p.boris", project(content))) == TWO_BOUTS[:1]


def test_a_file_that_plays_outside_the_watched_interval_is_no_background(tmp_path):
    partly = observation([(12, "sit"), (13, "sit")], ["a.mp4", "b.mp4"], **{"observation time interval": [10, 20]})
    assert bouts(load(tmp_path, "p.boris", project(partly), "a.mp4", "b.mp4")) == [("a.mp4[12s:13s]", "sit")]


def test_a_variable_that_says_who_was_filmed_is_the_group(tmp_path):
    shown = {"a.mp4": "m1", "b.mp4": "m2", "c.mp4": "m3", "d.mp4": "m1"}
    scored = (
        observation([(1, "peck")], [name], independent_variables={"Mouse ID": who}) for name, who in shown.items()
    )
    assert {clip.path: clip.group for clip in load(tmp_path, "p.boris", project(*scored), *shown).clips} == shown


def test_a_project_is_an_input_whether_it_is_scored_or_not(tmp_path):
    scored = observation([(1, "peck")], independent_variables={"Diet": "lean"})
    unscored = observation([], ["b.mp4", "c.mp4"], independent_variables={"Diet": "fat"})
    load(tmp_path, "p.boris", project(scored, unscored), "a.mp4", "b.mp4")
    with pytest.raises(InputError, match=r"(?s)about c\.mp4, but no video.*in place of the annotation file"):
        find_clips([f"{tmp_path}/p.boris"], "video")
    touch(tmp_path, "c.mp4")
    assert [(clip.name, *dict(clip.columns).values()) for clip in find_clips([f"{tmp_path}/p.boris"], "video")] == [
        ("a.mp4", "lean", ""),
        ("b.mp4", "fat", f"{tmp_path}/b.mp4"),
        ("c.mp4", "fat", f"{tmp_path}/b.mp4"),
    ]
    assert find_annotated_parts([f"{tmp_path}/p.boris"], "video") == {(f"{tmp_path}/a.mp4", None): [Stretch()]}
