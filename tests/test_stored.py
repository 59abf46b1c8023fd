"""Models and features from released format versions must keep opening, and keep giving the same answers.

`python -m tests.test_stored version-N` writes the samples of a new format version. Old ones are never written again.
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


@pytest.fixture(params=sorted(STORED.glob("*.zip")), ids=lambda archive: archive.stem)
def samples(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_stored_models_give_their_stored_answers(samples):
    answers = json.loads((samples / "answers.json").read_text())
    assert len(answers) >= 10
    for method, expected in answers.items():
        (row,) = hardist.predict(samples / f"models/{method}.zarr", samples / expected.pop("path"), quiet=True)
        assert row["predicted"] == expected.pop("predicted"), method
        # Processors round differently, which can move a few descriptors to other words.
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=0.05, abs=0.1), method


def test_stored_features_open_whole(samples):
    found = {index.stem: hardist.open_features(samples, index.stem) for index in samples.glob("index/*.json")}
    summaries = {method: _summary(*features.values()) for method, features in found.items()}
    assert summaries == json.loads((samples / "features.json").read_text())


def _summary(arrays):
    return {name: [list(a.shape), a.dtype.name, round(float(np.sum(a, dtype=float)), 2)] for name, a in arrays.items()}


def write_samples(folder):
    small = {"people": 2, "takes": 1, "actions": 2}
    answers, summaries = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for manifest, methods in (
            (draw_videos(Path(scratch, "videos"), frames=24, size=(96, 72), **small), "motion,stip,isa,mhi,stip+mhi"),
            (draw_skeletons(Path(scratch, "poses"), frames=20, **small), "pose,jp,lie,jp-cso,dbn-hmm"),
        ):
            out = manifest.parent.with_suffix(".out")
            hardist.run(manifest, method=methods, out=out, settings=SMALL)
            clip = min(manifest.parent.glob("*/*"))
            (manifest.parent / "one.csv").write_text(f"path,label\n{clip.parent.name}/{clip.name},any\n")
            hardist.extract(manifest.parent / "one.csv", method=methods, out=out.with_suffix(".one"), settings=SMALL)
            for source in (out / "models", out.with_suffix(".one") / "features", out.with_suffix(".one") / "index"):
                shutil.copytree(source, folder / source.name, dirs_exist_ok=True)
            shutil.copy(clip, folder / f"clip{clip.suffix}")
            for method in methods.split(","):
                (row,) = hardist.predict(folder / f"models/{method}.zarr", clip)
                answers[method] = row | {"path": f"clip{clip.suffix}"}
    for index in folder.glob("index/*.json"):
        (arrays,) = hardist.open_features(folder, index.stem).values()
        summaries[index.stem] = _summary(arrays)
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    (folder / "features.json").write_text(json.dumps(summaries, sort_keys=True) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_samples(Path(name))
        shutil.make_archive(str(STORED / sys.argv[1]), "zip", name)
