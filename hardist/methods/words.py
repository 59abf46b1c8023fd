"""What the bag-of-words methods share: a K-means codebook, histograms of chosen words and a chi-squared kernel."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hardist.core.arrays import Arrays, nest, part
from hardist.core.pool import Pool
from hardist.core.settings import ONE_OR_SEVERAL, Section
from hardist.errors import NoMotionError
from hardist.learning.codebook import nearest_words
from hardist.learning.kernels import chi_squared_kernel, mean_distance
from hardist.learning.kmeans import count_rows, kmeans
from hardist.learning.word_choice import Criterion, best_words
from hardist.methods.base import Training
from hardist.methods.kernel import KernelHead
from hardist.methods.sampling import random_rows, sample_rows, sampled_clips

Shares = Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1), ONE_OR_SEVERAL]


class WordSettings(Section):
    """The base of a bag-of-words method's own section."""

    words: int = Field(
        0, ge=0, le=16_000, description="Words in the codebook. 0 takes 8 x the root of the descriptors sampled."
    )
    sample: int = Field(250_000, ge=1, description="Training descriptors that K-means sees, at most.")
    keep: Shares = Field(
        (0.8, 1.0, 0.6), description="The share of the words to keep. Inner folds choose among several."
    )
    criterion: Criterion = Field("improved-gain", description="The score by which words are kept.")
    power: float = Field(0.5, gt=0, le=1, description="Counts are raised to this power, to damp bursts of one word.")
    width: float = Field(2, gt=0, description="The kernel's A, in units of the mean distance between training clips.")


class BagOfWords(KernelHead):
    """A head that counts the words of local descriptors.

    A subclass gives `word_settings` and `descriptors`. If its descriptors depend on something learnt, it also
    overrides `fit_encoder` to learn that first and pass it to `fit_codebook`.
    """

    word_settings: ClassVar[type[WordSettings]]
    sensitivity: ClassVar[str] = "its threshold"
    """The setting to lower when clips give no descriptors."""

    @abstractmethod
    def descriptors(self, state: Arrays, arrays: Arrays) -> Arrays:
        """Return a clip's `time`, `frames` and (n, d) `descriptors`, and (n,) `weights` if their votes differ."""

    def mirror_choices(self) -> list[bool]:
        """List whether the kernel may treat a clip and its mirror image alike. Inner folds choose if both are listed.

        A method that allows True gives `mirrored` too in `descriptors`: those of the clip flipped left for right.
        """
        return [False]

    def draw(self, state: Arrays, arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw at most `count` of a clip's descriptors, for K-means."""
        return random_rows(self.descriptors(state, arrays)["descriptors"], count, random)

    def sampled_clips(self, clips: int) -> Sequence[int]:
        return sampled_clips(clips, self.settings[self.word_settings].sample, self.settings.seed)

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        return self.fit_codebook(pool, train, {})

    def fit_codebook(self, pool: Pool, train: Training, state: Arrays) -> Arrays:
        """Fit a codebook and add it to `state`, which holds what `descriptors` needs."""
        settings = self.settings[self.word_settings]
        seed = self.settings.seed
        blocks = sample_rows(pool, train.clips, partial(self.draw, state), settings.sample, seed)
        rows = count_rows(pool, blocks)
        if not rows:
            raise NoMotionError(self.name, self.sensitivity)
        # Growing with the root gives more data both more words and more descriptors for each word.
        words = settings.words or round(8 * min(rows, settings.sample) ** 0.5)
        return state | nest(codebook=kmeans(pool, blocks, words, seed=seed))

    def encoder_key(self) -> Any:
        return self.settings[self.word_settings].model_dump(mode="json", exclude={"keep", "criterion", "width"})

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        rows = dict(self.descriptors(state, features))
        codebook = part(state, "codebook")
        rows["words"], _ = nearest_words(rows.pop("descriptors"), codebook)
        if "mirrored" in rows:
            rows["mirrored_words"], _ = nearest_words(rows.pop("mirrored"), codebook)
        return rows

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        """Encode a clip as its histogram of words, followed by that of its mirror image if the kernel may need it."""
        views = [described[name] for name in ("words", "mirrored_words") if name in described]
        counts = np.stack([np.bincount(v, described.get("weights"), len(state["codebook/centres"])) for v in views])
        return _l1_normalised(counts ** self.settings[self.word_settings].power).ravel()

    def kernel_options(self) -> list[Any]:
        return list(product(self.mirror_choices(), self.settings[self.word_settings].keep))

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: Any) -> Arrays:
        settings = self.settings[self.word_settings]
        mirror, keep = option
        histograms = self._histograms(vectors, mirror)
        count = max(1, round(keep * histograms.shape[1]))
        kept = best_words(histograms, targets.repeat(1 + mirror, axis=0), criterion=settings.criterion, count=count)
        scale = settings.width * mean_distance(_l1_normalised(histograms[:: 1 + mirror].take(kept, axis=1)))
        return {"kept": kept, "scale": np.array(scale), "mirror": np.array(mirror)}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Compute the chi-squared kernel.

        With mirror images it is the mean of the four pairings, which is still valid.
        """
        mirror = bool(parameters["mirror"])

        def chosen(vectors: np.ndarray) -> np.ndarray:
            return _l1_normalised(self._histograms(vectors, mirror).take(parameters["kept"], axis=1))

        left = chosen(a)
        gram = chi_squared_kernel(left, left if a is b else chosen(b), scale=float(parameters["scale"]))
        return (gram[::2, ::2] + gram[::2, 1::2] + gram[1::2, ::2] + gram[1::2, 1::2]) / 4 if mirror else gram

    def _histograms(self, vectors: np.ndarray, mirror: bool) -> np.ndarray:
        """Split vectors into a histogram for each clip, followed by one for its mirror image if `mirror`."""
        words = vectors.shape[1] // (1 + any(self.mirror_choices()))
        return vectors.reshape(-1, words) if mirror else vectors[:, :words]


def _l1_normalised(counts: np.ndarray) -> np.ndarray:
    """Normalise histograms to sum to 1. An empty one stays empty."""
    counts = counts.astype(np.float32, copy=False)
    return counts / counts.sum(axis=-1, keepdims=True).clip(min=1e-30)
