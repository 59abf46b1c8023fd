"""`embed` on two workers against a plain float32 `transformers` loop on two threads, over the same frames."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import islice

import numpy as np

from benchmarks.measure import Row, data_folder, seconds
from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.engine.cluster import connect
from hardist.methods.embed.method import EmbedInput, EmbedSettings

CORES = 2
WHAT = "`embed`: a window of 8 frames, on two cores"


def measure(count: int = 24) -> Iterator[Row]:
    if not find_spec("transformers"):
        yield Row(WHAT, "not measured: the extra is not installed")
        return
    from hardist.networks.embedder import has_bfloat16

    method = EmbedInput(Settings().updated(EmbedInput(Settings()).settle(None)))
    windows = [
        [frame.rgb(224) for frame in islice(method.source.read(str(path), WHOLE), 0, 16, 2)]
        for path in sorted(data_folder().glob("tvhi/clips/*"))[:count]
    ]
    with connect(workers=CORES) as pool:
        # Each side is run twice, so that loading and warming up count for neither.
        ours = seconds(lambda: pool.map(_embed, windows, method.embed), 2) / count
    plain = _plain(windows, method.embed) / count
    precision = "bfloat16" if has_bfloat16("cpu") else "float32"
    yield Row(WHAT, f"{ours * 1e3:.0f} ms in {precision}", f"transformers, float32: {plain * 1e3:.0f} ms", plain / ours)


def _embed(pictures: Sequence[np.ndarray], embed: EmbedSettings) -> np.ndarray:
    from hardist.networks.embedder import load_network

    return load_network(embed.model, embed.revision, "cpu", embed.precision)(pictures)


def _plain(windows: Sequence[list[np.ndarray]], embed: EmbedSettings) -> float:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    torch.set_num_threads(CORES)
    processor = AutoImageProcessor.from_pretrained(embed.model, revision=embed.revision)
    tower = AutoModel.from_pretrained(embed.model, revision=embed.revision, dtype=torch.float32).vision_model

    @torch.inference_mode()
    def loop() -> None:
        for pictures in windows:
            tower(pixel_values=processor(pictures, return_tensors="pt")["pixel_values"][0])

    return seconds(loop, 2)
