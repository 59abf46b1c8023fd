"""Tracking in hard scenes, with and without the detector: pedestrians, people who have fallen, and a crowd's cost."""

import csv
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.measure import Row, data_folder
from hardist.core.tracks import Tracks
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.video import track_video
from hardist.readers.video import read_own_frames
from hardist.report.encoding import encode
from hardist.vision.boxes import body_boxes, iou

FPS, CROWD_FRAMES = 25, 200
_LE2I_WIDTH = 320


def measure() -> Iterator[Row]:
    cv2.setNumThreads(1)
    default, light = TrackingSettings(), TrackingSettings(detector="none")
    yield from crowds(default)
    for figures in pedestrians, falls:
        for (what, ours), (_, baseline) in zip(figures(default), figures(light), strict=True):
            yield Row(what, f"{ours:.1f}", f"baseline, without the detector: {baseline:.1f}")


def pedestrians(settings: TrackingSettings) -> Iterator[tuple[str, float]]:
    tracks = track_video(str(data_folder() / "mot15/PETS09-S2L1.mp4"), settings)
    truth = np.loadtxt(data_folder() / "mot15/boxes.csv", delimiter=",", skiprows=1)
    frame, person = truth[:, :2].T.astype(int)
    annotated = Tracks(np.zeros((len(truth), 0, 2)), frame, tracks.frames, person, boxes=truth[:, 2:])
    yield "PETS09-S2L1: IDF1", idf1(annotated.take(np.argsort(frame, kind="stable")), tracks)


def idf1(truth: Tracks, found: Tracks) -> float:
    """Compute the F1 of boxes at an IoU of 0.5, in percent, under the best pairing of true and found people."""
    assert truth.person is not None
    agreements = np.zeros((truth.person.max() + 1, len(found.people)))
    for frame in range(truth.frames):
        a, b = truth.between(frame, frame + 1), found.between(frame, frame + 1)
        agreements[np.ix_(a.person, b.person)] += iou(body_boxes(a)[:, None], body_boxes(b)) >= 0.5
    matched = agreements[linear_sum_assignment(agreements, maximize=True)].sum()
    return 200 * matched / (len(truth.frame) + len(found.frame))


def falls(settings: TrackingSettings) -> Iterator[tuple[str, float]]:
    """Score every third fall of Le2i."""
    folder = data_folder() / "le2i"
    with open(folder / "clips.csv") as clips, open(folder / "boxes.csv") as boxes:
        fallen = [row for row in csv.DictReader(clips) if row["label"] == "fall"][::3]
        annotations = list(csv.reader(boxes))
    is_found, has_one_number = [], []
    for fall in fallen:
        tracks = track_video(str(folder / fall["path"]), settings)
        has_one_number.append(len(tracks.people) == 1)
        # The annotations count stored pixels, which in some of these videos are not square.
        assert tracks.picture
        scale = [tracks.picture[0] / _LE2I_WIDTH, 1]
        for frame, *corners in (map(int, row[1:]) for row in annotations if row[0] == fall["path"]):
            if 0 <= frame - int(fall["end_frame"]) < 2 * FPS:
                overlaps = iou(np.reshape(corners, (2, 2)) * scale, body_boxes(tracks.between(frame, frame + 1)))
                is_found.append((overlaps >= 0.3).any())
    yield "Le2i: found in the two seconds after a fall, %", 100 * np.mean(is_found)
    yield "Le2i: videos in which the person keeps one number, %", 100 * np.mean(has_one_number)


def crowds(settings: TrackingSettings) -> Iterator[Row]:
    """Time PETS09's busiest part played at 25 frames a second, and that beside its mirror image."""
    frames = islice(read_own_frames(str(data_folder() / "mot15/PETS09-S2L1.mp4"), 595), CROWD_FRAMES)
    pictures = [frame.rgb(0) for _, frame in frames]
    scenes = pictures[:10], pictures, [np.hstack([picture, picture[:, ::-1]]) for picture in pictures]
    with TemporaryDirectory() as folder:
        for number, scene in enumerate(scenes):
            encode(((n / FPS, picture) for n, picture in enumerate(scene)), path := str(Path(folder, f"{number}.mp4")))
            started = time.process_time()
            tracks = track_video(path, settings)
            cost = (time.process_time() - started) * FPS / tracks.frames
            if number:  # The first loads the networks.
                people = len(tracks.frame) / tracks.frames
                yield Row(f"a crowd of {people:.0f} at {FPS} frames a second", f"{cost:.2f} CPU seconds a second")
