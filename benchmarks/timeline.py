"""`hardist segment` on an hour of skeletons and of video, each beside a quarter of it: time and memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import psutil

import hardist
from benchmarks.measure import Row
from hardist.datasets.drawn import SKELETON_FPS, draw_skeletons, draw_videos


def measure(minutes: float = 60) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        poses = draw_skeletons(folder / "poses", people=2, takes=1, untrimmed=True)
        videos = draw_videos(folder / "videos", people=2, takes=1, size=(64, 48), untrimmed=True)
        for manifest, method, repeat in (poses, "pose", _repeat_poses), (videos, "mhi", _repeat_video):
            model = hardist.run(manifest, method=method, task="segment", out=folder / method, workers=1, quiet=True)
            source = min(manifest.parent.glob("person*"))
            (short, small), (long, large) = (
                _segment(model.out, repeat(source, 60 * n)) for n in (minutes / 4, minutes)
            )
            yield Row(
                f"`segment` with `{method}` on {minutes:g} minutes: CPU time and peak memory",
                f"{long:.1f} s, {large:.0f} MB",
                f"baseline: {minutes / 4:g} minutes, {short:.1f} s, {small:.0f} MB",
            )


def _segment(model: str, recording: Path) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of the whole command, start-up included.

    Files as small as these are segmented in the command's own process.
    """
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "hardist", "segment", model, str(recording)]
    peak, before = 0, os.times()
    with psutil.Popen(command, env=one_thread, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"hardist segment failed on {recording}")
    return sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e6


def _repeat_poses(source: Path, seconds: float) -> Path:
    joints, path = np.load(source), source.with_stem("long")
    np.save(path, joints.take(range(round(seconds * SKELETON_FPS)), axis=0, mode="wrap"))
    return path


def _repeat_video(source: Path, seconds: float) -> Path:
    """The same packets over and over, so that nothing is encoded."""
    with av.open(str(source)) as short, av.open(str(path := source.with_stem("long")), "w") as long:
        stream, own = long.add_stream_from_template(short.streams.video[0]), short.streams.video[0]
        for turn in range(max(round(seconds / (own.duration * own.time_base)), 1)):
            with av.open(str(source)) as again:
                for packet in filter(lambda packet: packet.size, again.demux()):
                    packet.pts, packet.dts = (at + turn * own.duration for at in (packet.pts, packet.dts))
                    packet.stream = stream
                    long.mux(packet)
    return path
