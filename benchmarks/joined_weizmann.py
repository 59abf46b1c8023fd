"""Timelines of Weizmann's colour clips, joined into a recording for each person with idle spells between them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

import hardist
from benchmarks.measure import Row, data_folder
from hardist.readers.video import VideoSettings, read_video
from tests.support import absolute_rows, write_csv

_HEADS = ["frames", "clips"]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (job := folder / "job.toml").write_text(f"[sweep]\ntimeline.head = {_HEADS}")
        result = hardist.run(join(folder), task="segment", job=job, out=folder / "out", quiet=True)
    ours, windows = (result.metrics["methods"][f"head={head}"] for head in _HEADS)
    for key in ("f1_50", "time_error"):
        what = f"`motion` on joined Weizmann clips: {result.metrics['measures'][key]}"
        yield Row(what, f"{ours[key]:.1%}", f"baseline: sliding windows, {windows[key]:.1%}")


def join(folder: Path) -> Path:
    """Write the recordings and return their manifest. A clip is played up to three times, between held frames."""
    clips, random, rows = absolute_rows(data_folder() / "weizmann_colour/clips.csv"), np.random.default_rng(1), []
    for person in sorted({clip["group"] for clip in clips}):
        frames: list[np.ndarray] = []
        for clip in random.permutation([clip for clip in clips if clip["group"] == person]):
            action = [frame.rgb(0) for frame in read_video(clip["path"], VideoSettings())] * random.integers(1, 4)
            frames += action[:1] * random.integers(20, 70)
            span = {"start_frame": len(frames), "end_frame": len(frames) + len(action)}
            rows.append({"path": f"{person}.mp4", "label": clip["label"], **span})
            frames += action + action[-1:] * random.integers(10, 30)
        _write_with_noise(folder / f"{person}.mp4", frames, random)
    return write_csv(folder / "clips.csv", rows)


def _write_with_noise(path: Path, frames: list[np.ndarray], random: np.random.Generator) -> None:
    """A camera's noise keeps a held frame from being exactly still."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "18", "preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            noisy = (frame + random.integers(-2, 3, (*frame.shape[:2], 1))).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, format="rgb24")))
        container.mux(stream.encode())
