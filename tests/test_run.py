"""The main job and its outputs."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import zarr
from sklearn.metrics import average_precision_score, confusion_matrix, precision_score, recall_score

import hardist
from hardist.datasets.drawn import draw_skeletons
from tests import toy
from tests.support import absolute_rows, metrics, read_csv, write_csv, write_video


@pytest.fixture
def run(client, tmp_path):
    """Runs the toy method on a manifest's rows, always into the same OUT."""

    def run_rows(rows, **options):
        manifest = write_csv(tmp_path / "clips.csv", rows)
        return hardist.run(manifest, out=tmp_path / "out", client=client, quiet=True, **({"method": "toy"} | options))

    return run_rows


@pytest.mark.slow
def test_the_demo_runs_and_its_model_predicts(cli, tmp_path):
    done = cli("demo", cwd=tmp_path)
    out = tmp_path / "runs/demo"
    assert "drawn" in done.stdout and f"{out}/report.html" in done.stdout
    assert metrics(out)["methods"]["motion"]["accuracy"] > 0.9 and "--method motion+embed" in done.stdout
    assert not re.search(r'(src|href)="(?!data:)', (out / "report.html").read_text())

    (tmp_path / "broken.mp4").write_text("not a video")
    done = cli(
        "predict",
        out,
        "runs/demo/drawn-video/wave/person1_take1.mp4",
        "broken.mp4",
        "absent.mp4",
        cwd=tmp_path,
        status=2,
    )
    (row,) = csv.DictReader(done.stdout.splitlines())
    assert list(row)[:2] == ["path", "predicted"] and row["path"] == "runs/demo/drawn-video/wave/person1_take1.mp4"
    assert row["predicted"] == "wave" and 0.5 < float(row["probability"]) < 1
    assert "broken.mp4: it is damaged" in done.stderr and "absent.mp4: there is no such file" in done.stderr


def test_the_metrics_follow_from_the_predictions(finished, unbroken):
    figures, classes = metrics(finished)["methods"]["toy"], list(metrics(finished)["classes"])
    labels, predicted = ([row[column] for row in unbroken] for column in ("label", "predicted"))
    assert list(unbroken[0]) == ["method", "path", "fold", "label", "predicted", *(f"score:{c}" for c in classes)]
    assert figures["confusion"] == confusion_matrix(labels, predicted, labels=classes).tolist()
    assert (
        figures["interval"][0] < figures["accuracy"] == np.mean(np.equal(labels, predicted)) <= figures["interval"][1]
    )
    for name, reference in (("precision", precision_score), ("recall", recall_score)):
        expected = reference(labels, predicted, labels=classes, average=None, zero_division=0)
        np.testing.assert_allclose([figures["classes"][c][name] or 0 for c in classes], expected)
    precisions = [
        average_precision_score([row["label"] == c for row in unbroken], [float(row[f"score:{c}"]) for row in unbroken])
        for c in classes
    ]
    assert figures["mean_average_precision"] == pytest.approx(np.mean(precisions))


def test_only_new_and_changed_clips_are_extracted(videos, client, tmp_path):
    data = shutil.copytree(videos.parent, tmp_path / "data")
    rows = read_csv(videos)

    def extracted(count, out="out", **settings):
        manifest = write_csv(data / "clips.csv", rows[:count])
        settings = {"run.features": str(tmp_path / "store")} | settings
        return hardist.extract(manifest, out=tmp_path / out, method="toy", settings=settings, client=client, quiet=True)

    assert [extracted(count).clips["extracted"] for count in (4, 4, 7)] == [4, 0, 3]
    shutil.copy2(data / rows[10]["path"], data / rows[0]["path"])
    assert extracted(7).clips["extracted"] == 1
    assert extracted(7, out="another", toy={"words": 5}).clips["extracted"] == 0
    assert extracted(7, video={"fps": 12.5}).clips["extracted"] == 7
    assert hardist.open_features(tmp_path / "out", "toy")[rows[1]["path"]]["descriptors"].shape == (16, 8)


def test_a_finished_run_repeated_starts_no_cluster(videos, finished, unbroken, tmp_path, monkeypatch):
    out = shutil.copytree(finished, tmp_path / "moved")
    monkeypatch.delattr("hardist.engine.cluster._local_client")
    assert hardist.run(videos, method="toy", out=out, quiet=True).metrics["clips"]["reused"] == 18
    assert read_csv(out / "predictions.csv") == unbroken
    assert len(hardist.predict(out, videos.parent / unbroken[0]["path"], quiet=True)) == 1


def test_unreadable_clips_are_left_out_until_they_are_too_many(run, videos, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    rows = absolute_rows(videos)
    rows += [rows[0] | {"path": "text.mp4"}]
    with pytest.raises(hardist.InputError, match=r"1 of 19 clips cannot be read.*\n.*text\.mp4"):
        run(rows)
    result = run([*rows, rows[0] | {"path": "absent.mp4"}], settings={"run.max_failures": 0.1})
    assert result.metrics["clips"] == {"total": 20, "extracted": 0, "reused": 18, "failed": 2}
    assert [row["path"] for row in read_csv(tmp_path / "out/failures.csv")] == ["absent.mp4", "text.mp4"]
    assert "2 left out" in repr(result) and "text.mp4" in (tmp_path / "out/report.html").read_text()
    assert hardist.status(result).failed == 2


def test_labels_and_paths_stay_text(run, videos, tmp_path):
    names = {"wave": "<script>alert(1)</script>", "squat": "=1+1", "jump": "../$x^{$"}
    rows = [row | {"label": names[row["label"]]} for row in absolute_rows(videos)]
    shutil.copy(rows[0]["path"], tmp_path / "@a.mp4")
    rows[0]["path"], rows[1]["path"] = "@a.mp4", "../" * 30 + rows[1]["path"]
    before = set(tmp_path.iterdir())
    result = run(rows)
    for page in ((tmp_path / "out/report.html").read_text(), hardist.predict(result, rows[2]["path"])._repr_html_()):
        assert "<script>alert" not in page and "&lt;script&gt;" in page
    predictions = read_csv(tmp_path / "out/predictions.csv")
    assert {row["label"] for row in predictions} == {names["wave"], "'=1+1", names["jump"]}
    assert [row["path"] for row in predictions[:2]] == ["'@a.mp4", rows[1]["path"]]
    assert {path.name for path in set(tmp_path.iterdir()) - before} == {"clips.csv", "out"}


def test_several_labels_a_clip_and_stretches(client, tmp_path):
    rows = absolute_rows(draw_skeletons(tmp_path, people=4, takes=2, actions=3))
    for row in rows:
        row |= {"label": {"wave": "arms", "jump": "legs|air", "squat": "legs"}[row["label"]], "start": "0:00.1"}
        row |= {"end": "", "fps": 30}
    result = hardist.run(write_csv(tmp_path / "several.csv", rows), out=tmp_path / "out", client=client, quiet=True)
    assert next(iter(result.metrics["measures"])) == "mean_average_precision" and result.score > 0.95
    predictions = read_csv(tmp_path / "out/predictions.csv")
    assert {row["predicted"] for row in predictions} >= {"arms", "air|legs", "legs"}
    assert (predictions[0]["start"], predictions[0]["end"]) == ("0.1", "")


def test_a_sweep_shares_codebooks_and_is_ranked_and_plotted(run, videos, tmp_path):
    (tmp_path / "job.toml").write_text("[sweep]\ntoy.keep = [0.1, 1.0]\n")
    result = run(absolute_rows(videos), job=tmp_path / "job.toml")
    best, other = result.metrics["methods"].values()
    assert other["against_best"]["difference"] == pytest.approx(other["score"] - best["score"])
    assert len(list(tmp_path.glob("out/work/*/encoder*"))) == 4
    assert "The sweep" in (tmp_path / "out/report.html").read_text()
    assert {path.name for path in tmp_path.glob("out/models/*")} == {"keep=0_1.zarr", "keep=1_0.zarr"}


def test_a_wrong_label_is_pointed_out(client, tmp_path):
    rows = absolute_rows(draw_skeletons(tmp_path, people=6, takes=3, actions=3))
    rows[0]["label"] = next(row["label"] for row in rows if row["label"] != rows[0]["label"])
    result = hardist.run(write_csv(tmp_path / "wrong.csv", rows), out=tmp_path / "out", client=client, quiet=True)
    assert [clip["path"] for clip in result.metrics["methods"]["pose"]["doubtful_labels"]] == [rows[0]["path"]]


@pytest.mark.parametrize("method", ["motion", "stip"])
def test_a_set_in_which_nothing_moves_is_refused(run, tmp_path, method):
    paths = [write_video(tmp_path / f"{n}.avi", [np.full((48, 64), 40 * n, np.uint8)] * 12) for n in range(4)]
    with pytest.raises(hardist.InputError, match=f"Nothing moves.*'{method}' can see"):
        run([{"path": path, "label": n % 2, "group": n // 2} for n, path in enumerate(paths)], method=method)


def test_an_out_that_holds_something_else_is_untouched(cli, videos, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "holds other files, such as thesis.txt" in cli("run", videos, "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


def test_the_wrong_kind_of_clip_is_refused(videos, skeletons, finished, tmp_path):
    with pytest.raises(hardist.InputError, match="takes video clips, and these are skeleton"):
        hardist.run(skeletons, method="motion", out=tmp_path / "out")
    with pytest.raises(hardist.InputError, match="is skeleton data, and the model"):
        hardist.predict(finished, skeletons)
    assert not (tmp_path / "out").exists()


def test_check_names_every_problem(cli, videos, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    rows = absolute_rows(videos)
    rows += [rows[0] | {"path": "text.mp4"}, rows[0] | {"path": "absent.mp4"}]
    rows[1]["label"] = "alone"
    shown = cli("check", write_csv(tmp_path / "clips.csv", rows), "--workers", 1, status=2).stdout
    for expected in ("20 video clips", "leave one group out", "text.mp4", "absent.mp4", "'alone' has no training clip"):
        assert expected in shown


def test_check_draws_folds_over_whole_recordings_for_timelines(client, tmp_path):
    manifest = draw_skeletons(tmp_path, people=3, takes=1, actions=3, untrimmed=True)
    found = hardist.check(manifest, task="segment", client=client, quiet=True)
    assert found.ok and [(fold["Train"], fold["Test"]) for fold in found.folds] == [(2, 1)] * 3


def test_a_model_s_settings_cannot_be_changed_under_it(finished, videos):
    with pytest.raises(hardist.InputError, match=r"'video\.fps' was fixed"):
        hardist.predict(finished, videos, settings={"video.fps": 10})


def test_zarr_itself_opens_features_and_models(finished):
    index = hardist.open_features(finished, "toy")
    path, entry = next(iter(index.entries.items()))
    with zarr.storage.ZipStore(finished / "features" / entry.object) as store:
        np.testing.assert_array_equal(zarr.open_group(store, mode="r")["descriptors"][:], index[path]["descriptors"])
    model = zarr.open_group(finished / "models/toy.zarr", mode="r")
    assert model["codebook/centres"].shape == (toy.ToySettings().words, 8) and model.attrs["format_version"] == 3


def _edit(**changes):
    def edit(model):
        root = json.loads((model / "zarr.json").read_text())
        root["attributes"].update(changes)
        (model / "zarr.json").write_text(json.dumps(root))

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: (model / "svm/vectors/c/0/0").unlink(), "damaged: svm/vectors is missing or altered"),
        (lambda model: (model / "svm/vectors/c/0/0").write_bytes(b"junk"), "damaged"),
        (lambda model: (model / "zarr.json").write_text("{"), "damaged"),
        (lambda model: (model / "zarr.json").unlink(), "holds no hardist model"),
        (lambda model: zarr.create_group(model, overwrite=True), "holds no hardist model"),
        (_edit(format_version=99), "format version 99.*Upgrade"),
        (_edit(classes=["one"]), "do not belong together"),
        (_edit(method="os.system"), "do not belong together"),
        (_edit(arrays={"../../metrics": {"dtype": "|O", "shape": [1]}}), "damaged"),
    ],
)
def test_a_damaged_or_foreign_model_is_explained(finished, videos, tmp_path, damage, message):
    damage(model := shutil.copytree(finished / "models/toy.zarr", tmp_path / "model.zarr"))
    with pytest.raises(hardist.InputError, match=message):
        hardist.predict(model, videos)
