"""The feature store's two forms: a zarr group for a clip, and a pack of many small ones."""

import json
import shutil

import numpy as np
import pytest
import zarr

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


def test_zarr_itself_reads_the_groups(tmp_path):
    (tmp_path / "group.zip").write_bytes(content := groups.pack(ARRAYS, note="kept"))
    group = zarr.open_group(zarr.storage.ZipStore(tmp_path / "group.zip"), mode="r")
    assert group.attrs["note"] == "kept" and "half" in group["a"]["b"]
    assert_same({name: np.asarray(group[name][...]) for name in ARRAYS}, ARRAYS)
    assert_same(groups.unpack(content), ARRAYS)


def test_neighbours_in_a_pack_are_read_together_and_damage_stays_in_its_record(tmp_path, monkeypatch):
    names = [f"{number:024x}" for number in range(20)]
    records = [
        packs.Record(name, packs.encode_record(ARRAYS | {"one": np.array(n)}), 0.5) for n, name in enumerate(names)
    ]
    name, table = packs.write_pack(str(tmp_path / "folder"), records)
    content = bytearray((tmp_path / "folder" / name).read_bytes())
    content[packs.bounds(table)[5] - 10] ^= 1
    (tmp_path / "folder" / name).write_bytes(content)
    locations = Catalog(str(tmp_path), "folder").find([*names[::2], "f" * 24, names[1]])

    requests, read = [], storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda *request: requests.append(request) or read(*request))
    found = list(read_each(str(tmp_path), locations))
    assert [features and features["one"] for features in found] == [0, 2, None, *range(6, 20, 2), None, 1]
    assert_same(found[0], ARRAYS | {"one": np.array(0)})
    assert len(requests) == 2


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
    assert not list(tmp_path.glob("out/features/*/*.pack"))
    alone, together = (hardist.open_features(out, "pose") for out in (tmp_path / "out", packed))
    for name in alone:
        assert_same(together[name], alone[name])


def test_a_cut_pack_and_an_altered_record_are_made_again(many, packed, client, tmp_path):
    out = shutil.copytree(packed, tmp_path / "out")
    cut, altered, *_ = sorted(out.glob("features/*/*.pack"))
    cut.write_bytes(cut.read_bytes()[:-1])
    altered.write_bytes(altered.read_bytes()[:-9] + bytes(9))
    lost = int(packs.NAME.fullmatch(cut.name)[1]) + 1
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


def test_predict_packs_and_reuses_its_features(skeletons, many, client, tmp_path):
    hardist.run(skeletons, out=tmp_path / "model", client=client, quiet=True)
    plain = hardist.predict(tmp_path / "model", many, client=client, quiet=True)
    for reused in (0, 180):
        kept = hardist.predict(tmp_path / "model", many, out=tmp_path / "out", client=client, quiet=True)
        assert list(kept.rows) == list(plain.rows) and len(kept.failures) == 1
        assert json.loads((tmp_path / "out/metrics.json").read_text())["clips"]["reused"] == reused
    assert list(tmp_path.glob("out/features/*/*.pack"))
