"""`check`: what it prints, and what it stops."""

import json

import numpy as np
import pytest

import hardist
from tests.input_files import observation, project
from tests.support import write_video


@pytest.fixture
def recordings(tmp_path):
    for seed, name in enumerate("ab"):
        write_video(
            tmp_path / f"{name}.avi", list(np.random.default_rng(seed).integers(0, 255, (100, 24, 32), np.uint8))
        )
    return tmp_path


def test_check_says_how_annotations_and_videos_were_read(recordings, client):
    content = project(*(observation([(1, "peck")], [f"D:/{name}.avi"]) for name in "ab"))
    (recordings / "p.boris").write_text(json.dumps(content))
    result = hardist.check(recordings / "p.boris", client=client, quiet=True)
    assert result.ok
    for line in ("2 bouts in 2 video recordings", "D:/a.avi is a.avi", "Point events", "Pictures: 32x24", "4.0 s"):
        assert line in str(result)


@pytest.mark.parametrize("task", ["classify", "segment"])
def test_one_corrected_second_beside_a_stale_frame_stops_the_job(recordings, client, task):
    rows = [
        f"{name}.avi,{at},{at + 5},{at / 25},{at / 25 + 0.2},{'xy'[at % 10 > 0]}"
        for name in "ab"
        for at in range(0, 100, 5)
    ]
    rows[1] = "a.avi,5,10,0.3,0.4,y"
    manifest = recordings / "segments.csv"
    manifest.write_text("\n".join(["path,start_frame,end_frame,start,end,predicted", *rows]))
    message = "its start is 0.3 s, but its start_frame, 5, is at 0.200 s"
    assert message in hardist.check(manifest, task=task, client=client, quiet=True).errors[0]
    with pytest.raises(hardist.InputError, match=message):
        hardist.run(manifest, out=recordings / "out", task=task, method="mhi", client=client, quiet=True)


def test_check_says_what_pose_files_hold_and_finds_a_missing_person(tmp_path, client):
    for seed in range(4):
        np.save(tmp_path / f"{seed}.npy", np.random.default_rng(seed).normal(size=(12, 2, 20, 3)))
    rows = [f"{number}.npy,{label},{person}" for number in range(4) for label, person in ("a0", "b1")]
    (tmp_path / "clips.csv").write_text("\n".join(["path,label,person", *rows, "0.npy,a,7"]))
    result = hardist.check(tmp_path / "clips.csv", settings={"skeleton.layout": "kinect20"}, client=client, quiet=True)
    assert {"Layout: kinect20, 20 joints.", "Dimensions: 3D."} <= {*result.reading}
    assert [reason.startswith("(person 7)") for _, reason in result.failures] == [True]
