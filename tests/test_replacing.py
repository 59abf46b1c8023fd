"""A second job in an OUT loses nothing of the first."""

import json
import shutil
from itertools import count

import numpy as np
import pytest

import hardist
from hardist.io import storage
from hardist.io.saved import load_group, save_group
from tests.support import absolute_rows, metrics, read_csv, write_csv


def test_a_run_on_other_data_keeps_what_it_replaces(finished, videos, unbroken, client, tmp_path):
    out, clip = shutil.copytree(finished, tmp_path / "out"), absolute_rows(videos)[0]["path"]

    def run(data, method):
        hardist.run(data, method=method, out=out, settings={"mhi.order": 4}, client=client, quiet=True)
        return sorted(path.name for path in (out / "models").iterdir())

    assert run(videos, "mhi") == ["mhi.zarr", "toy.zarr"]  # A model of the same data stays.
    assert read_csv(out / "previous/2/predictions.csv") == unbroken and metrics(out / "previous/2")["best"] == "toy"

    fewer = write_csv(tmp_path / "fewer.csv", [row for row in absolute_rows(videos) if row["label"] != "jump"])
    assert run(fewer, "toy") == ["toy.zarr"] and len(hardist.load(out).classes) == 2
    earlier = hardist.load(out / "previous/3/models/toy.zarr")
    assert list(earlier.predict(clip)) == list(hardist.load(finished).predict(clip))
    assert hardist.load(out / "previous/3").method == "mhi"


def test_rows_that_the_user_corrected_in_place_are_kept(finished, videos, tmp_path):
    clip = absolute_rows(videos)[0]["path"]
    hardist.predict(finished, clip, out=tmp_path, quiet=True)
    (tmp_path / "predictions.csv").write_text("path,label\nmy,corrections\n")
    hardist.predict(finished, clip, out=tmp_path, quiet=True)
    assert (tmp_path / "predictions.csv").read_text() == "path,label\nmy,corrections\n"
    assert [row["path"] for row in read_csv(tmp_path / "new-results/predictions.csv")] == [clip]


def test_a_model_is_whole_wherever_its_replacement_stops(tmp_path, monkeypatch):
    write = storage.write_bytes
    old, new = {"a": np.zeros(2), "gone": np.zeros(1)}, {"a": np.ones(3), "b": np.ones(1)}
    for allowed in count():
        url, writes = str(tmp_path / f"{allowed}.zarr"), iter(range(allowed))
        save_group(url, "sample", {"which": "old"}, old)
        with monkeypatch.context() as patch:
            patch.setattr(storage, "write_bytes", lambda *given, left=writes: (next(left), write(*given)))
            try:
                save_group(url, "sample", {"which": "new"}, new)
                break
            except StopIteration:
                attributes, arrays = load_group(url, "sample")
        np.testing.assert_equal(arrays, {"old": old, "new": new}[attributes["which"]])
    assert allowed > 10 and {key.partition("/")[0] for key in storage.list_files(url)} == {"zarr.json", "a", "b"}


@pytest.mark.parametrize(
    "change",
    [
        {"calibration": [99, 0]},
        {"familiarity": [0, 0, 0]},
        {"classes": ["wave", "squat", "jump"]},
        {"multilabel": True},
        {"clip_frames": [1, 1, 1]},
        {"format_version": 1},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_checksum_covers_all_that_changes_an_answer(finished, tmp_path, change):
    model = shutil.copytree(finished / "models/toy.zarr", tmp_path / "model.zarr")
    root = json.loads((model / "zarr.json").read_text())
    (model / "zarr.json").write_text(json.dumps(root | {"attributes": root["attributes"] | change}))
    with pytest.raises(hardist.InputError, match="is damaged"):
        hardist.load(model)


def test_another_command_keeps_a_run_s_figures_though_it_replaces_no_table(finished, videos, tmp_path):
    out, clips = shutil.copytree(finished, tmp_path / "out"), [row["path"] for row in absolute_rows(videos)[:2]]
    for _ in range(2):
        hardist.suggest(out, clips, out=out, count=1, quiet=True)
    assert metrics(out)["command"] == "suggest" and metrics(out / "previous/2") == metrics(finished)
    assert [path.name for path in (out / "previous").iterdir()] == ["2"]


def test_an_empty_out_is_refused_and_not_taken_for_a_scratch_folder(videos):
    with pytest.raises(hardist.InputError, match="--out is empty"):
        hardist.run(videos, method="toy", out="", quiet=True)
