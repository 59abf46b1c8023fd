"""Harris3D and HOG3D beside a plain SciPy detector as a baseline, and a worker's memory on a long recording."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measure import Row, data_folder, jhmdb_clips, processor_seconds
from benchmarks.processes import on_cluster
from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.methods.stip.method import StipInput
from hardist.readers.video import VideoSettings, read_video
from hardist.store.features import write_features
from tests.plain_harris import plain_points
from tests.support import write_csv, write_video


def measure(minutes: float = 10) -> Iterator[Row]:
    cv2.setNumThreads(1)
    kth, jhmdb = sorted(data_folder().glob("kth_sample/*/*.avi")), jhmdb_clips()[::30]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _speed("KTH", kth, folder)
        yield _speed("JHMDB at full size", jhmdb, folder)
        recording = _long_recording(jhmdb, minutes, folder)
        manifest = write_csv(folder / "clips.csv", [{"path": recording.name, "label": "any"}])
        usage = on_cluster("extract", manifest, "--method", "stip", "--out", folder / "out", workers=1)
    yield Row(f"`stip` on {minutes:g} minutes of 720p", f"{usage.seconds:.0f} s; worker {usage.worker_megabytes} MB")


def _speed(name: str, clips: list[Path], folder: Path) -> Row:
    """Decoding, detecting, describing and storing, beside detecting alone."""
    method = StipInput(Settings().updated({"video.short_side": 0}))
    _extract(method, clips[0], folder)
    pixels: list[int] = []
    spent = processor_seconds(lambda: pixels.extend(_extract(method, clip, folder) for clip in clips))
    sample = np.stack([frame.grey for frame in islice(method.source.read(str(clips[0]), WHOLE), 40)])
    ours, plain = sum(pixels) / spent / 1e6, sample.size / processor_seconds(partial(plain_points, sample)) / 1e6
    what = f"`stip` extraction on one core, {name}"
    return Row(what, f"{ours:.0f} megapixels/s", f"baseline, a SciPy detector: {plain:.2f} megapixels/s")


def _extract(method: StipInput, clip: Path, folder: Path) -> int:
    extractor, pixels = method.extractor(), 0
    for frame in method.source.read(str(clip), WHOLE):
        extractor.push(frame)
        pixels += frame.grey.size
    write_features(str(folder / "features.zip"), extractor.finish())
    return pixels


def _long_recording(clips: list[Path], minutes: float, folder: Path) -> Path:
    """Ten seconds of real footage, enlarged and encoded once, whose packets are repeated."""
    length, path = 250, folder / "long.mp4"
    frames = chain.from_iterable(islice(read_video(str(clip), VideoSettings()), 50) for clip in clips)
    enlarged = [cv2.resize(frame.grey, (1280, 720)) for frame in islice(frames, length)]
    piece = write_video(
        folder / "piece.mp4", enlarged, codec="libx264", pixels="yuv420p", options={"preset": "veryfast"}
    )
    with av.open(str(path), "w") as target:
        for repeat in range(round(minutes * 60 * 25 / length)):
            with av.open(str(piece)) as source:
                video = source.streams.video[0]
                stream = target.streams[0] if repeat else target.add_stream_from_template(video)
                shift = round(repeat * length / 25 / video.time_base)
                for packet in source.demux(video):
                    if packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        target.mux(packet)
    return path
