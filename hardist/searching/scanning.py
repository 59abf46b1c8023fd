"""Some numbers for every window of the footage. Long videos go in the pieces that `segment` stores too."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Clip
from hardist.core.clock import Clock
from hardist.core.features import Features
from hardist.datasets.files import ClipFile, Failure
from hardist.methods.base import Method
from hardist.pipeline.clocks import require_clock
from hardist.pipeline.recordings import Mapped, Part, extraction_grid, map_recordings, video_clocks
from hardist.pipeline.session import Session
from hardist.searching.windows import Windowing, Windows, described_windows

_SHORT_BYTES = 256 << 10
"""A smaller video is taken whole, which saves reading its clock."""
_WINDOWS_AT_ONCE = 64


class Reader(NamedTuple):
    """What to do with each clip's features, on the workers."""

    method: Method
    state: Arrays
    windowing: Windowing
    values: Callable[[Sequence[Features]], np.ndarray]
    """(windows, n) from described windows."""
    needs_seconds: bool = True
    """If false, a clip that stays whole needs no clock, and its window has NaN for its times."""


@dataclass
class Tally:
    """What became of the clips, over any number of scans."""

    failures: dict[Clip, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    """Those of `map_features`, in pieces and for each method."""

    def close(self, session: Session, total: int) -> dict[str, int]:
        """Record the failures, and give `clips` for metrics.json."""
        session.record_failures([Failure(*failure) for failure in self.failures.items()])
        read = total - len(self.failures)
        extracted = min(self.counts["extracted"], read)
        return {"total": total, "extracted": extracted, "reused": read - extracted, "failed": len(self.failures)}


def clocks_for_cutting(session: Session, method: Method, files: Sequence[ClipFile]) -> dict[str, Clock]:
    """Read the clocks of the videos that may be long. One that fails stays whole, so that extraction says why."""
    large = [file for file in files if file.clip.stretch == WHOLE and file.size > _SHORT_BYTES and not file.folder]
    counted_in_frames = [file for file in files if file.clip.stretch.unit == "frames" and file.clip.stretch.start]
    return video_clocks(session, method, [*large, *counted_in_frames])[0]


def scan_files(
    session: Session, files: Sequence[ClipFile], reader: Reader, tally: Tally, *, stage: str
) -> Iterator[tuple[int, Windows]]:
    """Yield the position of each of these distinct files that can be read, in order, with its windows in seconds."""
    method = reader.method
    positions = {file.clip: position for position, file in enumerate(files)}
    clocks = clocks_for_cutting(session, method, files)
    grid = extraction_grid([method])
    shared = session.pool.share(reader)
    for mapped in map_recordings(session, method, files, clocks, grid, tally.counts, _read, shared, stage=stage):
        windows = mapped.results[0] if len(mapped.results) == 1 else Windows.joined(mapped.results)
        clock = _features_clock(session, method, mapped, required=reader.needs_seconds or not windows.whole.all())
        spans = np.array([windows.start, windows.end])
        start, end = clock.seconds(spans) if clock else np.full(spans.shape, np.nan)
        yield positions[mapped.file.clip], replace(windows, start=start, end=end)
    tally.failures.update(session.progress.failures)


def _features_clock(session: Session, method: Method, mapped: Mapped[Windows], *, required: bool) -> Clock | None:
    file = mapped.file
    source = method.source
    if mapped.clock:
        # The clock that comes with a pose file's features is that of the stretch alone.
        return source.features_clock(mapped.clock, WHOLE if source.gives_clock else file.clip.stretch)
    if source.fps and not source.gives_clock and not file.folder:  # A short video, whose features start on time.
        return Clock(mapped.frames, source.fps, file.clip.stretch.start)
    return source.features_clock(require_clock(session, file, method.settings), file.clip.stretch) if required else None


def _read(features: Features, part: Part, reader: Reader) -> Windows:
    """Give the windows that start in one piece, in frames of the recording's features."""
    piece = part.piece
    spans = [
        (start - piece.first, min(end, piece.last) - piece.first)
        for start, end in reader.windowing.cut(part.frames)
        if piece.start <= start < piece.end
    ]
    windows = described_windows(features, spans, reader.method.head, reader.state)
    kept = []
    values = []
    while batch := list(islice(windows, _WINDOWS_AT_ONCE)):
        kept += [span for span, _ in batch]
        values.append(reader.values([window for _, window in batch]))
    found = Windows.of(kept, part.frames, np.concatenate(values) if values else np.zeros((0, 0)))
    return replace(found, start=found.start + piece.first, end=found.end + piece.first)
