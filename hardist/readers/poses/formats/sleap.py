"""Read SLEAP's projects and predictions (`.slp`) and its analysis files (`.h5`). Its CSV is a wide table."""

import json
from typing import Any

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.readers.poses.formats import hdf5
from hardist.readers.poses.formats.files import PoseFile, check_size
from hardist.readers.poses.missing import as_confidence

_PREDICTED = 1
"""The type of an instance that a model found. The other type is placed by hand."""


def load_analysis(file: PoseFile) -> Tracks | None:
    """Read an analysis file, or give None for another HDF5 file."""
    with hdf5.opened(file) as root:
        if hdf5.member(root, "tracks") is None or hdf5.member(root, "node_names") is None:
            return None
        transposed = root.attrs.get("transpose", True)
        usual = ["track", "xy", "node", "frame"] if transposed else ["frame", "node", "xy", "track"]
        axes = json.loads(root["tracks"].attrs["dims"]) if "dims" in root["tracks"].attrs else usual
        points = hdf5.array(root, "tracks").transpose([axes.index(axis) for axis in ("frame", "track", "node", "xy")])
        frame, track = np.nonzero(np.isfinite(points[..., 0]).any(axis=2))
        confidence = None
        if hdf5.member(root, "point_scores") is not None:
            axes.remove("xy")
            order = [axes.index(axis) for axis in ("frame", "track", "node")]
            confidence = as_confidence(hdf5.array(root, "point_scores").transpose(order)[frame, track])
        people = tuple(map(hdf5.text, hdf5.array(root, "track_names")))
        names = tuple(map(hdf5.text, hdf5.array(root, "node_names")))
        if points.shape[2:] != (len(names), 2):
            raise ValueError(f"its tracks have the shape {points.shape} and it names {len(names)} nodes")
        person = track if len(people) == points.shape[1] else None
        return Tracks(points[frame, track], frame, len(points), person, people, confidence, names, up="-y")


def load_project(file: PoseFile) -> Tracks | None:
    """Read the labels or predictions of one video, or give None for another HDF5 file."""
    with hdf5.opened(file) as root:
        if hdf5.member(root, "instances") is None or (metadata := hdf5.member(root, "metadata")) is None:
            return None
        frames, instances = _records(root, "frames"), _records(root, "instances")
        if not len(instances["frame_id"]):
            raise ClipError("It holds no poses.")
        by_id = np.argsort(frames["frame_id"])
        where = by_id[np.searchsorted(frames["frame_id"], instances["frame_id"], sorter=by_id)]
        videos = np.unique(frames["video"][where])
        if len(videos) > 1:
            raise ClipError(f"It holds the poses of {len(videos)} videos. Export an analysis file for each in SLEAP.")
        skeletons = np.unique(instances["skeleton"])
        if len(skeletons) > 1:
            raise ClipError("Its instances have different skeletons. Export a file for each in SLEAP.")
        names = _node_names(json.loads(metadata.attrs["json"]), int(skeletons[0]))
        frame, track = frames["frame_idx"][where].astype(np.int64), instances["track"].astype(np.int64)
        predicted = instances["instance_type"] == _PREDICTED

        check_size(3 * len(frame) * len(names))
        points = np.ones((len(frame), len(names), 3), dtype=np.float32)
        for table, chosen in (("points", ~predicted), ("pred_points", predicted)):
            if chosen.any():
                points[chosen] = _points(_records(root, table), instances["point_id_start"][chosen], len(names))
        if metadata.attrs["format_id"] < 1.1:  # Until then a pixel's centre was at a half.
            points[..., :2] -= 0.5

        # A correction by hand replaces the prediction that it was made from, and comes before any other of its track.
        rows = np.lexsort([predicted, frame])
        rows = rows[~np.isin(instances["instance_id"][rows], instances["from_predicted"])]
        people = tuple(str(json.loads(entry)[1]) for entry in hdf5.array(root, "tracks_json"))
        if track.max() >= len(people):
            raise ValueError("an instance is on a track that it does not list")
        video = json.loads(hdf5.array(root, "videos_json")[int(videos[0])]).get("backend", {})
        length = max(int(frame.max()) + 1, int((video.get("shape") or [0])[0]))
        joints = points[rows, :, :2]
        confidence = as_confidence(points[rows, :, 2])
        fps = float(video.get("fps") or 0) or None
        return Tracks(joints, frame[rows], length, track[rows], people, confidence, names, fps, up="-y")


def _records(root: Any, name: str) -> dict[str, np.ndarray]:
    """Read a table's columns. SLEAP's tools for the browser write a plain matrix, and name its columns beside it."""
    table = hdf5.array(root, name)
    if table.dtype.names:
        return {column: table[column] for column in table.dtype.names}
    return dict(zip(json.loads(root[name].attrs["field_names"]), table.T, strict=True))


def _points(table: dict[str, np.ndarray], starts: np.ndarray, count: int) -> np.ndarray:
    """Gather (instances, count, 3) x, y and score, with NaN for a point that is not visible."""
    rows = starts.astype(np.int64)[:, None] + np.arange(count)
    score = table["score"][rows] if "score" in table else np.ones(rows.shape)
    points = np.stack([table["x"][rows], table["y"][rows], score], axis=-1)
    return np.where(table["visible"][rows, None], points, np.nan)


def _node_names(metadata: dict[str, Any], number: int) -> tuple[str, ...]:
    skeleton = metadata["skeletons"][number]
    return tuple(str(metadata["nodes"][node["id"]]["name"]) for node in skeleton.get("nx_graph", skeleton)["nodes"])
