"""A vision tower run by PyTorch: on a GPU, or on a processor where OpenVINO cannot take it."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import torch
from filelock import BaseFileLock, FileLock, Timeout

from hardist.errors import HardistError
from hardist.networks import runtime
from hardist.networks.embedder import Embedding, Window
from hardist.networks.towers import VisionTower

_GPU_BATCH = 16
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED")
"""The first is PyTorch's and the driver's wording, and the second that of cuBLAS and cuDNN."""


class OutOfGpuMemoryError(HardistError):
    pass


class TorchNetwork:
    """A `hardist.networks.embedder.Network`. Its batches shrink until they fit the GPU's memory."""

    def __init__(self, tower: VisionTower, *, gpu: bool, float32: bool) -> None:
        self.frames = tower.frames
        self.side = tower.side
        self.batch = _GPU_BATCH if gpu else 1
        self._device = f"cuda:{_worker_number()[0] % torch.cuda.device_count()}" if gpu else "cpu"
        with self._explained():
            fast = torch.cuda.is_bf16_supported(including_emulation=False) if gpu else runtime.has_bfloat16()
            self.precision = "bfloat16" if fast and not float32 else "float32"
            self._tower = tower.to(self._device, getattr(torch, self.precision))

    def __call__(self, windows: Sequence[Window]) -> list[Embedding]:
        done: list[Embedding] = []
        while len(done) < len(windows):
            batch = windows[len(done) : len(done) + self.batch]
            try:
                done += self._embed(batch)
            except OutOfGpuMemoryError:
                if len(batch) == 1:
                    raise
                self.batch = len(batch) // 2
        return done

    def _embed(self, windows: Sequence[Window]) -> list[Embedding]:
        with self._explained(), torch.inference_mode():
            outputs = self._tower(*(tensor.to(self._device) for tensor in self._tower.inputs(windows)))
            arrays: list[np.ndarray] = [output.cpu().numpy() for output in outputs]
        return [Embedding(*window_outputs) for window_outputs in zip(*arrays, strict=True)]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            # Without this, each process would also claim memory on the first GPU.
            with torch.cuda.device(-1 if self._device == "cpu" else self._device):
                yield
        except RuntimeError as error:
            if self._device == "cpu":
                raise
            if not _NO_MEMORY.search(str(error)):
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise HardistError(f"The network fails on {self._device}: {cause}. Try embed.device=cpu.") from None
            raise OutOfGpuMemoryError(
                f"A worker is out of GPU memory on {self._device}. Each worker holds its own copy of the network: "
                "use fewer workers or a smaller embed.model, or set embed.device=cpu."
            ) from None


@cache
def _worker_number() -> tuple[int, BaseFileLock]:
    """Claim the lowest number that no other process of this user on this machine holds. Return it with its lock."""
    # In a container a user may have no name. On Windows each has a temporary folder of their own.
    user = os.getuid() if os.name == "posix" else 0
    for number in count():
        lock = FileLock(Path(tempfile.gettempdir(), f"hardist-gpu-{user}-{number}.lock"), thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    return number, lock
