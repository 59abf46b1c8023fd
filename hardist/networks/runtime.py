"""Networks on a processor, through OpenVINO: one thread each, no telemetry, and a cache on each machine.

This module imports no PyTorch, and imports OpenVINO only when it is used.
"""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

from hardist.core import pulse
from hardist.errors import HardistError, StorageError

Precision = Literal["auto", "float32"]
"""How floating-point layers are computed. `auto` is bfloat16 where the processor multiplies in it, or else float32."""


@cache
def openvino() -> ModuleType:
    """Import `openvino` so that it cannot send telemetry. Always get the module here, and never by an import.

    Importing `openvino` is itself reported, unless `openvino_telemetry` cannot be imported: then OpenVINO falls
    back on a stub. The variable also silences a copy that the calling program has imported already.
    """
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


@cache
def core() -> Any:
    """Return this process's `openvino.Core`. Its `read_model` reads OpenVINO's own files, TFLite and ONNX."""
    return openvino().Core()


def has_bfloat16() -> bool:
    """Tell whether this processor multiplies in bfloat16. Where that is emulated, it is slower than float32."""
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class CompiledNetwork:
    """A network that runs on the calling thread alone.

    Parameters
    ----------
    model : openvino.Model or Path
        The network, a file that `core().read_model` reads, or a `.blob` that `save` wrote at the same precision.
    precision : {"auto", "float32"}
        For its floating-point layers. Layers that were quantised stay so.

    Examples
    --------
    >>> landmarks, presence = CompiledNetwork(Path("landmarks.tflite"))(pixels)  # doctest: +SKIP
    """

    def __init__(self, model: Any, precision: Precision = "auto") -> None:
        options = {
            "INFERENCE_NUM_THREADS": 1,
            "NUM_STREAMS": 1,
            # Each worker would pin its thread to the same first core.
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "auto" and has_bfloat16() else "f32",
        }
        with pulse.excused():
            if isinstance(model, Path) and model.suffix == ".blob":
                with reading_cache(model.parent):
                    self._mapped = openvino().Tensor(np.memmap(model, mode="c"), shared_memory=True)
                    self._compiled = core().import_model(self._mapped, "CPU", options)
            else:
                self._compiled = core().compile_model(model, "CPU", options)
        self._request = self._compiled.create_infer_request()
        self._lock = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Run the network. Return its outputs in its own order, as arrays that the next call does not overwrite."""
        with self._lock:
            return tuple(self._request.infer(inputs, share_inputs=True).to_tuple())

    def save(self, path: Path) -> None:
        """Write a `.blob`, which loads sooner than a model compiles, but only under the same `machine_key`."""
        path.write_bytes(self._compiled.export_model().getbuffer())


def machine_key() -> list[Any]:
    """List what a compiled network depends on. Machines of different kinds may share a home folder, and so a cache."""
    processor = [core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    return [openvino().__version__, *processor]


def cache_folder() -> Path:
    """Return the folder of this machine's networks: `HARDIST_CACHE`, or else `hardist` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hardist"
    return Path(os.environ.get("HARDIST_CACHE") or default).expanduser()


@contextmanager
def reading_cache(folder: Path) -> Iterator[None]:
    """Report any error within the block as a damaged cache, so that no clip is blamed for it."""
    try:
        yield
    except Exception:  # The tokenizer raises nothing narrower.
        raise HardistError(f"The network in {folder} is damaged. Delete that folder, and it is made again.") from None


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """Return a folder of the machine's cache, which is built once however many processes ask for it.

    Parameters
    ----------
    name : str
        The folder's name. It must change with anything that changes the content, so end it with a digest.
    build : callable
        Fills the empty folder that it is given. If it fails or is killed, nothing of its work is ever used.

    Returns
    -------
    Path
        The complete folder.

    Examples
    --------
    >>> cached("notes-1", lambda folder: (folder / "a.txt").write_text("a")) / "a.txt"  # doctest: +SKIP
    """
    folder = cache_folder() / name
    if folder.is_dir():
        return folder
    from filelock import FileLock

    partial = folder.with_name(f"{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with pulse.excused(), FileLock(folder.with_name(f"{name}.lock")):
            if not folder.is_dir():
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                build(partial)
                partial.rename(folder)
    except OSError as error:
        raise StorageError(
            f"A network cannot be kept in {folder.parent}: {error.strerror or error}. "
            "Make room there, or set the variable HARDIST_CACHE to a folder that can be written."
        ) from None
    return folder
