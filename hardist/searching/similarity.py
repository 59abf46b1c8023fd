"""What a search compares: each window's vector, with a query's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import batches
from hardist.datasets.files import ClipFile
from hardist.errors import InputError
from hardist.methods.base import Method, Training
from hardist.methods.kernel import KernelHead
from hardist.pipeline.extraction import fill_store
from hardist.pipeline.recordings import cut_recording, extraction_grid
from hardist.pipeline.session import Session
from hardist.searching.scanning import clocks_for_cutting
from hardist.searching.windows import Windowing, described_windows

_SAMPLE_CLIPS, _SAMPLE_WINDOWS = 256, 512


@dataclass(frozen=True)
class Similarity:
    """A method whose head can `encode`, with what it has learnt from the footage."""

    method: Method
    encoder: Arrays
    kernel: Arrays | None = None
    """The parameters of the head's kernel. Without them vectors are of length 1, and compared by their cosine."""

    def key(self) -> Any:
        """Return everything that changes the vectors."""
        head = self.method.head
        return self.method.cache_keys(), isinstance(head, KernelHead) and head.encoder_key(), self.encoder

    def encode(self, described: Arrays) -> np.ndarray:
        return np.asarray(self.method.head.vector(self.encoder, described))

    def compare(self, vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
        """Compute (vectors, queries) float32 similarities, higher for more alike."""
        vectors = vectors.astype(np.float32)
        head = self.method.head
        if self.kernel is None or not isinstance(head, KernelHead):
            return np.asarray(vectors @ queries.T)
        return head.kernel(self.kernel, vectors, queries).astype(np.float32)


def require_vectors(method: Method) -> KernelHead:
    if not isinstance(method.head, KernelHead):
        raise InputError(
            f"The method {method.name!r} gives a clip no vector to search by. "
            "Use embed, motion, stip or isa for video, and pose for skeletons or people in video."
        )
    return method.head


def sample_of(files: Sequence[ClipFile]) -> Sequence[ClipFile]:
    """Sample the clips that a similarity is learnt from."""
    return files[:: -(-len(files) // _SAMPLE_CLIPS)]


def learn_similarity(
    session: Session, method: Method, sample: Sequence[ClipFile], windowing: Windowing, counts: Counter[str]
) -> Arrays:
    """Fit the method's encoder and kernel, for `learnt_similarity`. No labels are used: all clips are of one class."""
    head = require_vectors(method)
    clocks = clocks_for_cutting(session, method, sample)
    grid = extraction_grid([method])
    sample = sample_of([piece for file in sample for piece in cut_recording(file, clocks.get(file.url), method, grid)])
    with session.progress.stage("sample", len(sample), "clips") as stage:
        extraction = fill_store(session, sample, [method], stage.advance)
    counts.update(extracted=extraction.counts["extracted"])
    failed = {failure.clip for failure in extraction.failures}
    handles = extraction.store.handles([file for file in sample if file.clip not in failed], method)
    if not handles:
        session.leave_out(extraction.failures, len(sample))
    encoder = head.fit_encoder(session.pool, Training(handles, _one_class(len(handles)), np.arange(len(handles))))

    windows_per_clip = -(-_SAMPLE_WINDOWS // len(handles))
    drawn = session.pool.map(
        _some_vectors, batches(handles, 16), Similarity(method, encoder), windowing, windows_per_clip
    )
    vectors = [vector for batch in drawn for vector in batch]
    if not vectors:
        raise InputError(f"The method {method.name!r} finds nothing in the footage. Check it, or use another method.")
    kernel = head.fit_kernel(np.array(vectors, np.float32), _one_class(len(vectors)), head.kernel_options()[0])
    return nest(encoder=encoder, kernel=kernel)


def learnt_similarity(method: Method, learnt: Arrays) -> Similarity:
    return Similarity(method, part(learnt, "encoder"), part(learnt, "kernel"))


def _one_class(count: int) -> np.ndarray:
    return np.ones((count, 1), bool)


def _some_vectors(
    handles: Sequence[FeatureHandle], similarity: Similarity, windowing: Windowing, windows_per_clip: int
) -> list[np.ndarray]:
    """Encode about `windows_per_clip` evenly spread windows of every clip."""
    vectors = []
    for features in load_each(handles):
        spans = windowing.cut(features.frames)
        windows = described_windows(
            features, spans[:: -(-len(spans) // windows_per_clip)], similarity.method.head, similarity.encoder
        )
        vectors += [similarity.encode(window) for _, window in windows]
    return vectors
