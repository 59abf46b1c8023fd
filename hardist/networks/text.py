"""Words as vectors in the space that a model shares between text and video."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.learning.cosine import unit_rows
from hardist.networks import runtime
from hardist.networks.weights import find_weights

TEXT_FAMILIES = {"xclip": "X-CLIP", "clip": "CLIP", "siglip": "SigLIP", "siglip2": "SigLIP 2"}

_VERSION = 1
_PROMPTS = (
    *("{}", "a person {}", "they {}", "how to {}", "someone is about to {}"),
    *("the action {}", "a video of the action: {}", "a video of a person doing {}"),
)
_EVERYDAY = """
    cooking, eating, drinking, talking, reading, writing, sleeping, driving, dancing, singing, swimming, cleaning,
    shopping, working, waiting, playing, exercising, laughing, crying, looking around, using a phone, using a computer,
    washing hands, getting dressed, opening a door, carrying a bag, riding a bicycle, playing music, playing a sport,
    doing gymnastics, fighting, hugging, gardening, painting, repairing something, feeding an animal,
    watching television, giving a speech, lying down, falling over, turning around, lifting something,
    holding something, making something by hand, playing with a child, a crowd, an empty room, a street, a landscape,
    a face
"""
"""Their mean is what any description has in common. Some clips are close to that, and so to every query."""


def embed_phrases(model: str, revision: str, phrases: Sequence[str]) -> np.ndarray:
    """Embed phrases as directions to compare `Embedding.joint` with. The mean of everyday phrases is subtracted.

    Parameters
    ----------
    model, revision : str
        A model of one of the `TEXT_FAMILIES`, and its exact revision.
    phrases : sequence of str
        Each is put into several prompts, whose vectors are averaged.

    Returns
    -------
    (phrases, p) float32
        Rows of length 1.

    Examples
    --------
    >>> embed_phrases(model, revision, ["climb stairs", "pour"]) @ embedding.joint  # doctest: +SKIP
    array([0.21, 0.02], dtype=float32)
    """
    name = f"text-{digest(_VERSION, revision, _PROMPTS, _EVERYDAY, runtime.machine_key())}"
    folder = runtime.cached(name, partial(_convert, model, revision))
    with runtime.reading_cache(folder):
        everyday = np.load(folder / "everyday.npy")
    return unit_rows(_prompted(folder, phrases) - everyday)


def _prompted(folder: Path, phrases: Sequence[str]) -> np.ndarray:
    from tokenizers import Tokenizer

    with runtime.reading_cache(folder):
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    network = runtime.CompiledNetwork(folder / "text.blob", "float32")
    vectors = []
    for phrase in phrases:
        words = " ".join(phrase.replace("_", " ").lower().split())
        prompts = tokenizer.encode_batch([prompt.format(words) for prompt in _PROMPTS])
        if any(prompt.overflowing for prompt in prompts):
            raise InputError(f"{phrase[:40]!r}... is longer than the network reads. Say it in one short sentence.")
        vectors.append(network(np.array([prompt.ids for prompt in prompts]))[0].mean(axis=0))
    return unit_rows(np.stack(vectors))


def _convert(model: str, revision: str, folder: Path) -> None:
    weights, _ = find_weights(model, revision)
    family = json.loads((weights / "config.json").read_bytes()).get("model_type")
    if family not in TEXT_FAMILIES:
        raise InputError(
            f"{model} does not read text. Set embed.model to a model of one of these families: "
            f"{', '.join(TEXT_FAMILIES.values())}."
        )
    for needed in "tokenizer.json", "tokenizer_config.json":
        if not (weights / needed).exists():
            raise InputError(f"{model} has no {needed}. Save the model's tokenizer into its folder.")

    import torch
    from tokenizers import Tokenizer

    from hardist.networks import conversion
    from hardist.networks.towers import TextTower, loading

    with loading(model):
        tower = TextTower(weights)
        tokenizer = Tokenizer.from_file(str(weights / "tokenizer.json"))
        length = tower.network.config.max_position_embeddings
        pad = json.loads((weights / "tokenizer_config.json").read_bytes())["pad_token"]
        pad = pad["content"] if isinstance(pad, dict) else pad
        # SigLIP was trained at one length, with no mask. CLIP reads from left to right, so padding cannot reach it.
        fixed = family.startswith("siglip")
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad), pad_token=pad, length=length if fixed else None)
        example = torch.tensor([prompt.ids for prompt in tokenizer.encode_batch(list(_PROMPTS))])
        converted = conversion.convert(tower, example, any_shape=not fixed)
    tokenizer.save(str(folder / "tokenizer.json"))
    runtime.CompiledNetwork(converted, "float32").save(folder / "text.blob")
    np.save(folder / "everyday.npy", _prompted(folder, _EVERYDAY.split(",")).mean(axis=0))
