"""What video files were taken to be, for `check` to print."""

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
    fps: float
    turned: bool
    hdr: bool
    late: float
    """Seconds of sound before the first picture."""
    streams: int


def video_facts(path: str) -> VideoFacts:
    """From the header and the first picture, which is converted as the methods would have it."""
    with open_decoder(path) as decoder:
        time, picture = next(decoder.pictures())
        frame = Frame(picture, View(picture, decoder.pixel_aspect, 32))
        frame.rgb(min(frame.grey.shape))
        codec, streams = decoder.codec_name, decoder.stream_count
        return VideoFacts(
            codec, frame.size, 1 / decoder.interval, bool(picture.rotation), is_hdr(picture), time, streams
        )


def describe(facts: Sequence[VideoFacts], seconds: Sequence[float]) -> dict[str, str]:
    """In words, from the facts of each file and the length of each clip."""
    described = {
        "pictures": _tally("{}x{}".format(*own.size) for own in facts),
        "codecs": _tally(own.codec for own in facts),
        "frames a second": _tally(f"{own.fps:.4g}" for own in facts),
        "lengths": f"{min(seconds):,.1f} to {max(seconds):,.1f} s, typically {median_low(seconds):,.1f} s",
    }
    counts = {
        "turned upright": sum(own.turned for own in facts),
        "HDR, tone-mapped": sum(own.hdr for own in facts),
        "picture starts after the sound, and times are a player's": sum(own.late > 0 for own in facts),
        "several video streams, of which the default is read": sum(own.streams > 1 for own in facts),
    }
    return described | {what: f"{count:,} of {len(facts):,} files" for what, count in counts.items() if count}


def _tally(values: Iterable[str]) -> str:
    counts = Counter(values)
    if len(counts) == 1:
        return next(iter(counts))
    commonest = ", ".join(f"{value} in {count:,}" for value, count in counts.most_common(3))
    return commonest + f" and {len(counts) - 3} more" * (len(counts) > 3)
