"""A frozen image or video network from transformers. Once a machine has converted it, no PyTorch is imported."""

import ctypes
import json
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from hardist.core import pulse
from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.networks import runtime
from hardist.networks.preprocessing import Preprocessing
from hardist.networks.weights import find_weights

Window = Sequence[np.ndarray]
"""(H, W, 3) uint8 RGB pictures of one size."""
LeastPrecision = Literal["int8", "bfloat16", "float32"]

_VERSION = 1
"""The version of the conversion. Raise it when the files that it writes change."""


class Embedding(NamedTuple):
    """What a network makes of one window, in float32."""

    steps: np.ndarray
    """(steps, d): a vector for each frame, or from a video model one for all."""
    joint: np.ndarray = np.zeros(0, np.float32)
    """(p,) of length 1, in the space that the model shares with text. Empty if it reads no text."""


class Network(Protocol):
    """Embeds windows of `frames` pictures, best given with a short side of `side` pixels and `batch` at a time."""

    frames: int
    side: int
    batch: int
    precision: str

    def __call__(self, windows: Sequence[Window]) -> list[Embedding]: ...


class _ConvertedNetwork:
    batch = 1

    def __init__(self, folder: Path, description: dict[str, Any], *, float32: bool) -> None:
        self.frames, self.side = description["frames"], description["side"]
        floating = "bfloat16" if runtime.has_bfloat16() and not float32 else "float32"
        self.precision = "int8" if description["int8"] else floating
        self._preprocessing = Preprocessing(**description["preprocessing"])
        self._network = runtime.CompiledNetwork(folder / "vision.blob", "float32" if float32 else "auto")

    def __call__(self, windows: Sequence[Window]) -> list[Embedding]:
        outputs = (self._network(self._preprocessing.cropped(window)) for window in windows)
        return [Embedding(*(array[0] for array in arrays)) for arrays in outputs]


class Embedder:
    """Gathers windows, from one clip or from several, into the batches that a network runs best on."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._waiting: list[tuple[Window, list[Embedding]]] = []
        self._lock = threading.RLock()

    def submit(self, window: Window) -> Callable[[], Embedding]:
        """Queue a window. The function returned gives its embedding, and runs the queue if it must."""
        answer: list[Embedding] = []
        with self._lock:
            self._waiting.append((window, answer))
            if len(self._waiting) >= self.network.batch:
                self._run()
        return partial(self._collect, answer)

    def _collect(self, answer: list[Embedding]) -> Embedding:
        with self._lock:
            if not answer:
                self._run()
        return answer[0]

    def _run(self) -> None:
        waiting, self._waiting = self._waiting, []
        with pulse.excused():
            embeddings = self.network([window for window, _ in waiting])
        for (_, answer), embedding in zip(waiting, embeddings, strict=True):
            answer.append(embedding)


@lru_cache(maxsize=4)
def load_embedder(model: str, revision: str, device: str, precision: LeastPrecision) -> Embedder:
    """Load a network, once in each process.

    Parameters
    ----------
    model, revision : str
        As `find_weights` takes them. With an exact revision that this machine has converted, neither is looked up.
    device : {"auto", "cpu", "cuda"}
    precision : {"int8", "bfloat16", "float32"}
        The least that may be used. The next higher one is, where the hardware or the network does not suit it.

    Returns
    -------
    Embedder

    Examples
    --------
    >>> embedder = load_embedder("facebook/dinov2-small", "", "cpu", "int8")  # doctest: +SKIP
    >>> embedder.submit(four_pictures)().steps.shape  # doctest: +SKIP
    (4, 384)
    """
    with pulse.excused():
        revision = revision or find_weights(model, revision)[1]
        gpu = device != "cpu" and has_gpu()
        float32 = precision == "float32"
        if device == "cuda" and not gpu:
            raise InputError("embed.device is 'cuda', but PyTorch finds no GPU on a worker. Set it to 'auto' or 'cpu'.")
        if not gpu:
            name = f"vision-{digest(_VERSION, revision, precision, runtime.machine_key())}"
            folder = runtime.cached(name, partial(_convert, model, revision, precision))
            with runtime.reading_cache(folder):
                description = json.loads((folder / "network.json").read_bytes())
            if description:
                return Embedder(_ConvertedNetwork(folder, description, float32=float32))
        return Embedder(_in_pytorch(model, revision, gpu=gpu, float32=float32))


def has_gpu() -> bool:
    """Tell whether PyTorch can use a CUDA GPU. Without NVIDIA's driver, PyTorch is not even imported."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return bool(torch.cuda.is_available())


def _in_pytorch(model: str, revision: str, *, gpu: bool, float32: bool) -> Network:
    from hardist.networks.torch_network import TorchNetwork
    from hardist.networks.towers import VisionTower, loading

    weights, _ = find_weights(model, revision)
    with loading(model):
        tower = VisionTower(weights)
    return TorchNetwork(tower, gpu=gpu, float32=float32)


def _convert(model: str, revision: str, precision: LeastPrecision, folder: Path) -> None:
    """Write the network and its description, which is null if it has to stay in PyTorch."""
    from hardist.networks import conversion
    from hardist.networks.towers import VisionTower, loading

    weights, _ = find_weights(model, revision)
    with loading(model):
        tower = VisionTower(weights)
        converted = conversion.converted_tower(tower)
    description: dict[str, Any] | None = None
    if converted and tower.preprocessing:
        quantised = conversion.quantised_tower(converted, tower) if precision == "int8" else None
        network = runtime.CompiledNetwork(quantised or converted, "float32" if precision == "float32" else "auto")
        network.save(folder / "vision.blob")
        description = {"frames": tower.frames, "side": tower.side, "int8": bool(quantised)}
        description["preprocessing"] = asdict(tower.preprocessing)
    (folder / "network.json").write_text(json.dumps(description))
