"""Finding the clips of a large folder, with few looks at each file."""

import os
import posixpath

import pytest

from hardist.datasets.files import locate
from hardist.datasets.folders import suffix, visible_files
from hardist.datasets.inputs import find_clips


@pytest.mark.parametrize("path", ["a.MP4", "a.b/c", "a/.mp4", "..mp4", "a..npy", ".a.csv", "a.", "", "s3://b/a.tar.gz"])
def test_endings_are_those_of_splitext(path):
    assert suffix(path) == posixpath.splitext(path)[1].lower()


def test_hidden_files_and_litter_are_passed_over_at_any_depth(tmp_path):
    shown = ["a.mp4", "a/thumbs.db.mp4", "a/x~$b.mp4", "b.c/d.mp4"]
    for name in [*shown, ".a.mp4", "a/._b.mp4", "a/~$b.xlsx", "a/Thumbs.db", "__MACOSX/a/b.mp4", "a/.git/b.mp4"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert visible_files(tmp_path.as_posix()) == shown


def test_each_file_is_looked_at_once_and_corrections_are_still_found(tmp_path, monkeypatch):
    for number in range(300):
        (tmp_path / f"{number:03}.mp4").write_bytes(b"video")
    looks, stat = [], os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path, **options: looks.append(path) or stat(path, **options))
        found, _ = locate(find_clips([str(tmp_path)], "video"))
    assert len(found) == 300 and len(looks) < 320

    (tmp_path / "007.people.csv").write_text("action,person,other,time\njoin,1,2,\n")
    found, _ = locate(find_clips([str(tmp_path)], "video"))
    assert [position for position, file in found.items() if file.corrections] == [7]
