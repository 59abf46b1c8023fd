"""From a video file to poses on every frame, with default settings, against MediaPipe's own pipeline.

MediaPipe needs NumPy 1, so it runs in an environment of its own, whose interpreter `MEDIAPIPE_PYTHON` names:

    python -m venv /tmp/peer && /tmp/peer/bin/pip install mediapipe==0.10.21

The two take turns, clip by clip. Each is timed with its networks loaded, in processor seconds of all its threads.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row, data_folder
from hardist.core.tracks import Tracks
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.video import track_video
from hardist.readers.poses.missing import confident

SETS = {"Weizmann in colour": ("weizmann_colour/*/*.mp4", 4), "JHMDB": ("jhmdb/videos/*/*.mp4", 15)}
"""A pattern for each set's files, and the step at which they are taken."""

PEER = """
import json, sys, time
import cv2, mediapipe, numpy

cv2.setNumThreads(1)
with mediapipe.solutions.pose.Pose(model_complexity=1) as pipeline:
    for line in sys.stdin:
        pipeline.process(numpy.zeros((64, 64, 3), numpy.uint8))  # It forgets the last clip, and stays loaded.
        started, found = time.process_time(), []
        video = cv2.VideoCapture(line.strip(), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while (picture := video.read()[1]) is not None:
            found.append(pipeline.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)).pose_landmarks)
        seconds = time.process_time() - started
        poses = [pose and [[joint.x, joint.y, joint.visibility] for joint in pose.landmark] for pose in found]
        print(json.dumps([seconds, poses]), flush=True)
"""


def measure() -> Iterator[Row]:
    if "MEDIAPIPE_PYTHON" not in os.environ:
        yield Row("poses", "not measured: MEDIAPIPE_PYTHON is not set")
        return
    cv2.setNumThreads(1)
    for name, (pattern, step) in SETS.items():
        yield from compare(name, sorted(data_folder().glob(pattern))[::step])


def compare(name: str, paths: Sequence[Path]) -> Iterator[Row]:
    settings = TrackingSettings()
    track_video(str(data_folder() / "weizmann_colour/bend/daria_bend.mp4"), settings)  # It loads all the networks.
    timings = []  # For each clip: people, frames, hardist's seconds and MediaPipe's.
    ours_found = theirs_found = 0
    close = []
    command = [os.environ["MEDIAPIPE_PYTHON"], "-I", "-c", PEER]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL, text=True) as peer:
        assert peer.stdin and peer.stdout
        for path in paths:
            print(path, file=peer.stdin, flush=True)
            taken, poses = json.loads(peer.stdout.readline())
            started = time.process_time()
            tracks = track_video(str(path), settings)
            timings.append((len(tracks.people), tracks.frames, time.process_time() - started, taken))
            tracks = confident(tracks, 0)
            ours_found += len(np.unique(tracks.frame))
            theirs_found += sum(map(bool, poses))
            close += [agreement(tracks, frame, np.array(pose)) for frame, pose in enumerate(poses) if pose]

    lone = [timing for timing in timings if timing[0] == 1]
    for what, chosen in ("a lone person", lone), ("everyone", timings):
        _, frames, *seconds = np.sum(chosen, axis=0)
        ours, theirs = (f"{frames / taken:.0f} frames a CPU second" for taken in seconds)
        yield Row(f"poses of {what}: {len(chosen)} clips of {name}", ours, theirs, seconds[1] / seconds[0])
    within = f"{np.concatenate(close).mean():.1%}"
    yield Row(f"{name}: MediaPipe's visible joints that hardist puts within a tenth of the body's height", within)
    found = f"{ours_found / frames:.1%}", f"{theirs_found / frames:.1%}"
    yield Row(f"{name}: frames in which joints are found", *found, ours_found / theirs_found)


def agreement(tracks: Tracks, frame: int, pose: np.ndarray) -> np.ndarray:
    """Tell for each visible joint of MediaPipe's (33, 3) pose whether the nearest person of `tracks` has it close by.

    The body's height is the longer side of the box around the 33 joints. If hardist finds nobody, all are misses.
    """
    points, visible = pose[:, :2] * tracks.picture, pose[:, 2] > 0.5
    distances = np.linalg.norm(tracks.between(frame, frame + 1).joints[:, visible, :2] - points[visible], axis=-1)
    if not distances.size:
        return np.zeros(visible.sum(), bool)
    return distances[distances.mean(axis=1).argmin()] <= np.ptp(points, axis=0).max() / 10
