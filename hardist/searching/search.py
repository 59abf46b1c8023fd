"""`search`: the stretches of footage that best match some words, or some examples."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hardist.core.features import FeatureHandle
from hardist.core.settings import Section
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import InputError
from hardist.methods.base import Method
from hardist.methods.embed.method import EmbedSettings
from hardist.methods.registry import create_method, pin_settings
from hardist.methods.zero_shot.method import ZeroShotHead
from hardist.pipeline.clocks import require_clock
from hardist.pipeline.extraction import fill_store
from hardist.pipeline.session import Session
from hardist.pipeline.survey import inspector
from hardist.pipeline.tables import write_job_metrics, write_table
from hardist.report.pages.clips import Hit, write_search_page
from hardist.results import Table
from hardist.searching.index import Scan, score_windows
from hardist.searching.moments import Moment, best_moments
from hardist.searching.queries import refuse_failed
from hardist.searching.scanning import Tally
from hardist.searching.similarity import Similarity, learn_similarity, learnt_similarity, sample_of
from hardist.searching.windows import Windowing, Windows, whole_periods

_COLUMNS = ("query", "path", "start", "end", "score")
_HOPS_A_WINDOW = 4
_USUAL_SECONDS, _LONGEST_SECONDS = 2, 30


@dataclass(frozen=True)
class Queries:
    """What to look for. A method is None if it has no queries."""

    texts: Sequence[str]
    text_method: Method | None
    examples: Sequence[ClipFile]
    example_method: Method | None


def search(
    session: Session,
    files: Mapping[str, ClipFile],
    missing: Sequence[Failure],
    queries: Queries,
    top: int,
) -> Table:
    """Find the `top` hits of each query. `files` are keyed by identity, and `missing` are the clips not found."""
    tally = Tally(dict(missing))
    finder = _Finder(session, files, tally, top)
    hits = []
    if queries.text_method:
        hits += finder.by_text(queries.text_method, queries.texts)
    if queries.example_method:
        hits += finder.by_example(queries.example_method, queries.examples)

    counts = tally.close(session, len(files) + len(dict(missing)))
    rows = [[hit.query, hit.file.clip.path, hit.start, hit.end, hit.score] for hit in hits]
    table = write_table(session, "search", _COLUMNS, [rows])
    write_job_metrics(session, "search", counts, queries=[*queries.texts, *(e.clip.name for e in queries.examples)])
    write_search_page(session.in_process(), hits)
    return table


class _Finder:
    def __init__(self, session: Session, files: Mapping[str, ClipFile], tally: Tally, top: int) -> None:
        self._session, self._by_identity, self._top = session, files, top
        self._files, self._tally = list(files.values()), tally

    def by_text(self, method: Method, texts: Sequence[str]) -> list[Hit]:
        method = self._pinned(method)
        assert isinstance(method.head, ZeroShotHead)
        phrases = method.head.state_for(texts)["phrases"]
        windows = self._scan(Scan(Similarity(method, {}), _windowing(method, 1), phrases))
        return [hit for column, text in enumerate(texts) for hit in self._hits(text, windows, column)]

    def by_example(self, method: Method, examples: Sequence[ClipFile]) -> list[Hit]:
        """Search for each example through windows of about its own length. The parts of a fusion count equally."""
        method = self._pinned(method)
        if method.source.fps is None:  # No file has a clock.
            require_clock(self._session.in_process(), self._files[0], method.settings)
        parts = [create_method(name, method.settings, method.kind) for name in method.inputs]
        handles = [self._example_features(part, examples) for part in parts]
        similarities = [self._similarity(part) for part in parts]
        windowings = [_windowing(method, handle.load().frames) for handle in handles[0]]

        hits = {}
        for windowing in dict.fromkeys(windowings):
            alike = [number for number, other in enumerate(windowings) if other == windowing]
            scanned = []
            for similarity, part_handles in zip(similarities, handles, strict=True):
                vectors = np.stack([_vector(similarity, part_handles[number], examples[number]) for number in alike])
                scanned.append(self._scan(Scan(similarity, windowing, vectors)))
            windows = _mean(scanned)
            for column, number in enumerate(alike):
                hits[number] = self._hits(examples[number].clip.name, windows, column)
        return [hit for number in sorted(hits) for hit in hits[number]]

    def _pinned(self, method: Method) -> Method:
        """Pin the method's settings as for the last search of these clips, which needs neither workers nor the hub."""

        def infer() -> dict[str, Any]:
            return pin_settings(method, self._inspect).all_settings()

        kept = self._session.checkpoints("".join(self._by_identity)).within(method.name, method.all_settings())
        # A network in a folder may have changed since.
        names_a_folder = Path(method.settings[EmbedSettings].model).expanduser().is_dir()
        pinned = infer() if names_a_folder else kept.cached_json("settled", infer)
        return create_method(method.name, method.settings.updated(pinned), method.kind)

    def _inspect(
        self, function: Callable[[str, Any], Any], settings: Section, most: int | None = None
    ) -> Sequence[Any]:
        working = self._session.sized_for(self._files)
        return inspector(working.pool, self._files, working.timeout, working.checkpoints())(function, settings, most)

    def _example_features(self, method: Method, examples: Sequence[ClipFile]) -> Sequence[FeatureHandle]:
        extraction = fill_store(self._session.able_to_read(examples), examples, [method], lambda _: None)
        refuse_failed(extraction.failures)
        return extraction.store.handles(examples, method)

    def _similarity(self, method: Method) -> Similarity:
        sample = sample_of(self._files)
        windowing = _windowing(method, _frames_in(_USUAL_SECONDS, method))
        kept = self._session.checkpoints([file.identity for file in sample])
        kept = kept.within(method.cache_keys(), method.head.fit_key())
        learnt = kept.cached(
            "similarity",
            lambda: learn_similarity(self._session.sized_for(sample), method, sample, windowing, self._tally.counts),
        )
        return learnt_similarity(method, learnt)

    def _scan(self, scan: Scan) -> Windows:
        return score_windows(self._session, self._by_identity, scan, self._tally)

    def _hits(self, query: str, windows: Windows, column: int) -> list[Hit]:
        if not len(windows):
            return []
        moments = islice(self._once_each(best_moments(windows, windows.values[:, column])), self._top)
        return [
            Hit(query, self._files[clip], round(start, 3), round(end, 3), round(score, 5))
            for clip, start, end, score in moments
        ]

    def _once_each(self, moments: Iterator[Moment]) -> Iterator[Moment]:
        """Drop the moments that repeat the same stretch in a copy of the same file."""
        seen = set()
        for moment in moments:
            key = (self._files[moment.clip].size, moment.start, moment.end, moment.score)
            if key not in seen:
                seen.add(key)
                yield moment


def _frames_in(seconds: float, method: Method) -> float:
    assert method.source.fps, "Only footage with a clock is searched."
    return seconds * method.source.fps


def _windowing(method: Method, frames: float) -> Windowing:
    """Choose the windows for a query of this length. Lengths go in steps of √2, so that searches share vectors."""
    period = method.reach()[1]
    periods = min(frames, _frames_in(_LONGEST_SECONDS, method)) / period
    length = whole_periods(period * 2 ** (round(2 * math.log2(periods)) / 2), method)
    return Windowing(length, whole_periods(length / _HOPS_A_WINDOW, method), 3 * length // 2)


def _vector(similarity: Similarity, handle: FeatureHandle, example: ClipFile) -> np.ndarray:
    features = handle.load()
    if features.empty:
        raise InputError(
            f"The method {similarity.method.name!r} finds nothing in the example {example.clip.name}: "
            "it is blank, still or very short, or shows nobody. Give another."
        )
    return similarity.encode(similarity.method.head.describe(similarity.encoder, features)).astype(np.float32)


def _mean(scanned: Sequence[Windows]) -> Windows:
    """Average several methods' scores. A window in which one of them finds nothing gets 0 from it."""
    if len(scanned) == 1 or not len(joined := Windows.joined(scanned)):
        return scanned[0]
    firsts = np.flatnonzero((np.diff(joined.clip, prepend=-1) != 0) | (np.diff(joined.start, prepend=-1) != 0))
    return replace(joined.take(firsts), values=np.add.reduceat(joined.values, firsts) / len(scanned))
