"""Timelines of two rats beside gradient-boosted trees on window statistics, which is how SimBA and JABS work.

Both do the same work on one thread: a model for each of the three folds, its timelines, and a model of everything.
The trees are told which three of the five joints are on the body, and they write no report.
"""

import csv
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from scipy.ndimage import uniform_filter1d

from benchmarks.measure import Row, data_folder, timed_command
from hardist.core.segments import Segments
from hardist.evaluation.segment_scores import matches
from hardist.learning.hmm import Chains
from hardist.learning.hmm_search import best_timeline

ACTIONS = ("aggression", "nonsocial", "social")
STRIDE, WINDOWS, SWITCH_COST = 5, (15, 45, 135), 2


class Recording(NamedTuple):
    """The annotated part of a file, with a row for every `STRIDE` frames."""

    features: np.ndarray
    labels: np.ndarray
    truth: Segments
    fold: str


def measure() -> Iterator[Row]:
    manifest = data_folder() / "rats/clips.csv"
    with tempfile.TemporaryDirectory() as out:
        _, seconds = timed_command("run", manifest, "--task=segment", "--set=skeleton.fps=30", "--workers=1", "-o", out)
        f1 = json.loads(Path(out, "metrics.json").read_text())["methods"]["pose"]["f1_50"]
    started = time.process_time()
    peer_f1 = _cross_validate(_read(manifest))
    peer_seconds = time.process_time() - started
    yield Row(
        "Timelines of 29 recordings of two rats: F1@0.5 and CPU time",
        f"{100 * f1:.1f} in {seconds:.0f} s",
        f"LightGBM: {100 * peer_f1:.1f} in {peer_seconds:.0f} s",
        peer_seconds / seconds,
    )


def _read(manifest: Path) -> list[Recording]:
    with manifest.open(newline="") as file:
        rows = list(csv.DictReader(file))
    recordings = []
    for part in (row for row in rows if row["label"] == "annotated"):
        start, end = int(part["start_frame"]), int(part["end_frame"])
        bouts = [
            (int(row["start_frame"]), int(row["end_frame"]), ACTIONS.index(row["label"]))
            for row in rows
            if row["path"] == part["path"] and row["label"] in ACTIONS
        ]
        truth = Segments.of(*zip(*bouts, strict=True)).shifted(-start)
        features = _window_statistics(_frame_features(np.load(manifest.parent / part["path"])))[start:end:STRIDE]
        recordings.append(Recording(features, truth.frame_labels(end - start)[::STRIDE], truth, part["fold"]))
    return recordings


def _frame_features(poses: np.ndarray) -> np.ndarray:
    """Describe each frame of (frames, 2, joints, x y score) poses, in the same way whichever rat comes first."""
    poses, frames = poses.astype(np.float32), np.arange(len(poses))
    points = poses[:, :, :3, 0] + 1j * poses[:, :, :3, 1]
    for rat, joint in np.ndindex(points.shape[1:]):
        found = np.flatnonzero(np.isfinite(points[:, rat, joint]))
        points[:, rat, joint] = np.interp(frames, found, points[found, rat, joint])
    head, back, rump = np.moveaxis(points, 2, 0)
    heading, bearing = np.angle(head - back), np.angle(back[:, ::-1] - back)
    speeds = np.abs(np.gradient(uniform_filter1d(points, STRIDE, axis=0), axis=0))
    of_each = [
        *np.moveaxis(speeds, 2, 0),
        np.abs(head - rump),
        np.abs(head - back[:, ::-1]),
        np.abs(head - rump[:, ::-1]),
        np.cos(heading - bearing),
        np.isnan(poses[..., 0]).mean(axis=2),
    ]
    gaps = np.abs(points[:, 0] - points[:, 1])
    of_both = [
        gaps,
        np.gradient(gaps[:, 1]),
        np.abs(points[:, 0, :, None] - points[:, 1, None]).min(axis=(1, 2)),
        np.cos(heading[:, 0] - heading[:, 1]),
        np.nan_to_num(poses[..., 2]).mean(axis=(1, 2)),
    ]
    return np.column_stack([*(np.sort(values, axis=1) for values in of_each), *of_both])


def _window_statistics(features: np.ndarray) -> np.ndarray:
    """Add each feature's mean and standard deviation in each window, and its mean just before and just after."""
    blocks = [features]
    for window in WINDOWS:
        mean, mean_square = (uniform_filter1d(values, window, axis=0) for values in (features, features**2))
        blocks += [mean, np.sqrt((mean_square - mean**2).clip(min=0))]
    reach = WINDOWS[1] // 2
    blocks += [uniform_filter1d(features, WINDOWS[1], axis=0, origin=origin) for origin in (reach, -reach)]
    return np.hstack(blocks)


def _fit(recordings: list[Recording]) -> LGBMClassifier:
    features = np.concatenate([recording.features[::2] for recording in recordings])
    labels = np.concatenate([recording.labels[::2] for recording in recordings])
    trees = LGBMClassifier(
        n_estimators=120,
        learning_rate=0.08,
        min_child_samples=100,
        colsample_bytree=0.3,
        max_bin=63,
        n_jobs=1,
        verbose=-1,
    )
    return trees.fit(features[labels >= 0], labels[labels >= 0])


def _cross_validate(recordings: list[Recording]) -> float:
    """Give the F1@0.5 of the held-out timelines, which a Viterbi search finds in the trees' log probabilities."""
    hits = segments = 0
    for fold in {recording.fold for recording in recordings}:
        trees = _fit([recording for recording in recordings if recording.fold != fold])
        for recording in (recording for recording in recordings if recording.fold == fold):
            evidence = np.log(trees.predict_proba(recording.features)).astype(np.float32)
            found = best_timeline(evidence, Chains.free(len(ACTIONS)), penalty=SWITCH_COST).stretched(STRIDE)
            hits += len(matches(recording.truth, found, overlap=0.5))
            segments += len(recording.truth) + len(found)
    _fit(recordings)
    return 2 * hits / segments
