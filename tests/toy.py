"""A quick method that goes through every stage of a job, and can be made to fail in each.

`python -m tests.toy ARGUMENTS` is the hardist command with it registered. Faults are ordered by files in the folder
that TOY_FAULTS names: `kill-STAGE` kills the worker that next reaches the stage, and `pause-STAGE` holds up every call
but the first few until it is removed. Clips called `crash*` or `hang*` do that to their reader.
"""

import ctypes
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np

import hardist
from hardist.methods.kernel import SvmSettings
from hardist.methods.video_input import VideoInput, VideoSource
from hardist.methods.words import BagOfWords, WordSettings
from hardist.readers.video import VideoSettings

COMMAND = sys.executable, "-m", "tests.toy"
ROOT = Path(__file__).parent.parent


class ToySettings(WordSettings):
    section: ClassVar[str] = "toy"

    words: int = 12


class Changes:
    """Where each frame differs from the last, on a coarse grid."""

    def __init__(self):
        self.last, self.rows = None, []

    def push(self, frame):
        grey = frame.grey[: len(frame.grey) // 8 * 8].astype(int)
        change = np.abs(grey - (grey if self.last is None else self.last))
        self.rows.append(np.minimum(40 * change.reshape(8, -1).mean(axis=1), 255))
        self.last = grey

    def finish(self):
        return {"time": np.arange(len(self.rows)), "descriptors": np.array(self.rows, np.uint8)}


class FaultySource(VideoSource):
    def read(self, path, stretch):
        if Path(path).name.startswith("crash"):
            os.kill(os.getpid(), signal.SIGSEGV)
        if Path(path).name.startswith("hang"):
            ctypes.PyDLL(None).sleep(600)  # With the GIL held, as a stuck decoder might.
        _fault("extract", worker=os.getppid())
        return super().read(path, stretch)


@hardist.register
class Toy(VideoInput, BagOfWords):
    name = "toy"
    sections = (VideoSettings, ToySettings, SvmSettings)
    word_settings = ToySettings

    @property
    def source(self):
        return FaultySource(self.settings[VideoSettings])

    def extractor(self):
        return Changes()

    def feature_key(self):
        return "toy", {"version": 1}

    def descriptors(self, state, arrays):
        return arrays

    def draw(self, *arguments):
        _fault("codebook")
        return super().draw(*arguments)

    def encode(self, *arguments):
        _fault("encoding")
        return super().encode(*arguments)

    def fit_kernel(self, *arguments):
        _fault("classifier")
        return super().fit_kernel(*arguments)

    def score(self, *arguments):
        _fault("scoring")
        return super().score(*arguments)


def calls(faults, stage):
    """How often a stage has been reached."""
    log = Path(faults, f"calls-{stage}")
    return log.stat().st_size if log.exists() else 0


def _fault(stage, worker=None):
    if not (faults := os.environ.get("TOY_FAULTS")):
        return
    with open(Path(faults, f"calls-{stage}"), "a") as log:
        log.write(".")
    if calls(faults, stage) < (7 if stage == "extract" else 3):
        return
    with suppress(FileNotFoundError):
        Path(faults, f"kill-{stage}").unlink()
        os.kill(worker or os.getpid(), signal.SIGKILL)
    while Path(faults, f"pause-{stage}").exists():
        time.sleep(0.02)


if __name__ == "__main__":
    import tests.toy  # noqa: F401 - registers the method under a name that workers can import
    from hardist.cli import main

    main()
