"""The files of BORIS, ELAN and Label Studio, in and out."""

import csv
import gzip
import json
import math
import re

import numpy as np
import pytest

from hardist import InputError
from hardist.core.clips import Stretch
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.loading import load_dataset
from hardist.io import storage
from hardist.io.annotations import TOOLS, elan, export, label_studio, label_studio_tasks
from hardist.io.annotations.observation import Recording
from tests.support import write_video
from tests.test_manifests import touch, write_workbook

TWO_BOUTS = [("a.mp4[1s:2.5s]", "sit"), ("a.mp4[3s:64s]", "walk")]


def write_export(timelines, tool, folder, **options):
    folder.mkdir(exist_ok=True)
    files = {folder / name: content for name, content in export(timelines, tool, folder, **options).items()}
    for path, content in files.items():
        path.write_bytes(content)
    return list(map(str, files))


def bouts(dataset):
    return [(clip.name, *clip.labels) for clip in dataset.clips]


def load(folder, name, content, *recordings, **options):
    touch(folder, *(recordings or ["a.mp4"]))
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return load_dataset(folder / name, **options)


def told(dataset):
    return "\n".join(dataset.reading + dataset.notes)


def observation(events, files=("C:\\study\\a.mp4",), **more):
    rows = [
        [time, "", code, "", ""] if not rest else [time, rest[0], code, "".join(rest[1:]), ""]
        for time, code, *rest in events
    ]
    info = {"length": dict.fromkeys(files, 100), "fps": dict.fromkeys(files, 50), "offset": {}}
    return {"type": "MEDIA", "file": {"1": list(files), "2": []}, "events": rows, "media_info": info} | more


def project(*observations):
    kinds = {"sit": "State event", "walk": "State event with coding map", "peck": "Point event"}
    ethogram = {str(i): {"code": code, "type": kind} for i, (code, kind) in enumerate(kinds.items())}
    return {"behaviors_conf": ethogram, "observations": {f"obs {i}": own for i, own in enumerate(observations)}}


def eaf(*tiers, media='MEDIA_URL="file:///C:/study/a.mp4"'):
    """A tier is its attributes, and then (start, end, value) in milliseconds."""
    slots, body = [], ""
    for attributes, *annotations in tiers:
        body += f"<TIER {attributes}>"
        for start, end, value in annotations:
            slots += [start, end]
            references = f'TIME_SLOT_REF1="t{len(slots) - 2}" TIME_SLOT_REF2="t{len(slots) - 1}"'
            body += f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{len(slots)}" {references}>'
            body += f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
        body += "</TIER>"
    order = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{i}" TIME_VALUE="{time}"/>' for i, time in enumerate(slots))
    header = f"<HEADER><MEDIA_DESCRIPTOR {media}/></HEADER>"
    return f"<ANNOTATION_DOCUMENT>{header}<TIME_ORDER>{order}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"


def task(*values, video="/data/upload/1/3fa2b1c9-a.mp4", **data):
    return {"data": {"video": video} | data, "annotations": [{"result": [{"value": value} for value in values]}]}


def frames(start, end, label):
    return {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}


TABLES = {
    "BORIS 7 aggregated": (
        "Observation id,Media file,Total length,FPS,Subject,Behavior,Modifiers,Behavior type,Start (s),Stop (s)\n"
        "o,C:/x/a.mp4,100,25,No focal subject,walk,,STATE,3.000,64.000\n"
        "o,C:/x/a.mp4,100,25,,sit,low,STATE,1.000,2.500\n"
    ),
    "BORIS 7 aggregated, bare": (
        "o\t2026-01-01 10:00:00\ta.mp4\t100.0\t25.0\tNo focal subject\tsit\t\t\tSTATE\t1.000\t2.500\t1.500\t\t\n"
        "o\t2026-01-01 10:00:00\ta.mp4\t100.0\t25.0\tNo focal subject\twalk\t\t\tSTATE\t3.000\t64.000\t61.000\t\t\n"
    ),
    "BORIS 7 events": (
        "Observation id;o\nMedia file(s)\nPlayer #1;a.mp4\nTime offset (s);10,0\n\n"
        "Time;Media file path;Total length;FPS;Subject;Behavior;Status\n"
        "11,000;a.mp4;100;25;;sit;START\n12,500;a.mp4;100;25;;sit;STOP\n"
        "13,000;a.mp4;100;25;;walk;START\n74,000;a.mp4;100;25;;walk;STOP\n"
    ),
    "BORIS 8 events": (
        "Observation id,Observation type,Source,Time offset (s),Media duration (s),FPS,Subject,Behavior,"
        "Behavior type,Time,Media file name\n"
        + "".join(
            f"o,Media file(s),player #1:/x/a.mp4|player #2:/x/b.mp4,-1,100.000|90.000,25|25,,{event},Not found\n"
            for event in ("sit,START,0", "sit,STOP,1.5", "walk,START,2", "walk,STOP,63")
        )
    ),
    "BORIS 8, variables with the names of columns": (
        "Observation id,Source,FPS (frame/s),source,time,Subject,Subject,Behavior,Start (s),Stop (s)\n"
        "o,player #1:a.mp4,25,zoo,noon,x,,sit,1,2.5\no,player #1:a.mp4,25,zoo,noon,x,,walk,3,64\n"
    ),
    "ELAN, every format": (
        "act\t\t00:00:01.000\t1.0\t1000\t00:00:02.500\t2.5\t2500\t00:00:01.500\t1.5\t1500\tsit\n"
        "act\t\t00:00:03.000\t3.0\t3000\t00:01:04.000\t64.0\t64000\t00:01:01.000\t61.0\t61000\twalk\n"
    ),
    "ELAN, milliseconds": "act\t\t1000\t2500\tsit\nact\t\t3000\t64000\twalk\n",
    "ELAN, a tier for each action": "sit\t\t1.0\t2.5\t1.5\t\nwalk\t\t3.0\t64.0\t61.0\t\n",
    "ELAN, a column for each tier": (
        '"#file:///D:/x/a.mp4 -- offset: 1000, duration: 00:05:00.000 / 300.000 / 300000, ms per sample: 40.0"\n'
        '"Begin Time - ss.msec","End Time - ss.msec","Duration - ss.msec","sit","moving"\n'
        "0.0,1.5,1.5,x,\n2.0,63.0,61.0,,walk\n"
    ),
    "ELAN, tabs and a header": "Begin Time - msec\tEnd Time - msec\tact\n1000\t2500\tsit\n3000\t64000\twalk\n",
    "ELAN, decimal commas": "act\t\t1,0\t2,5\t1,5\tsit\nact\t\t3,0\t64,0\t61,0\twalk\n",
    "ELAN, as CSV": '# Exported today\n"act","",1.0,2.5,1.5,"sit"\n"act","",3.0,64.0,61.0,"walk"\n',
    "ELAN, exponents": "act\t\t1.0E0\t2.5E+00\tsit\nact\t\t3.0E0\t6.4E+01\twalk\n",
    "ELAN, in French": (
        "Temps de départ - ss.msec\ttemps de fin - ss.msec\tDurée - ss.msec\tposture\tmarche\n"
        "1.0\t2.5\t1.5\tsit\t\n3.0\t64.0\t61.0\t\twalk\n"
    ),
    "ELAN, sliced": (
        "Begin Time - msec,End Time - msec,act\n1000,2500,sit [a1]\n3000,9000,walk  [a2]\n9000,64000,walk  [a2]\n"
    ),
    "ELAN, many files": "act\t00:00:01.000\t00:00:02.500\tsit\ta.eaf\nact\t00:00:03.000\t00:01:04.000\twalk\ta.eaf\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_each_tool_s_table_gives_the_same_bouts(tmp_path, name):
    dataset = load(tmp_path, "a.txt", TABLES[name])
    assert (dataset.task, bouts(dataset)) == ("segment", TWO_BOUTS)
    assert bouts(load_dataset(tmp_path)) == TWO_BOUTS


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


def test_boris_s_independent_variables_describe_each_recording(tmp_path):
    content = project(observation([(1, "peck")], independent_variables={"Diet": "lean", "Age": ""}))
    aggregated = TABLES["BORIS 7 aggregated"].replace("FPS,", "FPS,Diet,").replace(",25,", ",25,lean,")
    tabular = TABLES["BORIS 7 events"].replace("\n\n", "\nindependent variables\nvariable;value\nDiet;lean\n\n")
    for name, text in (("p.boris", content), ("a.csv", aggregated), ("t.csv", tabular)):
        assert load(tmp_path, name, text).clips[0].columns == (("diet", "lean"),)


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


def test_elan_tiers_and_the_media_s_origin(tmp_path):
    tiers = [
        ('TIER_ID="posture"', (0, 1500, "sit"), (1500, 1800, "")),
        ('TIER_ID="walk"', (2000, 63000, "")),
        ('TIER_ID="Comments"', (0, 500, "camera shakes")),
    ]
    dataset = load(tmp_path, "x.eaf", eaf(*tiers, media='MEDIA_URL="file:///x/a.mp4" TIME_ORIGIN="1000"'))
    assert bouts(dataset) == TWO_BOUTS
    assert "free text, which are passed over: Comments" in told(dataset)


def test_elan_tiers_that_share_values_name_their_actions(tmp_path):
    tiers = [('TIER_ID="arms"', (1000, 3000, "moving")), ('TIER_ID="head"', (4000, 5000, "moving"))]
    assert [clip.labels for clip in load(tmp_path, "x.eaf", eaf(*tiers)).clips] == [("arms moving",), ("head moving",)]


@pytest.mark.parametrize(
    "text",
    [
        '\n"#file:/x/a.mp4 -- offset: 0"\ndo\t\t1.0\t2.5\tsit\n\n"#file:/x/b.mp4 -- offset: 0"\ndo\t\t2.0\t3.0\trun\n',
        '\n"#a.eaf"\n"#C:/x/a.eaf"\nact\t\t1.0\t2.5\tsit\n\n"#b.eaf"\n"#C:/x/b.eaf"\nact\t\t2.0\t3.0\trun\n',
        "Anfangszeit - ss.msec\tEndzeit - ss.msec\tact\tDatei\n1.0\t2.5\tsit\ta.eaf\n2.0\t3.0\trun\tb.eaf\n",
        'Begin Time - msec,End Time - msec,act\n\n"#a.eaf"\n1000,2500,sit\n\n"#b.eaf"\n2000,3000,run\n',
    ],
)
def test_elan_s_text_export_of_several_files_keeps_them_apart(tmp_path, text):
    dataset = load(tmp_path, "all.txt", text, "a.mp4", "b.mp4")
    assert bouts(dataset) == [("a.mp4[1s:2.5s]", "sit"), ("b.mp4[2s:3s]", "run")]


def test_a_boris_event_without_a_time_is_placed_by_its_frame(tmp_path):
    content = observation([])
    content["events"] = [[math.nan, "", "sit", "", "", 50], [2.5, "", "sit", "", "", 125]]
    assert bouts(load(tmp_path, "p.boris", project(content))) == TWO_BOUTS[:1]


def test_a_recording_may_be_observed_again_for_other_actions_or_in_a_copy(tmp_path):
    sitting, walking = observation([(1, "sit"), (2.5, "sit")]), observation([(3, "walk"), (64, "walk")])
    assert bouts(load(tmp_path, "p.boris", project(sitting, walking, sitting))) == TWO_BOUTS


def test_elan_spreads_slots_without_a_time(tmp_path):
    text = eaf(('TIER_ID="phase"', (1000, 0, "up"), (0, 3000, "down")))
    text = text.replace('"t1" TIME_VALUE="0"', '"t1"').replace('REF1="t2"', 'REF1="t1"')
    assert bouts(load(tmp_path, "x.eaf", text)) == [("a.mp4[1s:2s]", "up"), ("a.mp4[2s:3s]", "down")]


def test_a_stray_annotation_file_leaves_class_folders_as_they_are(tmp_path):
    load(tmp_path, "x.eaf", eaf(('TIER_ID="t"', (0, 9, "sit"))), "run/a.mp4", "run/b.mp4", "sit/c.mp4")
    assert len(load_dataset(tmp_path).clips) == 3


def test_label_studio_counts_from_one_at_its_own_rate(tmp_path):
    tasks = [task(frames(25, 60, "sit")), {"data": {"video": "/data/upload/1/0a1b2c3d-new.mp4"}, "annotations": []}]
    (tmp_path / "config.xml").write_text('<View><Video name="video" value="$video"/></View>')
    assert bouts(load(tmp_path, "p.json", tasks)) == TWO_BOUTS[:1]


def test_label_studio_s_rate_is_found_or_asked_for(tmp_path):
    write_video(tmp_path / "a.avi", list(np.zeros((120, 16, 16), np.uint8)), rate=30)

    def read(*values):
        return bouts(load(tmp_path, "p.json", [task(*values)], "other.txt"))

    with pytest.raises(InputError, match=r"frameRate.*It could be 24 or 25 or 30\. Save"):
        read(frames(1, 96, "sit"))
    assert read(frames(31, 120, "sit")) == [("a.avi[1s:4s]", "sit")]
    # A box shows the rate. The timeline result that the tool copies from it is no bout.
    box = {"sequence": [{"frame": 15, "time": 1.5, "enabled": True}]}
    assert read(frames(11, 20, "fall"), box, box | {"timelinelabels": ["fall"]}) == [("a.avi[1s:2s]", "fall")]


@pytest.mark.parametrize(("exported", "expected"), [({"frames_are_the_files_own": False}, "walk"), ({}, "sit")])
def test_a_correction_wins_over_hardist_s_export_but_not_over_a_person_s_ground_truth(tmp_path, exported, expected):
    content = task(frames(1, 9, "sit"), fps=10, **exported)
    content["annotations"][0] |= {"ground_truth": True, "updated_at": "2026-01-01"}
    content["annotations"].append({"result": [{"value": frames(1, 9, "walk")}], "updated_at": "2026-01-02"})
    assert load(tmp_path, "p.json", [content]).clips[0].labels == (expected,)


def test_label_studio_s_other_regions(tmp_path):
    keys = [{"frame": 31, "enabled": True}, {"frame": 640, "enabled": False}]
    box = {"sequence": keys, "framesCount": 1000, "duration": 100, "labels": ["walk"]}
    assert bouts(load(tmp_path, "p.json", [task({"start": 1, "end": 2.5, "labels": ["sit"]}, box)])) == TWO_BOUTS
    chosen = load(
        tmp_path, "p.json", [task({"choices": ["sit"]}, video="/data/upload/1/3fa2b1c9-b_1.mp4")], "b (1).mp4"
    )
    assert (chosen.task, bouts(chosen)) == ("classify", [("b (1).mp4", "sit")])


def test_a_choice_about_a_region_leaves_the_region_as_it_is(tmp_path):
    content = task({"start": 1, "end": 2.5, "labels": ["sit"]}, {"start": 1, "end": 2.5, "choices": ["sure"]})
    for result, control in zip(content["annotations"][0]["result"], ["action", "doubt"], strict=True):
        result["from_name"] = control
    assert bouts(load(tmp_path, "p.json", [content])) == TWO_BOUTS[:1]


def test_label_studio_s_csv_takes_the_latest_annotation(tmp_path):
    touch(tmp_path, "a.mp4")
    with open(tmp_path / "p.csv", "w", newline="") as file:
        rows = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        rows.writerow(["annotation_id", "annotator", "id", "updated_at", "video", "videoLabels", "fps"])
        for number, (day, label) in enumerate([("2026-02-01", "sit"), ("2026-01-01", "walk")], 1):
            regions = [frames(1 + 2 * i, 1 + 2 * i, label) for i in range(3000)]
            rows.writerow([number, 1, 7, day, "/data/local-files/?d=x/a.mp4", json.dumps(regions), 10])
    found = bouts(load_dataset(tmp_path / "p.csv"))
    assert (len(found), found[1]) == (3000, ("a.mp4[0.2s:0.3s]", "sit"))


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
        ("x.eaf", "<ANNOTATION_DOCUMENT>", "x.eaf is damaged"),
        ("e.csv", TABLES["BORIS 7 aggregated"].replace("64.000", "NA"), "e.csv, line 2"),
        ("e.csv", TABLES["BORIS 7 events"].replace("sit;START", "walk;POINT"), "'sit' stops at 12.5 s but never"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, content)


CLOCKS = {
    "NTSC": np.arange(200_001) * 1001 / 30000,
    "rounded to milliseconds": (np.arange(200_001) * 1001 / 60000).round(3),
    "late and uneven": 2.1 + np.cumsum(np.random.default_rng(0).choice([1 / 60, 1 / 30, 0.5], 200_001)),
}


def timelines(folder, times):
    classes = ["<sit> & =eat", "1", "走る"]
    found = Segments.of([0, 7, 7, 8, 199_001], [7, 8, 30, 20, 200_000], [0, 0, 1, 2, 2])
    touch(folder, "x/a 1%20#.mp4", "y/a 1%20#.mp4", "b.mp4")
    return [
        Timeline("a", f"{folder}/x/a 1%20#.mp4", Clock.of_times(times), classes, found),
        Timeline("a", f"{folder}/y/a 1%20#.mp4", Clock.of_times(times), classes, Segments.of()),
        Timeline("b", f"{folder}/b.mp4", Clock.of_times(times), classes, found[:1], "0"),
        Timeline("b", f"{folder}/b.mp4", Clock.of_times(times), classes, found[2:3], "3"),
    ]


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_comes_back_to_the_frame(tmp_path, tool, clock):
    written = timelines(tmp_path, CLOCKS[clock])
    write_export(written, tool, tmp_path / "export")
    expected = {
        (own.url, own.person, segment.start, segment.end, own.classes[segment.label])
        for own in written
        for segment in own.segments
    }
    for media in (None, tmp_path):
        clips = load_dataset(tmp_path / "export", media=media).clips
        found = {(clip.url, clip.person, *clip.stretch.frames(CLOCKS[clock]), *clip.labels) for clip in clips}
        assert found == {*expected, (written[1].url, None, 0, 200_000)}


@pytest.mark.parametrize("tool", TOOLS)
def test_suggested_stretches_come_back_as_the_only_annotated_parts(tmp_path, tool):
    first = timelines(tmp_path, CLOCKS["NTSC"])[0]
    write_export([first], tool, tmp_path / "export", partly=True)
    parts = load_dataset(tmp_path / "export").annotated_parts[first.url, None]
    assert [part.frames(first.clock.times) for part in parts] == [(0, 7), (7, 30), (199_001, 200_000)]


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_of_poses_plays_their_video_and_comes_back_as_the_poses(tmp_path, tool):
    poses, video = f"{tmp_path}/aDLC_resnet50_xMay1shuffle1_5.csv", f"{tmp_path}/a.mp4"
    touch(tmp_path, poses, video)
    timeline = Timeline("a", poses, Clock(100, 20), ["sit"], Segments.of([20], [50], [0]))
    files = export([timeline], tool, f"{tmp_path}/moved/from/here", videos={poses: video})
    assert any(b"a.mp4" in content for content in files.values())
    for name, content in files.items():
        storage.write_bytes(f"{tmp_path}/export/{name}", content)
    dataset = load_dataset(tmp_path / "export")
    assert [(clip.url, clip.video, clip.stretch) for clip in dataset.clips] == [
        (poses, video, Stretch(1, 2.5, "seconds"))
    ]
    assert dataset.model_labelled == {poses}


@pytest.mark.parametrize(
    ("place", "folder", "links"),
    [
        ("C:/v/a.mp4", "c:/out", ["file:///C:/v/a.mp4", "../v/a.mp4"]),
        ("D:/v/a.mp4", "C:/out", ["file:///D:/v/a.mp4"]),
        ("//nas/v/a.mp4", "C:/out", ["file://nas/v/a.mp4"]),
    ],
)
def test_links_to_windows_paths_read_back(place, folder, links):
    timeline = Timeline("a", place, Clock(100, 20), ["sit"], Segments.of([20], [50], [0]))
    document = elan.write([Recording("a", [timeline], False)], folder)["a.eaf"]
    assert re.findall(r'MEDIA_URL="(.*?)"', document.decode()) == links
    tasks = label_studio_tasks.write([Recording("a", [timeline], False)], folder)["tasks.json"]
    for annotations in (elan.read(document, "a.eaf"), label_studio.read_json(tasks, "/nowhere/tasks.json")):
        (file,) = annotations.observations[0].views[0].files
        assert place in (file.name, *file.aliases)


def test_pympi_reads_the_elan_export(tmp_path):
    pympi = pytest.importorskip("pympi")
    (path, *_) = write_export(timelines(tmp_path, np.arange(200_001) / 25), "elan", tmp_path / "export")
    document = pympi.Elan.Eaf(path, suppress_version_warning=True)
    assert {tier: sorted(document.get_annotation_data_for_tier(tier)) for tier in document.get_tier_names()} == {
        "action": [(0, 280, "<sit> & =eat"), (280, 320, "<sit> & =eat"), (320, 800, "走る"), (7960040, 8e6, "走る")],
        "action 2": [(280, 1200, "1")],
    }
    assert document.get_linked_files()[0]["RELATIVE_MEDIA_URL"] == "../x/a 1%20#.mp4"
    assert len(document.get_cv_entries("actions")) == 3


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


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_reads_back_from_a_bucket(tmp_path, tool):
    bucket = f"memory://{tmp_path.name}"
    touch(tmp_path, "b.mp4")
    storage.write_bytes(f"{bucket}/videos/a.mp4", b"pictures")
    urls = [f"{bucket}/videos/a.mp4", f"{tmp_path}/b.mp4"]
    written = [Timeline(url, url, Clock(100, 20), ["sit"], Segments.of([20], [50], [0])) for url in urls]
    for name, content in export(written, tool, f"{bucket}/out/export").items():
        storage.write_bytes(f"{bucket}/out/export/{name}", content)
    assert [clip.url for clip in load_dataset(f"{bucket}/out/export").clips] == urls
