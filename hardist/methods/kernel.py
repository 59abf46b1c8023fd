"""Heads that turn each clip into a vector and classify it by a kernel."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from hardist.core.arrays import Arrays, nest, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import Pool, doing
from hardist.core.settings import ONE_OR_SEVERAL, Section, Settings
from hardist.learning.kernel_svm import fit_kernel_svm
from hardist.learning.vectors import Channel, Support
from hardist.methods.base import Head, Training

ENCODER_CHECKPOINT = "encoder"
"""The name under which an encoder is saved. It has seen no labels, so other fits may share it."""
_SUPPORT_VECTORS = "svm/vectors"
_MAX_SAVED_SHARE = 1 / 20
"""Vectors are saved in OUT only up to this share of the features' size. Larger ones are as quickly encoded again."""


class SvmSettings(Section):
    section: ClassVar[str] = "svm"

    c: Annotated[tuple[PositiveFloat, ...], ONE_OR_SEVERAL] = Field(
        (100, 10, 1), min_length=1, description="Values of C to choose from; the first stands unless clearly beaten."
    )
    inner_folds: int = Field(5, ge=2, description="Folds within the training clips that C and kernels are chosen by.")
    exact_clips: int = Field(
        4000, ge=2, description="With more training clips, a linear model on a feature map is used."
    )
    landmarks: int = Field(1500, ge=2, le=8000, description="Clips that span that feature map.")


MIRROR = (
    "Whether a clip and its mirror image show the same action. By default they do, unless folds within the training "
    "clips clearly say otherwise."
)
"""The description of a method's `mirror` setting."""


def mirror_options(setting: bool | None) -> list[bool]:
    return [True, False] if setting is None else [setting]


class KernelHead(Head):
    """features --describe, encode--> a vector --kernel--> Gram matrix --SVM--> scores"""

    caution: float = 1
    """How many times the usual margin another kernel or C needs in order to replace the first."""

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        """Learn, without labels, the state that `describe` and `encode` use: a codebook, filters or a mixture."""
        return {}

    def encoder_key(self) -> Any:
        """Return, as JSON, the settings that change the vectors. Runs and variants with equal keys share vectors."""
        return self.settings.dump(kind for kind in self.sections if kind is not SvmSettings)

    @abstractmethod
    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        """Encode one clip as a vector."""

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray:
        return self.encode(state, described).astype(np.float32)

    def kernel_options(self) -> Sequence[Any]:
        """List the kernels for inner cross-validation to choose from. The first is kept unless clearly beaten."""
        return [None]

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: Any) -> Arrays:
        """Fit the kernel's parameters. This may use the labels, since every inner fold fits them again."""
        return {}

    @abstractmethod
    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Compute the (len(a), len(b)) Gram matrix. A vector with itself gives about 1."""

    def condensed(self, parameters: Arrays, support: Support) -> Support:
        """Reduce the support vectors to fewer with the same scores, if possible. A linear kernel needs one a class."""
        return support

    def fit_ahead(self, pool: Pool, train: Training) -> None:
        _kept_encoder(pool, self, train)

    def fit(self, pool: Pool, train: Training) -> Arrays:
        encoder, channel = fit_channel(pool, self, train)
        return encoder | fit_on_channels(pool, self.settings, [channel], train)[0]

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        vectors = np.stack([self.encode(state, clip) for clip in clips])
        gram = self.kernel(part(state, "kernel"), vectors, state[_SUPPORT_VECTORS])
        return np.asarray(gram @ state["svm/coefficients"] + state["svm/intercepts"])


def support_vector_bytes(state: Arrays) -> int:
    """Sum the sizes of the support vectors in any head's state, those of a fusion's parts included."""
    return sum(array.nbytes for name, array in state.items() if name.endswith(_SUPPORT_VECTORS))


def fit_on_channels(pool: Pool, settings: Settings, channels: Sequence[Channel], train: Training) -> list[Arrays]:
    """Fit one SVM on a weighted sum of the channels' kernels. Give each one's part, whose scores add up."""
    options = settings[SvmSettings].model_dump()
    shares = fit_kernel_svm(pool, channels, train.targets, train.groups, seed=settings.seed, **options)
    return [nest(kernel=share.kernel, svm=share.svm) for share in shares]


def fit_channel(pool: Pool, head: KernelHead, train: Training) -> tuple[Arrays, Channel]:
    """Fit a head's encoder, and give it with the training clips as it encodes them."""
    encoder = _kept_encoder(pool, head, train)
    with doing("encoder"):
        encode = partial(_encode_block, head, pool.share(encoder), _encoder_checkpoints(head, train))
    return encoder, Channel(head, list(enumerate(train.clips)), encode)


def _kept_encoder(pool: Pool, head: KernelHead, train: Training) -> Arrays:
    """Fit a head's encoder, or find its checkpoint."""
    checkpoints = _encoder_checkpoints(head, train)
    with doing("encoder"):
        return checkpoints.cached(
            ENCODER_CHECKPOINT, lambda: head.fit_encoder(pool, replace(train, checkpoints=checkpoints))
        )


def _encoder_checkpoints(head: KernelHead, train: Training) -> Checkpoints:
    return train.checkpoints.within(head.name, train.cache_keys.get(head.name), head.settings.seed, head.encoder_key())


def _encode_block(
    head: KernelHead, encoder: Arrays, checkpoints: Checkpoints, clips: Sequence[tuple[int, FeatureHandle]]
) -> np.ndarray:
    """Encode some training clips, each given with its position, or load their saved vectors."""
    rows, handles = zip(*clips, strict=True)
    name = f"vectors-{digest(rows)}"
    if saved := checkpoints.get(name):
        return saved["vectors"]
    encoded = []
    feature_bytes = 0
    for features in load_each(handles):
        encoded.append(head.encode(encoder, head.describe(encoder, features)))
        feature_bytes += sum(array.nbytes for array in features.values())
    vectors = np.stack(encoded)
    if vectors.nbytes <= _MAX_SAVED_SHARE * feature_bytes:
        checkpoints.put(name, {"vectors": vectors})
    return vectors
