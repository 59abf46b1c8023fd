"""Describe what video files were taken to be, for `check` to print."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from hardist.readers.colour import is_hdr
from hardist.readers.decoding import open_decoder
from hardist.readers.video import Frame, View


class VideoFacts(NamedTuple):
    codec: str
    size: tuple[int, int]
    """(width, height) as displayed."""
    fps: float | None
    turned: bool
    hdr: bool
    late: float
    """Seconds of sound before the first picture."""
    streams: int


def video_facts(path: str) -> VideoFacts:
    """Read the facts from the header and the first picture, which is converted as the methods would convert it."""
    with open_decoder(path) as decoder:
        time, picture = next(decoder.pictures())
        frame = Frame(picture, View(picture, decoder.pixel_aspect, 32))
        frame.rgb(min(frame.grey.shape))
        codec, streams = decoder.codec_name, decoder.stream_count
        fps = 1 / decoder.interval if decoder.states_rate else None
        return VideoFacts(codec, frame.size, fps, bool(picture.rotation), is_hdr(picture), time, streams)


def short_side(path: str, _: object = None) -> int:
    """Measure the short side of a video's picture as it is displayed."""
    return min(video_facts(path).size)


def describe(facts: Sequence[VideoFacts], seconds: Sequence[float]) -> dict[str, str]:
    """Summarise the facts of each file and the length of each clip in words."""
    described = {
        "pictures": _tally("{}x{}".format(*file.size) for file in facts),
        "codecs": _tally(file.codec for file in facts),
        "frames a second": _tally(f"{file.fps:.4g}" if file.fps else "not stated" for file in facts),
        "lengths": f"{min(seconds):,.1f} to {max(seconds):,.1f} s, typically {median_low(seconds):,.1f} s",
    }
    if not all(file.fps for file in facts):
        del described["lengths"]
    counts = {
        "turned upright": sum(file.turned for file in facts),
        "HDR, tone-mapped": sum(file.hdr for file in facts),
        "picture starts after the sound, and times are a player's": sum(file.late > 0 for file in facts),
        "several video streams, of which the default is read": sum(file.streams > 1 for file in facts),
    }
    return described | {what: f"{count:,} of {len(facts):,} files" for what, count in counts.items() if count}


def _tally(values: Iterable[str]) -> str:
    counts = Counter(values)
    if len(counts) == 1:
        return next(iter(counts))
    commonest = ", ".join(f"{value} in {count:,}" for value, count in counts.most_common(3))
    return f"{commonest} and {len(counts) - 3} more" if len(counts) > 3 else commonest
