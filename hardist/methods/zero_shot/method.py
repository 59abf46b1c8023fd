"""`zero-shot`: a clip's score for a class is its cosine to the class's name, on the features of `embed`."""

from collections.abc import Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Pool
from hardist.errors import InputError
from hardist.learning.cosine import unit_rows
from hardist.methods.base import Head, Recipe, Training
from hardist.methods.embed.extractor import mean_row
from hardist.methods.embed.method import EmbedInput, EmbedSettings


class ZeroShotHead(Head):
    """Its state is `phrases`, (classes, p): each class's direction in the space that video shares with text."""

    name = "zero-shot"
    multilabel = False

    def fit(self, pool: Pool, train: Training) -> Arrays:
        raise InputError(
            "The method 'zero-shot' is not trained. Make its model with `hardist zero-shot CLASS... --out MODEL`, "
            "and score that with `hardist evaluate`."
        )

    def state_for(self, phrases: Sequence[str]) -> Arrays:
        """Build the state that scores these phrases. The settings must already be pinned."""
        from hardist.networks.text import embed_phrases

        embed = self.settings[EmbedSettings]
        return {"phrases": embed_phrases(embed.model, embed.revision, phrases)}

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray:
        """Give one clip's vector, of length 1."""
        return unit_rows(mean_row(described["joint"])[None])[0]

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        return np.asarray(np.stack([self.vector(state, clip) for clip in clips]) @ state["phrases"].T)


ZERO_SHOT = Recipe({"video": EmbedInput}, ZeroShotHead)
