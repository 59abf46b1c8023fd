"""Label Studio's exports."""

import csv
import json

import numpy as np
import pytest

from hardist import InputError
from hardist.datasets.loading import load_dataset
from tests.input_files import TWO_BOUTS, bouts, frames, load, task
from tests.support import touch, write_video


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
