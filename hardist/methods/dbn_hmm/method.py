"""Limb angles, a deep belief network, and a left-to-right HMM for each action (Yang et al. 2019)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays, part
from hardist.core.pool import Pool, batches
from hardist.core.segments import Segments
from hardist.core.settings import Section
from hardist.learning.hmm import Chains
from hardist.methods.base import Training
from hardist.methods.dbn_hmm.dbn import BATCH
from hardist.methods.dbn_hmm.hybrid import Hybrid, fit_hybrid
from hardist.methods.dbn_hmm.limb_angles import REACH, limb_features
from hardist.methods.sequence import SequenceHead
from hardist.methods.skeleton_input import SkeletonHead, skeleton_recipe
from hardist.readers.poses.reading import SkeletonSettings
from hardist.vision.augmentation import augmented
from hardist.vision.joins import blended

_FRAMES_A_STATE, _FEWEST_STATES = 4, 3
_CLIPS_JOINED = 8
_FEWEST_BATCHES = 20
"""An epoch of a very small training set is made this long."""

LabelledPoses = tuple[np.ndarray, Segments]
"""Joints, and their timeline."""


class DbnSettings(Section):
    """The network and the HMMs of `dbn-hmm`."""

    section: ClassVar[str] = "dbn"

    angles: Literal["sphere", "plain"] = Field(
        "sphere", description="A limb's direction as a point on the unit sphere, or as the paper's theta and phi."
    )
    turn_hips: bool = Field(
        False, description="Measure angles from the way that the hips face, for cameras that training never shows."
    )
    layers: int = Field(2, ge=1, le=8, description="Conditional RBMs in the stack.")
    units: int = Field(128, ge=1, le=4096, description="Hidden units in each.")
    order: int = Field(2, ge=1, le=16, description="Earlier frames that set the biases of each.")
    lag: int = Field(4, ge=1, le=100, description="How far apart those frames are.")
    states: int = Field(
        20, ge=1, le=100, description="The most states of an action. It gets one for every 4 frames of its median clip."
    )
    pretraining: int = Field(3, ge=0, description="Epochs of contrastive divergence for each layer; 0 skips it.")
    epochs: int = Field(40, ge=1, description="Epochs of fine-tuning.")
    dropout: float = Field(0.2, ge=0, lt=1, description="The share of inputs hidden during fine-tuning.")
    realignments: int = Field(1, ge=0, le=100, description="How often Viterbi assigns the frames to states anew.")
    variations: int = Field(
        24, ge=0, description="Copies of each clip at another pace and angle, as far as dbn.frames has room for them."
    )
    mirror: bool = Field(True, description="Whether a third of those copies are mirrored.")
    frames: int = Field(
        400_000, ge=1000, description="The most frames to learn from. Past it, classes give equal numbers of clips."
    )


class DbnHmmHead(SkeletonHead, SequenceHead):
    name = "dbn-hmm"
    sections = (SkeletonSettings, DbnSettings)

    @cached_property
    def dbn(self) -> DbnSettings:
        return self.settings[DbnSettings]

    def reach(self) -> tuple[int, int]:
        return REACH + -(-self.dbn.layers * self.dbn.order * self.dbn.lag // 2), 1

    def fit(self, pool: Pool, train: Training) -> Arrays:
        return pool.call(self._fit, train)

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        emissions = Hybrid.from_arrays(state).emissions(self._features(features["joints"]))
        return {"emissions": emissions, "time": features["time"], "frames": features["frames"]}

    def chains(self, state: Arrays) -> Chains:
        return Chains(**part(state, "chains"))

    def _features(self, joints: np.ndarray) -> np.ndarray:
        hips = self.layout.hips if self.dbn.turn_hips else None
        return limb_features(joints, bones=self.bones, hips=hips, on_sphere=self.dbn.angles == "sphere")

    def _fit(self, train: Training) -> Arrays:
        dbn = self.dbn
        random = np.random.default_rng(self.settings.seed)
        groups, originals = zip(*_sequences(train, dbn.frames, random), strict=True)
        bouts = Segments.concatenate(timeline for _, timeline in originals)
        frames = int(bouts.lengths.sum())
        medians = [np.median(bouts.lengths[bouts.label == label]) for label in range(train.targets.shape[1])]
        fewest = _FEWEST_STATES if train.background else _FEWEST_STATES + 2
        states = [min(max(int(median // _FRAMES_A_STATE), fewest), dbn.states) for median in medians]
        if train.background:
            states[-1] = 1

        sequences = list(originals)
        for copy in range(min(dbn.variations, dbn.frames // frames - 1)):
            mirror = self.layout.mirror if dbn.mirror and copy % 3 == 1 else None
            # Data augmentation. In half of the copies a person's cut clips are joined, like the actions in a recording.
            order = sorted(random.permutation(len(originals)), key=groups.__getitem__)
            for rows in batches(order, 1 if copy % 2 or train.background else _CLIPS_JOINED):
                sequences.append(_augmented(_joined([originals[row] for row in rows], blended), mirror, random))

        epoch = max(frames // BATCH, _FEWEST_BATCHES)
        return fit_hybrid(
            [self._features(joints) for joints, _ in sequences],
            [timeline for _, timeline in sequences],
            states,
            hidden=[dbn.units] * dbn.layers,
            order=dbn.order,
            lag=dbn.lag,
            pretraining_steps=dbn.pretraining * epoch,
            steps=dbn.epochs * epoch,
            dropout=dbn.dropout,
            realignments=dbn.realignments,
            sharp_ends=not train.background,  # An action fades into background.
            random=random,
        ).to_arrays()


DBN_HMM = skeleton_recipe(DbnHmmHead)


def _sequences(train: Training, most: int, random: np.random.Generator) -> Iterator[tuple[int, LabelledPoses]]:
    """Yield sequences of about `most` frames in all, each with its group. Clips cut from one recording are rejoined."""
    labels = train.targets.argmax(axis=1)
    turn = np.empty(len(labels), int)
    for label in np.unique(labels):
        turn[labels == label] = random.permutation(np.count_nonzero(labels == label))
    chosen: dict[int, Arrays] = {}
    # Later turns are taken several at once, in the clips' order, in which those of one recording are quick to load.
    for row in np.argsort(np.floor(8 * np.log(turn + 1)), kind="stable"):
        if most > 0 or not turn[row]:
            chosen[row] = train.clips[row].load()
            most -= len(chosen[row]["time"])

    rows = np.array(sorted(chosen))
    follows = np.array([bool(row - 1 in chosen and chosen[row].get("follows")) for row in rows])
    for run in np.split(rows, np.flatnonzero(~follows)[1:]):
        clips = [(chosen[row]["joints"], Segments.of([0], [len(chosen[row]["time"])], labels[row])) for row in run]
        joints, timeline = _joined(clips, np.concatenate)
        # Background was cut up to look like clips, but its HMM must learn how long it really lasts.
        idle = train.background & (timeline.label == train.targets.shape[1] - 1)
        timeline = timeline[np.append(True, ~(idle[1:] & idle[:-1]))]
        yield train.groups[run[0]], (joints, replace(timeline, end=np.append(timeline.start[1:], len(joints))))


def _joined(sequences: Sequence[LabelledPoses], join: Callable[[Sequence[np.ndarray]], np.ndarray]) -> LabelledPoses:
    joints, timelines = zip(*sequences, strict=True)
    offsets = np.cumsum([0, *map(len, joints[:-1])])
    return join(joints), Segments.concatenate(map(Segments.shifted, timelines, offsets))


def _augmented(sequence: LabelledPoses, mirror: Sequence[int] | None, random: np.random.Generator) -> LabelledPoses:
    joints, timeline = sequence
    changed = augmented(joints, mirror=mirror, random=random)
    return changed, timeline.stretched(len(changed) / len(joints))
