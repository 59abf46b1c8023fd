"""Stacked independent subspace analysis on densely sampled blocks (Qu et al. 2016, after Le et al. 2011)."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt

from hardist.core.arrays import Arrays, nest, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.features import FeatureHandle
from hardist.core.pool import Held, Pool, doing
from hardist.core.settings import Settings
from hardist.errors import InputError, NoMotionError
from hardist.learning.kmeans import count_rows
from hardist.methods.base import Recipe, Training
from hardist.methods.isa import layers as stacked_isa
from hardist.methods.isa.blocks import BlockSampler, shrink
from hardist.methods.isa.filters import load_filters
from hardist.methods.kernel import SvmSettings
from hardist.methods.sampling import sample_rows
from hardist.methods.video_input import VideoInput
from hardist.methods.words import BagOfWords, Shares, WordSettings
from hardist.readers.video import Frame, VideoSettings

if TYPE_CHECKING:
    from hardist.report.view import Panel, View

FRAMES, FRAME_SHIFT = 10, 4
"""The length of a first-layer block, and how much longer a second-layer block is."""
ROWS_A_TASK = 25_000
"""Enough rows that a gradient step on an eighth of them outweighs the cost of a task."""
_CLIPS_WEIGHED, _BLOCKS_WEIGHED = 100, 4000

Scale = tuple[Annotated[float, Field(ge=1)], PositiveInt]


class IsaSettings(WordSettings):
    section: ClassVar[str] = "isa"

    short_side: int = Field(45, ge=0, description="Frames are shrunk further, to this; 0 keeps `video.short_side`.")
    block: int = Field(
        8, ge=4, le=24, multiple_of=4, description="The side of a first-layer block; the second's is a quarter longer."
    )
    stride: tuple[PositiveInt, PositiveInt] = Field((5, 7), description="From block to block, in pixels and in frames.")
    scales: tuple[Scale, ...] = Field(
        ((1, 1), (1.414, 1), (1, 2)), min_length=1, description="Pairs of factors to shrink by, in space and in time."
    )
    least_change: float = Field(
        0.5, ge=0, description="Blocks that change by fewer grey levels from frame to frame are passed over."
    )
    layers: Literal[1, 2] = Field(2, description="Layers in the stack.")
    top_share: float = Field(
        0.5, gt=0, le=1, description="The second layer's share of a descriptor's variance; 1 is the paper's, alone."
    )
    components: tuple[PositiveInt, PositiveInt] = Field((300, 200), description="Each layer's number of filters.")
    subspace: tuple[PositiveInt, PositiveInt] = Field((2, 4), description="Each layer's subspace size; 1 is ICA.")
    blocks: int = Field(50_000, ge=1, description="Random blocks that each layer is trained on.")
    steps: int = Field(120, ge=1, description="Gradient steps for each layer. Each sees an eighth of the blocks.")
    filters: str | None = Field(None, description="Filters from `hardist learn-filters`, used in place of learning.")
    strips: int = Field(3, ge=1, le=4, description="Horizontal strips of the frame whose words are counted apart.")
    words: int = Field(3000, ge=1, le=8000, description="Words in the codebook.")
    sample: int = Field(100_000, ge=1, description=WordSettings.model_fields["sample"].description)
    keep: Shares = Field((1.0,), description=WordSettings.model_fields["keep"].description)
    width: float = Field(1, gt=0, description=WordSettings.model_fields["width"].description)


class IsaInput(VideoInput):
    """A clip's features are only its small grey frames, since all that follows is learnt from the training clips."""

    sections = VideoSettings, IsaSettings

    def extractor(self) -> "_SmallFrames":
        return _SmallFrames(self.settings[IsaSettings].short_side)

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "isa", {"version": 1, "short_side": self.settings[IsaSettings].short_side}


class IsaHead(BagOfWords):
    name = "isa"
    sections = IsaSettings, SvmSettings
    word_settings = IsaSettings
    sensitivity = "isa.least_change"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.isa = settings[IsaSettings]
        for layer, (size, subspaces, inputs) in enumerate(self._shapes(), 1):
            if size * subspaces != self.isa.components[layer - 1] or size * subspaces >= inputs:
                raise InputError(
                    f"Setting 'isa.components' cannot be {self.isa.components[layer - 1]} for layer {layer}. "
                    f"Give a multiple of its 'isa.subspace', {size}, that is less than its {inputs} inputs."
                )

    def reach(self) -> tuple[int, int]:
        steps = [time for _, time in self.isa.scales]
        return (FRAMES + FRAME_SHIFT) * max(steps), self.isa.stride[1] * math.lcm(*steps)

    def fit_key(self) -> Any:
        return [super().fit_key(), self.saved_filters]

    def encoder_key(self) -> Any:
        return [super().encoder_key(), self.saved_filters]

    @property
    def saved_filters(self) -> Arrays:
        """The filters that `hardist learn-filters` made from other footage, if the settings name any."""
        return load_filters(self.isa.filters) if self.isa.filters else {}

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.isa.panels import panels

        return panels(view)

    def sampler(self, layers: int) -> BlockSampler:
        """Create the sampler of blocks for a stack of this many layers."""
        side = self.isa.block
        shift = (FRAME_SHIFT, side // 4, side // 4) if layers == 2 else None
        return BlockSampler((FRAMES, side, side), shift, self.isa.scales, self.isa.least_change)

    def training_blocks(self, pool: Pool, clips: Sequence[FeatureHandle], below: list[Arrays]) -> list[Held]:
        """Sample random blocks as input for the layer on top of those `below`."""
        layer = len(below) + 1
        draw = partial(_draw_rows, self.sampler(layer), below)
        return sample_rows(pool, clips, draw, self.isa.blocks, self.settings.seed + layer, ROWS_A_TASK)

    def learn_filters(self, pool: Pool, clips: Sequence[FeatureHandle], checkpoints: Checkpoints) -> Arrays:
        """Train the layers in turn. It needs no labels."""
        layers: dict[str, Arrays] = {}
        for name in self._layer_names():
            with doing("filters"):
                layers[name] = checkpoints.cached(name, partial(self._fit_layer, pool, clips, [*layers.values()]))
        return nest(**layers)

    def sampled_clips(self, clips: int) -> Sequence[int]:
        """Name none: each layer draws a sample of its own, and together they read most clips."""
        return ()

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        saved = self.saved_filters
        filters = self._checked(saved) if saved else self.learn_filters(pool, train.clips, train.checkpoints)
        return self.fit_codebook(pool, train, filters | self._layer_weights(pool, train, filters))

    def draw(self, state: Arrays, arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
        parts = self.sampler(self.isa.layers).random(arrays["grey"], count, random)
        return self.descriptors(state, {"parts": parts})["descriptors"]

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        """Turn blocks into words a batch at a time, keeping only the words."""
        pixels, frames = self.isa.stride
        described = []
        for blocks in self.sampler(self.isa.layers).dense(features["grey"], (frames, pixels, pixels)):
            words = super().describe(state, {"parts": blocks.parts})["words"]
            strips = (blocks.height * self.isa.strips).astype(np.int32)
            described.append(
                (words, strips, blocks.time.astype(np.int32), np.sqrt(blocks.change + 0.01, dtype=np.float32))
            )
        words, strips, time, weights = map(np.concatenate, zip(*described, strict=True))
        return {"words": words, "strips": strips, "time": time, "weights": weights, "frames": features["frames"]}

    def descriptors(self, state: Arrays, arrays: Arrays) -> Arrays:
        """Compute the descriptors of some blocks' `parts`, rather than of a whole clip."""
        layers = [part(state, name) for name in self._layer_names()]
        rows = stacked_isa.descriptors(arrays["parts"], layers)
        if (weights := state.get("layer_weights")) is not None:
            rows = rows[:, : len(weights)] * weights
        return {"descriptors": rows}

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        """Encode a clip as one histogram of words for each strip, side by side."""
        count = len(state["codebook/centres"])
        bins = described["strips"] * count + described["words"]
        votes = np.bincount(bins, described["weights"], self.isa.strips * count) ** self.isa.power
        return (votes / max(votes.sum(), 1e-30)).astype(np.float32)

    def _layer_weights(self, pool: Pool, train: Training, filters: Arrays) -> Arrays:
        """Weight the two layers. Unweighted, the first one's 100 whitened axes would drown the second's activations."""
        if self.isa.layers == 1:
            return {}
        sample = sample_rows(
            pool,
            train.clips[:: -(-len(train.clips) // _CLIPS_WEIGHED)],
            partial(self.draw, filters),
            _BLOCKS_WEIGHED,
            self.settings.seed,
        )
        variances = pool.call(_variances, sample)
        weights = stacked_isa.layer_weights(variances, filters["layer2/filters"].shape[1], self.isa.top_share)
        return {"layer_weights": np.trim_zeros(weights, "b") if weights.any() else np.ones_like(weights)}

    def _layer_names(self) -> list[str]:
        return ["layer1", "layer2"][: self.isa.layers]

    def _shapes(self) -> list[tuple[int, int, int]]:
        """List the shape of each layer's filters."""
        first, second = (count // size for count, size in zip(self.isa.components, self.isa.subspace, strict=True))
        shapes = [(self.isa.subspace[0], first, FRAMES * self.isa.block**2), (self.isa.subspace[1], second, 8 * first)]
        return shapes[: self.isa.layers]

    def _fit_layer(self, pool: Pool, clips: Sequence[FeatureHandle], below: list[Arrays]) -> Arrays:
        blocks = self.training_blocks(pool, clips, below)
        if not count_rows(pool, blocks):
            raise NoMotionError(self.name, self.sensitivity)
        components, size = self.isa.components[len(below)], self.isa.subspace[len(below)]
        return stacked_isa.fit_layer(
            pool, blocks, components=components, size=size, steps=self.isa.steps, seed=self.settings.seed
        )

    def _checked(self, saved: Arrays) -> Arrays:
        layers = {name: part(saved, name) for name in self._layer_names()}
        for (name, layer), (size, subspaces, inputs) in zip(layers.items(), self._shapes(), strict=True):
            needed = {"filters": (size, subspaces, inputs), "mean": (inputs,), "axes": (size * subspaces // 2, inputs)}
            if {key: array.shape for key, array in layer.items()} != needed:
                found = f"the shape {layer['filters'].shape}" if "filters" in layer else "no filters"
                raise InputError(
                    f"{self.isa.filters}: {name} has {found}, but the settings need {needed['filters']}. Give "
                    "'isa.layers', 'isa.block', 'isa.components' and 'isa.subspace' as in the filters' zarr.json."
                )
        return nest(**layers)


ISA = Recipe({"video": IsaInput}, IsaHead)


def _variances(blocks: Sequence[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(blocks)
    return rows.var(axis=0) if len(rows) else np.zeros(rows.shape[1])


def _draw_rows(
    sampler: BlockSampler, below: list[Arrays], arrays: Arrays, count: int, random: np.random.Generator
) -> np.ndarray:
    return stacked_isa.training_rows(sampler.random(arrays["grey"], count, random), below)


class _SmallFrames:
    def __init__(self, short_side: int) -> None:
        self._short_side = short_side or math.inf
        self._frames: list[np.ndarray] = []

    def push(self, frame: Frame) -> None:
        self._frames.append(shrink(frame.grey, max(min(frame.grey.shape) / self._short_side, 1)))

    def finish(self) -> Arrays:
        count = len(self._frames)
        return {"grey": np.stack(self._frames), "time": np.arange(count, dtype=np.int32), "frames": np.array(count)}
