"""Small data sets of drawn figures, for the demo and for tests. The same arguments give the same files."""

import csv
from collections.abc import Callable, Iterable
from pathlib import Path

import av
import numpy as np

from hardist.datasets.figure import ACTIONS, Person, perform
from hardist.datasets.painting import Outfit, film

VIDEO_FPS, SKELETON_FPS = 25, 30

_Save = Callable[[Path, np.ndarray, Outfit, np.random.Generator], None]


def draw_videos(
    folder: str | Path,
    *,
    people: int = 6,
    takes: int = 2,
    actions: int = len(ACTIONS),
    frames: int = 40,
    size: tuple[int, int] = (192, 144),
    seed: int = 0,
    untrimmed: bool = False,
) -> Path:
    """Draw MP4 files of (width, height) `size` into `folder`, and return their manifest of path, label and group.

    Each person does each of the first `actions` actions `takes` times, for `frames` frames. Each is a file of its
    own, in a folder for each class. If `untrimmed`, a take is one recording of all the actions in a random order with
    idle time around them, and the manifest has `start_frame`, `end_frame` and `fps` too.
    """

    def save(path: Path, joints: np.ndarray, outfit: Outfit, random: np.random.Generator) -> None:
        _write_video(path, film(joints, outfit, size, random), size)

    return _draw(Path(folder), ".mp4", save, VIDEO_FPS, people, takes, actions, frames, seed, untrimmed)


def draw_skeletons(
    folder: str | Path,
    *,
    people: int = 6,
    takes: int = 2,
    actions: int = len(ACTIONS),
    frames: int = 48,
    dimensions: int = 3,
    seed: int = 0,
    untrimmed: bool = False,
) -> Path:
    """Do as `draw_videos` does, but write .npy files of (frames, 15, `dimensions`) joints, with a tracker's jitter."""

    def save(path: Path, joints: np.ndarray, outfit: Outfit, random: np.random.Generator) -> None:
        tracked = joints + random.uniform([-1, -1, -4], [1, -0.8, -2]) + random.normal(0, 0.01, joints.shape)
        np.save(path, tracked[..., :dimensions].astype(np.float32))

    return _draw(Path(folder), ".npy", save, SKELETON_FPS, people, takes, actions, frames, seed, untrimmed)


def _draw(
    folder: Path,
    suffix: str,
    save: _Save,
    fps: int,
    people: int,
    takes: int,
    actions: int,
    frames: int,
    seed: int,
    untrimmed: bool,
) -> Path:
    labels = list(ACTIONS)[:actions]
    rows: list[tuple[object, ...]] = [("path", "label", "group", "start_frame", "end_frame", "fps")]
    for number in range(people):
        random = np.random.default_rng((seed, number))
        group = f"person{number + 1}"
        person = Person.random(random)
        outfit = Outfit.random(random)
        for take in range(1, takes + 1):
            name = f"{group}_take{take}{suffix}"
            if untrimmed:
                recordings = {name: _script(labels, frames, random)}
            else:
                recordings = {f"{label}/{name}": ([(label, 0, frames)], frames) for label in labels}
            for path, (script, length) in recordings.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                save(folder / path, perform(person, script, length, fps, random), outfit, random)
                rows += [(path, label, group, start, end, fps) for label, start, end in script]
    with (folder / "clips.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(row if untrimmed else row[:3] for row in rows)
    return folder / "clips.csv"


def _script(labels: list[str], frames: int, random: np.random.Generator) -> tuple[list[tuple[str, int, int]], int]:
    """Lay out each (action, start, end) in a random order with pauses around them. Also return the total length."""
    lengths = random.uniform([0.5, 0.8], [1, 1.25], (len(labels) + 1, 2)).ravel()  # pause, action, pause...
    cuts = np.ceil(frames * lengths).astype(int).cumsum().tolist()
    order = random.permutation(labels).tolist()
    return list(zip(order, cuts[0::2], cuts[1::2], strict=False)), cuts[-2]


def _write_video(path: Path, images: Iterable[np.ndarray], size: tuple[int, int]) -> None:
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "crf": "20", "threads": "1"}
        stream = container.add_stream("libx264", VIDEO_FPS, options)
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
