"""Models and features from released format versions must keep opening, and keep giving the same answers.

The answers are for clips that the models never saw, whose scores move with any change to the features.
`python -m tests.test_stored version-N` writes the samples of a new format version, with the code of that release.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons, draw_videos
from tests.support import absolute_rows, write_csv

STORED = Path(__file__).parent / "stored"
SMALL = {
    "motion": {"components": 4, "dimensions": 6, "sizes": [40], "lengths": [3]},
    "stip": {"words": 8, "cells_across": 2},
    "isa": {"words": 8, "components": [8, 8], "block": 4, "blocks": 2000, "steps": 10, "short_side": 24},
    "mhi": {"order": 4},
    "lie": {"frames": 4},
    "cso": {"iterations": 2},
    "pose": {"components": 6},
    "dbn": {"units": 8, "epochs": 5},
}
AT_30_FPS = {"settings": {"skeleton.fps": 30}, "quiet": True}
ON_PICTURES = {"motion", "stip", "isa", "mhi", "stip+mhi"}
"""Processors and versions of OpenCV round differently, which can move a pixel, a tube or a word."""


@pytest.fixture(scope="module", params=sorted(STORED.glob("*.zip")), ids=lambda archive: archive.stem)
def samples(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"))
    return folder


def stored(samples, name):
    return json.loads((samples / f"{name}.json").read_text())


def test_stored_models_give_their_stored_scores(samples):
    answers = stored(samples, "answers")
    assert len(answers) >= 10
    for method, expected in answers.items():
        rows = hardist.load(samples / f"models/{method}.zarr").predict([samples / row["path"] for row in expected])
        assert [row["predicted"] for row in rows] == [row["predicted"] for row in expected], method
        names = [name for name in expected[0] if name.startswith("score:")]
        then, now = (np.array([[row[name] for name in names] for row in table]) for table in (expected, rows))
        share = 0.02 if method in ON_PICTURES else 0.001
        np.testing.assert_allclose(now, then, atol=share * np.ptp(then), rtol=0, err_msg=method)
        assert [row["probability"] for row in rows] == pytest.approx([r["probability"] for r in expected], abs=0.02)


def test_stored_timeline_models_give_their_stored_segments(samples):
    timelines = stored(samples, "timelines")
    assert len(timelines) >= 2
    for method, expected in timelines.items():
        rows = hardist.segment(samples / f"timelines/{method}.zarr", samples / "recording.npy", **AT_30_FPS)
        assert len(expected) >= 2
        assert [[row["start_frame"], row["end_frame"], row["predicted"]] for row in rows] == expected, method


def test_stored_features_open_whole(samples):
    found = {index.stem: hardist.open_features(samples, index.stem) for index in samples.glob("index/*.json")}
    summaries = {method: _summary(*features.values()) for method, features in found.items()}
    assert summaries == stored(samples, "features")


def test_stored_packs_open_whole(samples):
    if not (samples / "packed").exists():
        pytest.skip("these samples have no packs")
    assert _packed_summaries(samples) == stored(samples, "packed")


def _packed_summaries(folder):
    return [_summary(arrays) for arrays in hardist.open_features(folder / "packed", "pose").values()]


def _summary(arrays):
    return {name: [list(a.shape), a.dtype.name, round(float(np.sum(a, dtype=float)), 2)] for name, a in arrays.items()}


def _write_clip_samples(folder, scratch, draw, methods, **shape):
    """Returns each model's rows for three new clips, one of them of an action that it does not know."""
    manifest = draw(scratch / "known", people=2, takes=1, actions=2, **shape)
    hardist.run(manifest, method=methods, out=scratch / "out", settings=SMALL)
    shutil.copytree(scratch / "out/models", folder / "models", dirs_exist_ok=True)

    unseen = sorted(draw(scratch / "new", people=1, takes=1, actions=3, seed=7, **shape).parent.glob("*/*"))
    names = [shutil.copy(clip, folder / f"{clip.parent.name}{clip.suffix}").name for clip in unseen]
    (scratch / "one.csv").write_text(f"path,label\n{unseen[0].relative_to(scratch)},any\n")
    hardist.extract(scratch / "one.csv", method=methods, out=scratch / "one", settings=SMALL)
    for part in ("features", "index"):
        shutil.copytree(scratch / "one" / part, folder / part, dirs_exist_ok=True)
    tables = {method: hardist.predict(folder / f"models/{method}.zarr", unseen) for method in methods.split(",")}
    return {m: [row | {"path": name} for row, name in zip(rows, names, strict=True)] for m, rows in tables.items()}


def _write_timeline_samples(folder, scratch):
    shape = {"takes": 1, "actions": 3, "frames": 20, "untrimmed": True}
    manifest = draw_skeletons(scratch / "known", people=3, **shape)
    for method, head in ("pose", "frames"), ("dbn-hmm", "clips"):
        settings = SMALL | {"timeline": {"updates": 40, "head": head}}
        hardist.run(manifest, method=method, task="segment", out=scratch / "out", settings=settings)
    shutil.copytree(scratch / "out/models", folder / "timelines")
    unseen = draw_skeletons(scratch / "new", people=1, seed=7, **shape).parent
    recording = shutil.copy(min(unseen.rglob("*.npy")), folder / "recording.npy")
    tables = {model.stem: hardist.segment(model, recording, **AT_30_FPS) for model in folder.glob("timelines/*")}
    return {m: [[row["start_frame"], row["end_frame"], row["predicted"]] for row in rows] for m, rows in tables.items()}


def _write_packed_sample(folder, scratch):
    clip = absolute_rows(draw_skeletons(scratch, people=1, takes=1, actions=2))[0]
    rows = [clip | {"start_frame": start, "end_frame": start + n} for start in range(16) for n in range(2, 10)]
    hardist.extract(write_csv(scratch / "stretches.csv", rows), out=scratch / "out")
    for part in ("features", "index"):
        shutil.copytree(scratch / "out" / part, folder / "packed" / part)
    (folder / "packed.json").write_text(json.dumps(_packed_summaries(folder)) + "\n")


def write_samples(folder):
    with tempfile.TemporaryDirectory() as name:
        scratch, on_video, on_poses = Path(name), "motion,stip,isa,mhi,stip+mhi", "pose,jp,lie,jp-cso,dbn-hmm"
        answers = _write_clip_samples(folder, scratch / "videos", draw_videos, on_video, frames=24, size=(96, 72))
        answers |= _write_clip_samples(folder, scratch / "poses", draw_skeletons, on_poses, frames=20)
        timelines = _write_timeline_samples(folder, scratch / "recordings")
        _write_packed_sample(folder, scratch / "stretches")
    features = {i.stem: _summary(*hardist.open_features(folder, i.stem).values()) for i in folder.glob("index/*.json")}
    for name, content in (("answers", answers), ("timelines", timelines), ("features", features)):
        (folder / f"{name}.json").write_text(json.dumps(content, sort_keys=True) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_samples(Path(name))
        shutil.make_archive(str(STORED / sys.argv[1]), "zip", name)
