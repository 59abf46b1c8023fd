"""A whole search for a mask against refitting scikit-learn, and the swarm's joints against greedy and random ones."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder
from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Dataset
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.datasets.files import locate
from hardist.datasets.loading import load_dataset
from hardist.learning.splits import inner_folds
from hardist.methods.base import Head, Training
from hardist.methods.cso.chicken_swarm import good_point_set
from hardist.methods.cso.joints import Loss, greedy_order, joints_of
from hardist.methods.cso.mask_search import mask_of
from hardist.methods.cso.method import JpCsoHead, LieCsoHead
from hardist.methods.lie.method import JpHead, LieHead, LieSettings
from hardist.methods.lie.warped_svm import warped_pyramids
from hardist.methods.registry import create_method, pin_settings
from hardist.pipeline.reading import FreshFeatures
from hardist.pipeline.survey import inspector

JOINTS = 4
REFITS = 3
"""Masks on which the baseline is timed. Its cost is the same for each."""


@dataclass
class Loaded:
    features: Features

    def load(self) -> Features:
        return self.features


def measure() -> Iterator[Row]:
    with threadpool_limits(1):
        for name in ("utkinect", "florence3d"):
            dataset, settings, clips = _load(name)
            if name == "utkinect":
                yield _against_refitting(LieCsoHead(settings), clips.subset(np.array(dataset.folds[0].train)))
            yield _choices_of_joints(name, dataset, settings, clips)


def _load(name: str) -> tuple[Dataset, Settings, Training]:
    dataset = load_dataset(str(data_folder() / name), name)
    files = list(locate(dataset.clips)[0].values())
    method = create_method("jp", Settings().updated(dataset.settings))
    method = pin_settings(method, inspector(Pool(), files, None, Checkpoints()))
    features = [Loaded(FreshFeatures(file, method, None).load()) for file in files]
    labels, groups = np.array([(clip.labels[0], clip.group) for clip in dataset.clips]).T
    targets = labels[:, None] == np.unique(labels)
    return dataset, method.settings, Training(features, targets, np.unique(groups, return_inverse=True)[1])


def _processor_seconds(function: Callable[[], object]) -> float:
    started = time.process_time()
    function()
    return time.process_time() - started


def _against_refitting(head: LieCsoHead, train: Training) -> Row:
    """Both sides score each mask by the same five folds of ten SVMs, and both pay for their set-up."""
    state = LieHead(head.settings).fit(Pool(), train)
    search = head.mask_search(Pool(), train, state)
    search.fitness()(good_point_set(2, search.features))  # Loads the compiled solver.
    ours = _processor_seconds(lambda: head.mask_search(Pool(), train, state).run(0, True, Checkpoints()))
    masks = head.cso.population * (1 + 2 * head.cso.iterations)
    pyramids = []

    def set_up() -> None:
        curves = head.curves([clip.load() for clip in train.clips], state)
        pyramids.extend(np.concatenate(list(warped_pyramids(curves, own)), axis=2) for own in state["nominals"])

    def refit() -> None:
        for position in good_point_set(REFITS, search.features):
            columns = np.repeat(mask_of(position), head.part_width())
            for features, positive in zip(pyramids, train.targets.T, strict=True):
                vectors = features.compress(columns, axis=2).reshape(len(features), -1)
                vectors -= vectors.mean(axis=0)
                gram = vectors @ vectors.T
                gram /= gram.diagonal().mean()
                for rows in search.plans[0].trains:
                    svm = SVC(C=head.settings[LieSettings].c, kernel="precomputed", class_weight="balanced")
                    svm.fit(gram[rows][:, rows], positive[rows]).decision_function(gram[~rows][:, rows])

    theirs = _processor_seconds(set_up) + _processor_seconds(refit) * masks / REFITS
    baseline = f"baseline, a fresh Gram matrix and scikit-learn for each mask: {theirs:.0f} s"
    return Row(f"lie-cso: a search of {masks:,} masks, set-up included", f"{ours:.1f} s", baseline)


class _Chooser(JpCsoHead):
    """`jp-cso` with its joints chosen in another way."""

    def __init__(self, settings: Settings, choose: Callable[[Loss, int], object]) -> None:
        super().__init__(settings)
        self.choose = choose

    def fit_curves(self, pool: Pool, train: Training) -> Arrays:
        splits = inner_folds(train.targets, train.groups, self.cso.inner_folds, 0)
        loss = self.stand_in(train.clips, train.targets).loss(splits)
        return {"joints": np.sort(self.choose(loss, len(self.layout.joints)))}


def _choices_of_joints(name: str, dataset: Dataset, settings: Settings, clips: Training) -> Row:
    """The mean accuracy of the real classifier over the ten published splits."""

    def accuracy(head: Head) -> str:
        right = []
        for fold in dataset.folds:
            train, test = (clips.subset(np.array(rows)) for rows in (fold.train, fold.test))
            scores = head.score(head.fit(Pool(), train), [clip.load() for clip in test.clips])
            right.append(np.mean(scores.argmax(axis=1) == test.targets.argmax(axis=1)))
        return f"{100 * np.mean(right):.1f}"

    few, random = settings.updated({"cso.joints": JOINTS}), np.random.default_rng(0)
    others = {
        "all": JpHead(settings),
        "greedy": _Chooser(few, lambda loss, total: greedy_order(loss, total, JOINTS)),
        "random": _Chooser(few, lambda loss, total: joints_of(random.random(total), JOINTS)),
        "lie-cso": LieCsoHead(few),
    }
    baseline = ", ".join(f"{choice} {accuracy(head)}" for choice, head in others.items())
    return Row(f"jp-cso: {JOINTS} joints of {name}", accuracy(JpCsoHead(few)), baseline)
