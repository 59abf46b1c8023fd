"""The feature store's two forms: a zarr group for a clip, and a pack of many small ones."""

import json
import re
import shutil
from pathlib import Path

import dask.array
import numpy as np
import pytest
import xarray
import zarr
from numcodecs import Zstd

import hardist
from hardist.core.clips import Clip
from hardist.datasets.files import ClipFile
from hardist.io import groups, storage
from hardist.pipeline.clip_map import cut_tasks
from hardist.store import packs
from hardist.store.catalog import Catalog
from hardist.store.features import read_each
from tests.support import absolute_rows, write_csv

ARRAYS = {
    "a/b/half": np.arange(6, dtype=np.float16).reshape(2, 3).T,
    "a/none": np.zeros((0, 3), np.uint8),
    "big end": np.arange(3, dtype=">i4"),
    "flags": np.array([True, False, True]),
    "one": np.array(7.5),
}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert found[name].dtype.name == array.dtype.name and np.array_equal(found[name], array)
        assert isinstance(found[name], np.ndarray)


def test_zarr_itself_reads_the_groups(tmp_path):
    (tmp_path / "group.zip").write_bytes(content := groups.pack(ARRAYS, note="kept"))
    group = zarr.open_group(zarr.storage.ZipStore(tmp_path / "group.zip"), mode="r")
    assert group.attrs["note"] == "kept" and "half" in group["a"]["b"]
    assert_same({name: np.asarray(group[name][...]) for name in ARRAYS}, ARRAYS)
    assert_same(groups.unpack(content), ARRAYS)


@pytest.mark.parametrize("lost", ["flags/c/0", "flags/zarr.json", "one/c"])
def test_a_missing_chunk_is_an_error_and_not_zeros(lost):
    objects = groups.to_objects(ARRAYS | {"flags": np.zeros(3, bool)}, {})
    del objects[lost]
    with pytest.raises(groups.DamagedError):
        groups.unpack(groups.zipped(objects))


def test_a_group_cannot_choose_its_codec():
    objects = groups.to_objects(ARRAYS, {})
    objects["one/zarr.json"] = objects["one/zarr.json"].replace(b'"zstd"', b'"numcodecs.zstd"')
    with pytest.raises(groups.DamagedError, match="one is missing or altered"):
        groups.unpack(groups.zipped(objects))


def ragged_clip(number):
    """Clips differ in their number of rows, and every third has one more array, of another length."""
    rows = number % 4
    clip = {"time": np.arange(rows), "seen": np.ones((rows, 2), bool), "frames": np.array(number)}
    return clip if number % 3 else clip | {"clock/times": np.arange(number + 1) / 7}


def test_a_pack_is_read_once_and_gives_each_clip_back(tmp_path, monkeypatch):
    members = [packs.Member(f"{number:024x}", ragged_clip(number), 0.5) for number in range(20)]
    for together in packs.split_into_packs(members):
        packs.write_pack(str(tmp_path / "folder"), together)
    locations = Catalog(str(tmp_path), "folder").find([*(member.identity for member in members), "f" * 24])
    assert locations[0].seconds == 0.5

    requests, read = [], storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda *request: requests.append(request) or read(*request))
    for _ in range(2):
        *found, absent = read_each(str(tmp_path), locations)
        for features, member in zip(found, members, strict=True):
            assert_same(features, member.arrays)
            features["time"] += 1  # This must not reach the next reader.
    assert absent is None and len(requests) == 2


@pytest.mark.parametrize(
    ("name", "size", "count", "longest"),
    [("a.avi", 20_000, 93, 1), ("a.avi", 3_000_000, 5000, 1), ("a.npy", 10_000, 18, 1), ("a.npy", 10_000, 50_000, 256)],
)
def test_only_many_small_clips_share_a_task(name, size, count, longest):
    cuts = list(cut_tasks([ClipFile(Clip(name, name), name, size, "")] * count))
    assert max(cut.stop - cut.start for cut in cuts) == longest
    assert [position for cut in cuts for position in range(count)[cut]] == list(range(count))


@pytest.fixture(scope="module")
def many(skeletons, tmp_path_factory):
    """The manifest of 180 stretches, and a broken file among them."""
    folder = tmp_path_factory.mktemp("many")
    rows = [row | {"start_frame": n, "end_frame": n + 12} for row in absolute_rows(skeletons) for n in range(10)]
    (broken := folder / f"broken.{rows[0]['path'].rpartition('.')[2]}").write_text("not poses")
    return write_csv(folder / "clips.csv", [*rows[:5], rows[0] | {"path": broken}, *rows[5:]])


@pytest.fixture(scope="module")
def packed(many, client, tmp_path_factory):
    out = tmp_path_factory.mktemp("packed") / "out"
    assert hardist.extract(many, out=out, client=client, quiet=True).clips["failed"] == 1
    return out


def test_packed_clips_have_the_features_of_lone_ones(many, packed, client, tmp_path):
    assert 0 < len(list(packed.glob("features/*/*"))) < 40
    few = write_csv(tmp_path / "few.csv", absolute_rows(many)[6::4])
    hardist.extract(few, out=tmp_path / "out", client=client, quiet=True)
    assert not list(tmp_path.glob("out/features/*/*-*.zarr.zip"))
    alone, together = (hardist.open_features(out, "pose") for out in (tmp_path / "out", packed))
    for name in alone:
        assert_same(together[name], alone[name])


def test_the_manual_s_recipe_reads_packs_and_lone_clips_with_xarray(many, packed, client, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs/formats.md").read_text(encoding="utf-8")
    recipe = re.search(r"### Without hardist.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    assert "hardist" not in recipe
    out = shutil.copytree(packed, tmp_path / "out")
    rows = absolute_rows(many)[6::40]
    hardist.extract(
        write_csv(tmp_path / "few.csv", [*rows, rows[0] | {"end_frame": 20}]), out=out, quiet=True, client=client
    )
    monkeypatch.chdir(tmp_path)
    exec(recipe, variables := {})
    assert {entry[2] is None for entry in variables["index"]["clips"].values()} == {True, False}
    for name, features in hardist.open_features(out, "pose").items():
        joints = variables["joints"][name]
        assert joints.dims == ("row", "person", "joint", "coordinate")
        np.testing.assert_array_equal(joints.data.compute(scheduler="sync"), features["joints"])
    last = dask.array.from_zarr(variables["store"], component="joints")
    np.testing.assert_array_equal(last.compute(scheduler="sync"), features["joints"])


def test_a_model_opens_in_xarray(finished):
    tree = xarray.open_datatree(finished / "models/toy.zarr", engine="zarr", consolidated=False)
    assert tree["codebook/centres"].dims == ("centres_0", "centres_1") and tree.attrs["method"] == "toy"


def test_a_cut_pack_and_an_altered_one_are_made_again(many, packed, client, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    cut, altered, *_ = sorted(out.glob("features/*/*-*.zarr.zip"))
    cut.write_bytes(cut.read_bytes()[:-1])
    content = altered.read_bytes()
    altered.write_bytes(content[:2000] + bytes(200) + content[2200:])
    lost = sum(int(packs.NAME.fullmatch(path.name)[1]) for path in (cut, altered))
    for extracted in (lost, 0):
        assert hardist.extract(many, out=out, client=client, quiet=True).clips["extracted"] == extracted
    mended, whole = (hardist.open_features(place, "pose") for place in (out, packed))
    for name in whole:
        assert_same(mended[name], whole[name])


def test_a_store_and_an_index_of_version_1_are_reused(skeletons, client, tmp_path):
    hardist.extract(skeletons, out=tmp_path, client=client, quiet=True)
    index = json.loads((file := tmp_path / "index/pose.json").read_text())
    old = {path: entry[:2] for path, entry in index["clips"].items()}
    file.write_text(json.dumps(index | {"format_version": 1, "clips": old}))
    assert all(len(arrays["joints"]) for arrays in hardist.open_features(tmp_path, "pose").values())
    assert hardist.extract(skeletons, out=tmp_path, client=client, quiet=True).clips["reused"] == 18


def test_a_pack_of_version_2_opens(tmp_path):
    header = b'[["time", "<i2", [3]], ["frames", "|u1", []]]\n'.ljust(48, b"\0")
    record = Zstd(checksum=True).encode(header + bytes([0, 0, 1, 0, 2, 0]).ljust(16, b"\0") + b"\3".ljust(16, b"\0"))
    storage.write_bytes(str(tmp_path / "features/a.pack"), bytes(32) + record)
    clips = {"whole": ["a.pack", 0.1, [32, 32 + len(record)]], "cut": ["a.pack", 0.1, [32, 40]]}
    index = {"format_version": 2, "store": "features", "clips": clips}
    storage.write_bytes(str(tmp_path / "index/pose.json"), json.dumps(index).encode())
    features = hardist.open_features(tmp_path, "pose")
    assert_same(features["whole"], {"time": np.arange(3, dtype=np.int16), "frames": np.array(3, np.uint8)})
    with pytest.raises(hardist.InputError, match="missing or altered"):
        features["cut"]


@pytest.mark.slow
def test_predict_packs_and_reuses_its_features(skeletons, many, client, tmp_path):
    hardist.run(skeletons, out=tmp_path / "model", client=client, quiet=True)
    plain = hardist.predict(tmp_path / "model", many, client=client, quiet=True)
    for reused in (0, 180):
        kept = hardist.predict(tmp_path / "model", many, out=tmp_path / "out", client=client, quiet=True)
        assert list(kept.rows) == list(plain.rows) and len(kept.failures) == 1
        assert json.loads((tmp_path / "out/metrics.json").read_text())["clips"]["reused"] == reused
    assert list(tmp_path.glob("out/features/*/*-*.zarr.zip"))
