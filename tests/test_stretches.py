"""Stretches of a video that cannot seek: read together, they are what they are alone."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import hardist
from hardist.core.clips import WHOLE, Stretch
from hardist.errors import ClipError
from hardist.readers.decoding import Decoder
from hardist.readers.stretches import read_stretches
from hardist.readers.video import Frame, VideoSettings, read_video
from tests.support import write_csv, write_video


@pytest.mark.parametrize(
    ("name", "codec", "fps"), [("a.avi", "ffv1", 25), ("b.avi", "mpeg4", 11), ("c.ts", "libx264", 40)]
)
def test_stretches_read_together_are_those_read_alone(name, codec, fps, tmp_path):
    pictures = [np.full((16, 16), 4 * number, np.uint8) for number in range(60)]
    path = str(write_video(tmp_path / name, pictures, rate=30, codec=codec, pixels="yuv420p"))
    random, settings = np.random.default_rng(0), VideoSettings(fps=fps)
    stretches = [WHOLE, Stretch(50), Stretch(1.5, None, "seconds"), Stretch(59, 60), Stretch(60, 70)]
    stretches += [Stretch(start, start + length) for start, length in random.integers(1, [70, 30], (12, 2)).tolist()]
    stretches += [Stretch(start, start + length, "seconds") for start, length in random.uniform(0, [2.3, 1], (12, 2))]

    together = [[] for _ in stretches]
    for position, event in read_stretches(path, settings, stretches):
        if isinstance(event, Frame):
            together[position].append(int(event.grey[0, 0]))
        elif event:
            together[position] = "refused"
    for stretch, frames in zip(stretches, together, strict=True):
        try:
            assert frames == [int(frame.grey[0, 0]) for frame in read_video(path, settings, stretch)], stretch
        except ClipError:
            assert frames == "refused", stretch
    assert 0 < together.count("refused") < 12


@pytest.mark.parametrize("keeps", [False, True])
def test_a_job_decodes_such_a_video_once_for_all_its_stretches(keeps, videos, tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("stored") / "version-1.zip") as stored:
        stored.extractall(tmp_path)
    model = next(tmp_path.rglob("mhi.zarr"))
    pictures = [
        frame.grey
        for path in sorted(videos.parent.rglob("*.mp4"))[::6]
        for frame in read_video(str(path), VideoSettings())
    ]
    tables, passes, decode = {}, [], Decoder.pictures
    monkeypatch.setattr(Decoder, "pictures", lambda self, *since: passes.append(self.format) or decode(self, *since))
    for name in "long.avi", "long.mkv":
        write_video(tmp_path / name, pictures)
        rows = [{"path": name, "start_frame": start, "end_frame": start + 30} for start in (60, 0, 20, 500, 40)]
        out = tmp_path / name[-3:] if keeps else None
        tables[name] = hardist.predict(model, write_csv(tmp_path / "clips.csv", rows), out=out, quiet=True)
    # The page in OUT takes one pass for the frames' times, and one for the copy that its excerpts are cut from.
    assert passes.count("avi") == (3 if keeps else 1)
    assert (len(tables["long.avi"]), len(tables["long.avi"].failures)) == (4, 1)
    assert [row[1:] for row in tables["long.avi"].rows] == [row[1:] for row in tables["long.mkv"].rows]
