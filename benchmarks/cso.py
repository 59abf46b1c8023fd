"""The swarm's fitness against refitting scikit-learn, one worker against two, and a whole run of `jp-cso`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.lie import ten_splits
from benchmarks.measure import Row, data_folder, seconds
from hardist.core.arrays import Arrays
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.datasets.loading import load_dataset
from hardist.engine.cluster import connect
from hardist.methods.base import Training
from hardist.methods.cso.chicken_swarm import good_point_set
from hardist.methods.cso.mask_search import mask_of
from hardist.methods.cso.method import LieCsoHead
from hardist.methods.lie.method import LieHead, LieSettings
from hardist.methods.lie.warped_svm import warped_pyramids
from hardist.readers.poses.reading import read_skeleton

HENS = 14
"""The largest group of the default swarm."""


@dataclass
class Loaded:
    arrays: Arrays

    def load(self) -> Arrays:
        return self.arrays


def measure() -> Iterator[Row]:
    method, train = _first_split()
    with threadpool_limits(1):
        state = LieHead(method.settings).fit(Pool(), train)
        yield _against_refitting(method, train, state)
    yield from _one_worker_against_two(method, train, state)
    yield ten_splits("jp-cso")


def _first_split() -> tuple[LieCsoHead, Training]:
    dataset = load_dataset(str(data_folder() / "utkinect"), "utkinect")
    method = LieCsoHead(Settings().updated(dataset.settings))
    clips = [dataset.clips[row] for row in dataset.folds[0].train]
    features = [
        Loaded(read_skeleton(clip.url.removeprefix("file://"), method.skeleton, clip.stretch)) for clip in clips
    ]
    labels, groups = np.array([(clip.labels[0], clip.group) for clip in clips]).T
    return method, Training(features, labels[:, None] == np.unique(labels), np.unique(groups, return_inverse=True)[1])


def _against_refitting(method: LieCsoHead, train: Training, state: Arrays) -> Row:
    """Both sides score a mask by the same five folds of ten SVMs. The baseline makes one Gram matrix for a class."""
    mask_search = method.mask_search(Pool(), train, state)
    fitness, positions = mask_search.fitness(), good_point_set(HENS, mask_search.features)
    curves = method.curves([clip.load() for clip in train.clips], state["lengths"])
    pyramids = [np.concatenate(list(warped_pyramids(curves, nominal)), axis=2) for nominal in state["nominals"]]
    columns = np.repeat(mask_of(positions[0]), method.part_width())

    def refit() -> None:
        for features, positive in zip(pyramids, train.targets.T, strict=True):
            vectors = features.compress(columns, axis=2).reshape(len(features), -1)
            vectors -= vectors.mean(axis=0)
            gram = vectors @ vectors.T
            gram /= gram.diagonal().mean()
            for rows in mask_search.plans[0].trains:
                machine = SVC(C=method.settings[LieSettings].c, kernel="precomputed", class_weight="balanced")
                machine.fit(gram[rows][:, rows], positive[rows]).decision_function(gram[~rows][:, rows])

    ours, theirs = seconds(lambda: fitness(positions), 5) / HENS, seconds(refit, 2)
    baseline = f"masking, a fresh Gram matrix and scikit-learn: {theirs * 1e3:.0f} ms"
    return Row("lie-cso: the fitness of one mask", f"{ours * 1e3:.2f} ms", baseline, theirs / ours)


def _one_worker_against_two(method: LieCsoHead, train: Training, state: Arrays) -> Iterator[Row]:
    """A group is one round trip to the scheduler, which a small group cannot hide."""
    rates: dict[int, list[float]] = {HENS: [], 512: []}
    for workers in (1, 2):
        with connect(workers=workers) as pool:
            mask_search = method.mask_search(pool, train, state)
            for birds, found in rates.items():
                fitness, positions = mask_search.fitness(), good_point_set(birds, mask_search.features)
                found.append(birds / seconds(lambda: fitness(positions), 5))  # noqa: B023
    for birds, (one, two) in rates.items():
        what = f"lie-cso: a group of {birds} birds on two workers"
        yield Row(what, f"{two:,.0f} masks/s", f"one worker: {one:,.0f} masks/s", two / one)
