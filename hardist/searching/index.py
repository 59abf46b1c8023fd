"""Every window's score for some queries, through vectors that are kept in OUT for the next search.

The vectors lie in blocks of about a thousand clips, each named after its clips. Where a block ends depends on that
clip alone, so footage that is added later changes only the blocks that it falls into.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.core.features import Features
from hardist.core.threads import map_ahead
from hardist.datasets.files import ClipFile
from hardist.pipeline.session import Session
from hardist.searching.scanning import Reader, Tally, scan_files
from hardist.searching.similarity import Similarity
from hardist.searching.windows import Windowing, Windows

_BLOCK_CLIPS, _BLOCK_BYTES = 1024, 2 << 30
"""On average a block ends after this many clips, or after this many bytes of footage."""
_WIDEST_KEPT = 4096
"""Longer vectors, such as `motion`'s, would take more room than the features. They are made again for each search."""
_VALUES_AT_ONCE = 1 << 18
"""So many are compared at a time, which keeps them in the processor's cache."""
_BLOCKS_AT_ONCE = 4


@dataclass(frozen=True)
class Scan:
    """One pass over the footage."""

    similarity: Similarity
    windowing: Windowing
    queries: np.ndarray
    """(queries, d) float32."""

    @property
    def keeps_vectors(self) -> bool:
        return self.queries.shape[1] <= _WIDEST_KEPT

    def values(self, described: Sequence[Features]) -> np.ndarray:
        """Return the windows' vectors if those are kept, and otherwise their scores."""
        vectors = np.stack([self.similarity.encode(window) for window in described])
        return vectors.astype(np.float16) if self.keeps_vectors else self.similarity.compare(vectors, self.queries)

    def scored(self, windows: Windows) -> Windows:
        """Replace the windows' vectors by a score for each query."""
        if not len(windows):
            return windows
        pieces = np.array_split(windows.values, math.ceil(windows.values.size / _VALUES_AT_ONCE))
        return replace(windows, values=np.concatenate([self.similarity.compare(p, self.queries) for p in pieces]))


class _Block(NamedTuple):
    name: str
    first: int
    """The position of its first clip among all."""
    done: np.ndarray
    """(clips,) bool. A clip that could not be read is tried again by the next search."""
    windows: list[Windows]
    """With vectors, and with clips counted from `first`."""


def score_windows(session: Session, files: Mapping[str, ClipFile], scan: Scan, tally: Tally) -> Windows:
    """Score the windows of all clips that can be read. `files` are keyed by identity."""
    checkpoints = session.checkpoints("windows").within(
        scan.similarity.key(), scan.similarity.method.source.fps, scan.windowing
    )

    def score_if_finished(place: tuple[str, int, int]) -> Windows | _Block:
        block = _read_block(checkpoints, *place)
        return _scored(block, scan) if block.done.all() else block._replace(windows=[])

    with threadpool_limits(1):
        read = list(map_ahead(score_if_finished, _blocks(files), _BLOCKS_AT_ONCE))
    scored = [outcome for outcome in read if isinstance(outcome, Windows)]
    unfinished = [outcome for outcome in read if isinstance(outcome, _Block)]
    listed = list(files.values())
    due = [(number, within) for number, block in enumerate(unfinished) for within in np.flatnonzero(~block.done)]
    due_files = [listed[unfinished[number].first + within] for number, within in due]
    reader = Reader(scan.similarity.method, scan.similarity.encoder, scan.windowing, scan.values)
    outcomes = scan_files(session.sized_for(due_files), due_files, reader, tally, stage="search") if due else ()

    waiting = dict(enumerate(unfinished))
    for number, members in groupby(outcomes, key=lambda member: due[member[0]][0]):
        block = _reread(checkpoints, waiting.pop(number))
        for position, windows in members:
            within = due[position][1]
            block.done[within] = True
            block.windows.append(replace(windows, clip=windows.clip + within))
        if scan.keeps_vectors:
            checkpoints.put(block.name, vars(Windows.joined(block.windows)) | {"done": block.done})
        scored.append(_scored(block, scan))
    scored += [_scored(_reread(checkpoints, block), scan) for block in waiting.values()]
    return Windows.joined(scored)


def _blocks(files: Mapping[str, ClipFile]) -> Iterator[tuple[str, int, int]]:
    """Yield the name, first position and size of each block."""
    identities = list(files)
    first = 0
    for end, (identity, file) in enumerate(files.items(), start=1):
        if end == len(files) or int(identity[:8], 16) / 16**8 < max(1 / _BLOCK_CLIPS, file.size / _BLOCK_BYTES):
            yield digest("".join(identities[first:end])), first, end - first
            first = end


def _read_block(checkpoints: Checkpoints, name: str, first: int, size: int) -> _Block:
    if arrays := checkpoints.get(name):
        return _Block(name, first, arrays.pop("done"), [Windows(**arrays)])
    return _Block(name, first, np.zeros(size, bool), [])


def _reread(checkpoints: Checkpoints, block: _Block) -> _Block:
    """Reload an unfinished block with the vectors that it has. Only one block's vectors are in memory at a time."""
    return _read_block(checkpoints, block.name, block.first, len(block.done))


def _scored(block: _Block, scan: Scan) -> Windows:
    windows = block.windows[0] if len(block.windows) == 1 else Windows.joined(block.windows)
    windows = replace(windows, clip=windows.clip + block.first)
    return scan.scored(windows) if scan.keeps_vectors else windows
