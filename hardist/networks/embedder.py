"""A frozen image or video network from transformers. This is the only module that imports PyTorch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from hardist.core import pulse
from hardist.errors import InputError
from hardist.networks.weights import find_weights

_IMAGE_FRAMES = 4
"""Frames of a window that a model of single images is shown."""


class Network:
    """Turns `frames` RGB pictures, best given with a short side of `side` pixels, into one vector."""

    def __init__(self, folder: Path, device: str, dtype: torch.dtype) -> None:
        # Naming the attention keeps a model's configuration from asking for a kernel from the hub.
        model, loading = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            attn_implementation="eager",
            dtype=dtype,
            output_loading_info=True,
        )
        # Classifiers are saved without the pooling layer, which would be left with random weights.
        missing = loading["missing_keys"]
        self._pooled = not any("pooler" in key for key in missing)
        if lost := sorted(key for key in missing if "pooler" not in key):
            raise ValueError(f"its weights lack {lost[0]}")
        # Of a model of pictures and text, only the tower that sees is kept. It takes a flat batch of frames.
        self._flat = hasattr(model, "vision_model")
        self._model = (model.vision_model if self._flat else model).to(device).eval()
        self._processor = transformers.AutoImageProcessor.from_pretrained(
            folder, trust_remote_code=False, backend="pil"
        )
        size = self._processor.size
        self.side: int = size.get("shortest_edge") or size.get("height") or 0
        self.frames: int = getattr(self._model.config, "num_frames", _IMAGE_FRAMES)
        self._device, self._dtype = device, dtype

    def __call__(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """(d,) float32 for (H, W, 3) uint8 pictures, after the model's own resizing, cropping and normalising."""
        pixels = self._processor(list(pictures), return_tensors="pt", input_data_format="channels_last")["pixel_values"]
        pixels = pixels.flatten(end_dim=-4) if self._flat else pixels
        with torch.inference_mode():
            vectors = self._summary(self._model(pixel_values=pixels.to(self._device, self._dtype)))
            return vectors.flatten(1).float().mean(dim=0).cpu().numpy()

    def _summary(self, output: Any) -> torch.Tensor:
        if not self._pooled:
            return output.last_hidden_state[:, 0]
        pooled = output.get("pooler_output")
        return output.last_hidden_state.mean(dim=1) if pooled is None else pooled


@lru_cache(maxsize=4)
def load_network(model: str, revision: str, device: str, precision: str) -> Network:
    """The network, loaded once in a process. `device` and `precision` may be "auto"."""
    with pulse.excused():
        folder, _ = find_weights(model, revision)
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("embed.device is 'cuda', but PyTorch finds no GPU on a worker. Set it to 'auto' or 'cpu'.")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = torch.bfloat16 if precision == "auto" and has_bfloat16(device) else torch.float32
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return Network(folder, device, dtype)
    except (ImportError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise InputError(
            f"{model} cannot be loaded: {str(error).strip().splitlines()[0]} "
            "Set embed.model to an image or video model that transformers runs without code of the model's own."
        ) from None


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies in bfloat16. Where that is emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
