"""A job of Hollywood2's size and layout, from MinIO, on a separate scheduler and two workers.

Its 1,707 clips are spliced from UCF11 footage and labelled at random, so its score means nothing.
"""

import io
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np

from benchmarks.measure import Row, data_folder
from benchmarks.processes import on_cluster
from tests.servers import S3

SETS = {"train": 823, "test": 884}
CLASSES = "AnswerPhone DriveCar Eat FightPerson GetOutCar HandShake HugPerson Kiss Run SitDown SitUp StandUp"
WIDTH, HEIGHT, SHOT, SHOTS = 608, 320, 70, 4


def measure(share: float = 1) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, S3(Path(folder)) as s3:
        s3.make_bucket("bucket")
        size = _upload(s3, share)
        job = "run", "s3://bucket/data", "--dataset", "hollywood2", "--out", "s3://bucket/out"
        usage = on_cluster(*job, environment=s3.environment)
        metrics = json.loads(s3.files.cat_file("bucket/out/metrics.json"))
        features = s3.files.du("bucket/out/features")

    clips = f"{metrics['clips']['extracted']:,} clips of {SHOT * SHOTS} frames at {WIDTH}x{HEIGHT}, {size / 1e9:.2f} GB"
    yield Row(f"`{metrics['best']}` on {clips}", usage.time)
    yield from usage.rows(metrics)
    verbs = Counter("LIST" if "list-type" in target else verb for verb, target in s3.requests)
    yield Row("its S3 requests", ", ".join(f"{count:,} {verb}" for verb, count in verbs.most_common()))
    moved = ", ".join(f"{count / 1e9:.2f} GB {direction}" for direction, count in s3.bytes.items())
    yield Row("its S3 bytes", f"{moved}; the features take {features / 1e9:.2f} GB")


def spliced_clips(share: float = 1) -> Iterator[bytes]:
    """AVI files without end, from a share of the footage."""
    sources = sorted(data_folder().glob("ucf11/*/*.mp4"))
    shots = [shot for shot in map(_shot, sources[:: round(2 / share)]) if len(shot) == SHOT]
    random = np.random.default_rng(0)
    while True:
        yield _splice([packet for shot in random.choice(len(shots), SHOTS) for packet in shots[shot]])


def _upload(s3: S3, share: float) -> int:
    clips, random, size = spliced_clips(share), np.random.default_rng(0), 0
    for side, count in SETS.items():
        names = [f"actionclip{side}{number + 1:05}" for number in range(round(share * count))]
        for name, clip in zip(names, clips, strict=False):
            s3.files.pipe_file(f"bucket/data/AVIClips/{name}.avi", clip)
            size += len(clip)
        for action in CLASSES.split():
            lines = "".join(f"{name}  {1 if random.random() < 0.1 else -1}\n" for name in names)
            s3.files.pipe_file(f"bucket/data/ClipSets/{action}_{side}.txt", lines.encode())
    return size


def _shot(path: Path) -> list[tuple[bytes, bool]]:
    """The start of a clip as MPEG-4 packets, which can be spliced without coding them again."""
    coder = av.CodecContext.create("mpeg4", "w")
    coder.width, coder.height, coder.pix_fmt, coder.time_base = WIDTH, HEIGHT, "yuv420p", Fraction(1, 25)
    coder.bit_rate, packets = 1_000_000, []
    with av.open(str(path)) as container:
        for number, frame in enumerate(islice(container.decode(video=0), SHOT)):
            frame = frame.reformat(WIDTH, HEIGHT, "yuv420p")
            frame.pts, frame.time_base = number, coder.time_base
            packets += coder.encode(frame)
    return [(bytes(packet), packet.is_keyframe) for packet in packets + coder.encode()]


def _splice(packets: list[tuple[bytes, bool]]) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="avi") as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number, (content, is_keyframe) in enumerate(packets):
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 25), is_keyframe
            packet.pts = packet.dts = number
            container.mux(packet)
    return file.getvalue()
