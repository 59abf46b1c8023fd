"""The vision tower of a transformers model and, where it has one, its text tower, as plain PyTorch modules."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from torch.nn.functional import linear, normalize

from hardist.errors import InputError
from hardist.networks.drawn_windows import drawn_window
from hardist.networks.preprocessing import Preprocessing, saved_settings
from hardist.networks.text import TEXT_FAMILIES

_IMAGE_FRAMES = 4
"""Frames of a window that a model of single images is shown."""
_MOST_FREE_FRAMES = 16
"""Frames for a video model that takes any number, as V-JEPA 2 does."""


@contextmanager
def loading(model: str, setting: str = "embed.model") -> Iterator[None]:
    """Explain whatever goes wrong as transformers loads or first runs a model."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except ImportError as error:
        raise InputError(f"{model} needs a package that is not installed: {_first_line(error)}") from None
    except (AttributeError, KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise InputError(
            f"{model} cannot be loaded: {_first_line(error)} "
            f"Set {setting} to a model of the right kind that transformers runs without code of the model's own."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _load(folder: Path) -> tuple[Any, bool]:
    """Load a model, and tell whether it was saved with its pooling layer. Classifiers are not."""
    # Naming the attention keeps a model's configuration from asking for a kernel from the hub.
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="eager",
        dtype=torch.float32,
        output_loading_info=True,
    )
    if lost := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"its weights lack {lost[0]}.")
    with suppress(ValueError):  # Convolutional networks have no attention.
        model.set_attn_implementation("sdpa")
    return model.eval().requires_grad_(False), not report["missing_keys"]


class VisionTower(torch.nn.Module):
    """Windows of video to vectors.

    `forward(*inputs(windows))` gives (windows, steps, d), where a video model has one step and any other a step for
    each frame; and (windows, p) unit vectors in the space that the model shares with text, if it has one.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model, self._pooled = _load(folder)
        self._family = model.config.model_type
        self.network = getattr(model, "vision_model", model)
        self.projection = getattr(model, "visual_projection", torch.nn.Identity())
        self.integration = model.mit if self._family == "xclip" else None
        config = self.network.config
        self._takes_video = self._family == "vjepa2" or (self.network is model and hasattr(config, "num_frames"))
        free_frames = min(getattr(config, "frames_per_clip", _IMAGE_FRAMES), _MOST_FREE_FRAMES)
        self.frames: int = getattr(config, "num_frames", free_frames)

        if self._family == "vit_mae":
            config.mask_ratio = 0.0
        if self._family in ("clip", "xclip"):
            # Only the class token is read, so the last perceptron need not see the others.
            self.network.encoder.layers[-1].mlp.register_forward_pre_hook(lambda _, tokens: tokens[0][:, :1])
        for layer in self.network.modules():
            if _cuts_patches(layer):
                layer.forward = partial(_project_patches, layer)

        self._processor = _processor(folder)
        settings = self._processor.to_dict() if self._processor else saved_settings(folder)
        self.side = _side(settings)
        self.preprocessing = Preprocessing.from_settings(settings)
        """None where only the model's own processor does the right thing."""
        if self._processor and not self._preprocessing_agrees():
            self.preprocessing = None
        if not self._processor and not self.preprocessing:
            raise ImportError("torchvision, for its processor.")

    def inputs(self, windows: Sequence[Sequence[np.ndarray]]) -> list[torch.Tensor]:
        """Prepare the input of `forward` from windows of `frames` (H, W, 3) uint8 pictures. Axis 0 counts frames."""
        if self.preprocessing:
            return [torch.from_numpy(np.concatenate([self.preprocessing.cropped(window) for window in windows]))]
        return [torch.cat(parts) for parts in zip(*map(self._processed, windows), strict=True)]

    def forward(self, pixels: torch.Tensor, *more: torch.Tensor) -> tuple[torch.Tensor, ...]:
        windows = pixels.shape[0] // self.frames
        pixels = self._normalised(pixels) if self.preprocessing else pixels
        pixels = pixels.to(self.network.dtype)
        output = self._run(pixels.unflatten(0, (windows, self.frames)) if self._takes_video else pixels, more)
        steps = self._summary(output).flatten(1).unflatten(0, (windows, -1))
        if self._family not in TEXT_FAMILIES:
            return (steps.float(),)
        projected = self.projection(steps)
        joint = normalize(projected.mean(dim=1).float(), dim=-1)
        if self.integration is not None:
            joint = normalize(joint + normalize(self.integration(projected).pooler_output.float(), dim=-1), dim=-1)
        return steps.float(), joint

    def _run(self, pixels: torch.Tensor, more: Sequence[torch.Tensor]) -> Any:
        if self._family == "vjepa2":
            return self.network.encoder(pixels)
        if self._family == "vit_mae":
            # It shuffles its patches by this, which is otherwise random.
            patches = self.network.embeddings.patch_embeddings.num_patches
            return self.network(pixels, noise=torch.arange(patches, device=pixels.device).expand(len(pixels), -1))
        return self.network(pixels, *more)

    def _summary(self, output: Any) -> torch.Tensor:
        if not self._pooled:
            return output.last_hidden_state[:, 0]
        pooled = output.get("pooler_output")
        return output.last_hidden_state.mean(dim=1) if pooled is None else pooled

    def _normalised(self, pictures: torch.Tensor) -> torch.Tensor:
        assert self.preprocessing
        gain, offset = torch.tensor([self.preprocessing.gain, self.preprocessing.offset], device=pictures.device)
        return pictures.permute(0, 3, 1, 2).float() * gain[:, None, None] + offset[:, None, None]

    def _processed(self, pictures: Sequence[np.ndarray]) -> list[torch.Tensor]:
        made = self._processor(list(pictures), return_tensors="pt", input_data_format="channels_last")
        if "spatial_shapes" in made:  # NaFlex takes patches, with their mask and their grid.
            return [made["pixel_values"], made["pixel_attention_mask"], made["spatial_shapes"]]
        return [made["pixel_values"].flatten(end_dim=-4)]

    def _preprocessing_agrees(self) -> bool:
        if not self.preprocessing:
            return False
        picture = list(drawn_window(0, frames=1, height=45, width=64))
        ours, theirs = self._normalised(self.inputs([picture])[0]), self._processed(picture)[0]
        return ours.shape == theirs.shape and bool(torch.allclose(ours, theirs.float(), atol=1e-4))


def _cuts_patches(layer: Any) -> bool:
    is_first_convolution = type(layer) is torch.nn.Conv2d and layer.in_channels == 3
    return is_first_convolution and layer.kernel_size == layer.stride and layer.padding in ("valid", (0, 0))


def _project_patches(layer: Any, pixels: torch.Tensor) -> torch.Tensor:
    """Compute the patch convolution as one matrix product, which is several times quicker."""
    height, width = layer.kernel_size
    rows, columns = pixels.shape[2] // height, pixels.shape[3] // width
    grid = pixels[:, :, : rows * height, : columns * width].unflatten(3, (columns, width)).unflatten(2, (rows, height))
    patches = grid.permute(0, 2, 4, 3, 5, 1).flatten(3)
    return linear(patches, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias).permute(0, 3, 1, 2)


def _processor(folder: Path) -> Any:
    """Load the model's processor, or return None if transformers has none for it that runs without torchvision."""
    try:
        return transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")
    except (ImportError, OSError, ValueError):
        return None


def _side(settings: dict[str, Any]) -> int:
    """Choose the short side at which pictures are best decoded, or 0 to keep their size."""
    if patches := settings.get("max_num_patches"):
        return int(settings["patch_size"] * math.sqrt(patches))
    size = settings.get("size") or {}
    return int(size.get("shortest_edge") or size.get("height") or 0)


class TextTower(torch.nn.Module):
    """(texts, tokens) token numbers to (texts, p) unit vectors, for a model of one of the `TEXT_FAMILIES`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model, _ = _load(folder)
        self.network = model.text_model
        self.projection = getattr(model, "text_projection", torch.nn.Identity())

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return normalize(self.projection(self.network(input_ids=tokens).pooler_output), dim=-1)
