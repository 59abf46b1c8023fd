"""`embed` from file to vector against plain transformers on the same frames, and a warm `predict` of one clip."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import av
import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import hardist
from benchmarks.measure import Row, data_folder, timed_command
from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.learning.cosine import unit_rows
from hardist.methods.embed.method import EmbedInput
from hardist.methods.registry import create_method, pin_settings
from hardist.networks.weights import find_weights
from hardist.pipeline.reading import extract_features


def measure(count: int = 20) -> Iterator[Row]:
    if not find_spec("transformers"):
        yield Row("`embed`", "not measured: the extra is not installed")
        return
    import torch
    import transformers

    from hardist.networks.embedder import load_embedder

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    paths = [str(path) for path in sorted(data_folder().glob("jhmdb/videos/*/*"))[:: -(-928 // count)]]
    own = pin_settings(create_method("embed", Settings()), lambda *_: ()).inputs["embed"]
    assert isinstance(own, EmbedInput)
    folder, _ = find_weights(own.embed.model, own.embed.revision)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    ways: dict[str, Callable[[str], np.ndarray]] = {
        "hardist": lambda path: extract_features(path, WHOLE, [own])[0].features["embeddings"][0]
    }
    for precision in "float32", "bfloat16":
        model = transformers.XCLIPModel.from_pretrained(folder, dtype=precision, attn_implementation="sdpa")
        ways[precision] = partial(_plain, processor, model.vision_model)

    spent = Counter[str]()
    with threadpool_limits(1):
        for way in ways.values():
            way(paths[0])
        for path in paths:
            for name, way in ways.items():
                started = time.process_time()
                way(path)
                spent[name] += 1000 * (time.process_time() - started) / len(paths)
    fastest = min("float32", "bfloat16", key=spent.__getitem__)
    embedder = load_embedder(own.embed.model, own.embed.revision, "cpu", own.embed.precision)
    ours = np.array([embedder.submit(_pictures(path))().steps.mean(axis=0) for path in paths])
    exact = np.array([ways["bfloat16"](path) for path in paths])
    cosine = np.vecdot(unit_rows(ours - exact.mean(axis=0)), unit_rows(exact - exact.mean(axis=0))).mean()
    yield Row(
        "`embed` from file to vector, processor time for a JHMDB clip",
        f"{spent['hardist']:.0f} ms in {embedder.network.precision}, centred cosine {cosine:.3f} to the baseline's",
        f"transformers: {spent['bfloat16']:.0f} ms in bfloat16, {spent['float32']:.0f} in float32",
        spent[fastest] / spent["hardist"],
    )
    yield _warm_predict(paths[0])


def _pictures(path: str) -> list[np.ndarray]:
    """Eight evenly spaced frames, which FFmpeg scales so that the processor has nothing to resize."""
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    chosen = (frames[(2 * number + 1) * len(frames) // 16] for number in range(8))
    return [frame.to_ndarray(width=224, height=224, format="rgb24", interpolation="AREA") for frame in chosen]


def _plain(processor: Any, tower: Any, path: str) -> np.ndarray:
    import torch

    with torch.inference_mode():
        pixels = processor(_pictures(path), return_tensors="pt")["pixel_values"][0].to(tower.dtype)
        return np.asarray(tower(pixel_values=pixels).pooler_output.float().mean(dim=0))


def _warm_predict(path: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        hardist.zero_shot(["run", "sit"], out=folder, quiet=True)
        wall, processor = min(timed_command("predict", folder, path) for _ in range(3))
    return Row("`predict` of one clip by the default network, warm", f"{wall:.2f} s, processor time {processor:.2f} s")
