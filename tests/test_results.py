"""No job replaces or moves a file that is the user's, and none leaves stale results beside its own."""

import json
import os
import shutil
from contextlib import contextmanager
from itertools import count

import pytest

from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.io import storage
from hardist.io.names import file_stem, unique_names
from hardist.store.results import Results
from hardist.timelines.jobs.subtitles import write_subtitles

SEGMENTED = {"segments.csv": "1", "summary.csv": "1", "export/a.eaf": "1", "export/b.eaf": "1", "videos/a.mp4": "1"}


@pytest.fixture
def job(tmp_path):
    """Runs a job that writes the given files, and returns what the user was told."""
    numbers = count(1)

    def run(files, command="segment", finish=True):
        told = []
        results = Results(storage.absolute(tmp_path), next(numbers), told.append)
        for name, content in (files | {"metrics.json": json.dumps({"command": command})}).items():
            results.write(name, content)
        if finish:
            results.finish()
        return " ".join(told)

    return run


def contents(folder, ignored=("previous", ".hardist", "metrics.json", "status")):
    names = [name for name in storage.list_files(str(folder)) if not name.startswith(ignored)]
    return {name: (folder / name).read_text() for name in names}


@contextmanager
def open_in_excel(path, monkeypatch):
    """On Windows any open file is locked. Elsewhere the system's refusal is played."""

    def refusing(action):
        def act(*paths):
            if os.fspath(paths[-1]) == str(path):
                raise PermissionError(13, "Permission denied")
            action(*paths)

        return act

    with open(path), monkeypatch.context() as patch:
        if os.name != "nt":
            patch.setattr(os, "replace", refusing(os.replace))
            patch.setattr(os, "remove", refusing(os.remove))
        yield


def test_edited_and_added_files_stay_while_the_others_are_renewed(job, tmp_path):
    job(SEGMENTED)
    mine = {"export/a.eaf": "corrected", "export/notes.txt": "mine", "videos/talk.mp4": "mine"}
    for name, content in mine.items():
        (tmp_path / name).write_text(content)
    told = job({"segments.csv": "2", "export/a.eaf": "2", "export/c.eaf": "2"})
    assert contents(tmp_path) == mine | {"segments.csv": "2", "export/c.eaf": "2", "new-results/export/a.eaf": "2"}
    assert contents(tmp_path / "previous/2").keys() == SEGMENTED.keys() - {"export/a.eaf"}
    assert "export/a.eaf has been edited" in told and "new-results/export/a.eaf" in told

    (tmp_path / "new-results/export/a.eaf").write_text("corrected too")
    job({"export/a.eaf": "3"})
    assert contents(tmp_path / "new-results") == {"export/a.eaf": "corrected too", "export/a-2.eaf": "3"}
    (tmp_path / "export/a.eaf").unlink()
    job({"export/a.eaf": "4"})
    assert contents(tmp_path / "new-results") == {"export/a.eaf": "corrected too"}


def test_results_that_still_hold_stay(job, tmp_path):
    job(SEGMENTED)
    assert job({"segments.csv": "1", "summary.csv": "1"}) == ""
    job({"summary.csv": "1", "comparison.csv": "1"}, "totals")
    assert contents(tmp_path) == SEGMENTED | {"comparison.csv": "1"}
    job({"segments.csv": "held out"}, "run")  # Its DATA may be that export.
    assert contents(tmp_path).keys() == {"segments.csv", "export/a.eaf", "export/b.eaf"}


@pytest.mark.parametrize("new_label", ["run", "Walk"])
def test_a_moved_video_has_poses_under_one_label(job, tmp_path, new_label):
    job({"poses.csv": "1", "poses/walk/a.npz": "1"}, "poses")
    job({"poses.csv": "2", f"poses/{new_label}/a.npz": "2"}, "poses")
    assert {name.lower(): text for name, text in contents(tmp_path / "poses").items()} == {
        f"{new_label.lower()}/a.npz": "2"
    }


def test_segments_in_another_format_make_the_export_stale(job, tmp_path):
    job(SEGMENTED)
    job({"segments.parquet": "2"})
    assert contents(tmp_path) == {"segments.parquet": "2"}


def test_a_resumed_job_retires_what_the_killed_one_made_stale(job, tmp_path):
    job(SEGMENTED)
    job({"segments.csv": "2"}, finish=False)
    job({"segments.csv": "2"})
    assert contents(tmp_path) == {"segments.csv": "2"}


def test_a_table_that_is_open_in_excel_does_not_cost_the_job_its_ending(job, tmp_path, monkeypatch):
    job({"segments.csv": "1", "summary.csv": "1"})
    with open_in_excel(tmp_path / "summary.csv", monkeypatch):
        assert "summary.csv is open in another program" in job({"segments.csv": "2", "summary.csv": "2"})
        assert contents(tmp_path) == {"segments.csv": "2", "summary.csv": "1", "new-results/summary.csv": "2"}
        assert "summary.csv is out of date" in job({"segments.csv": "3"})
    job({"segments.csv": "3", "summary.csv": "3"})
    assert contents(tmp_path) == {"segments.csv": "3", "summary.csv": "3"}


def test_an_out_without_receipts_keeps_exports_that_changed_after_its_last_job(job, tmp_path):
    job(SEGMENTED | {"status/1.json": "{}"})
    shutil.rmtree(tmp_path / ".hardist")
    later = (tmp_path / "status/1.json").stat().st_mtime + 1
    os.utime(tmp_path / "export/a.eaf", (later, later))
    renewed = dict.fromkeys(SEGMENTED, "2")
    job(renewed)
    assert contents(tmp_path) == renewed | {"export/a.eaf": "1", "new-results/export/a.eaf": "2"}


def test_subtitles_replace_only_hardist_s_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HARDIST_CACHE", str(tmp_path / ".cache"))
    (tmp_path / "a.vtt").write_text("my transcript")
    for action in "wave", "jump":
        timelines = [Timeline(url, url, Clock(9, 1), [action], Segments.of([0], [5])) for url in ("a.mp4", "b.mp4")]
        write_subtitles(timelines, storage.absolute(tmp_path), print)
    last_words = {name: text.split()[-1] for name, text in contents(tmp_path).items()}
    assert last_words == {"a.vtt": "transcript", "a.hardist.vtt": "jump", "b.vtt": "jump"}


def test_names_are_unique_and_allowed_on_every_system():
    assert unique_names(["é", "e\u0301", "É", "é-2"]) == ["é", "e\u0301-3", "É-4", "é-2"]
    assert [file_stem(url) for url in ("https://host/a.mp4?key=1", "CON.v2.mp4", ".a?.avi")] == ["a", "CON_.v2", "_a_"]
    assert len(file_stem("猫" * 84 + ".ts").encode()) <= 220
