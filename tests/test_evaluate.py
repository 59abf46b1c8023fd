"""A saved model scored on new labelled clips."""

import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import hardist
from hardist.cli import cli
from hardist.datasets.drawn import draw_videos
from tests.support import absolute_rows, metrics, read_csv, write_csv, write_video


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Six clips of two people whom the model has not met."""
    folder = tmp_path_factory.mktemp("new")
    manifest = draw_videos(folder, people=2, takes=1, actions=3, frames=32, size=(128, 96), seed=5)
    return [row | {"group": f"new {row['group']}"} for row in absolute_rows(manifest)]


@pytest.fixture
def evaluate(finished, tmp_path):
    def call(rows, **options):
        return hardist.evaluate(
            finished, write_csv(tmp_path / "new.csv", rows), out=tmp_path / "out", quiet=True, **options
        )

    return call


def test_it_scores_what_predict_says_and_writes_what_a_run_writes(finished, rows, unbroken, tmp_path):
    manifest = write_csv(tmp_path / "new.csv", [row | {"label": row["label"].upper()} for row in rows])
    done = CliRunner().invoke(cli, ["evaluate", str(finished), str(manifest), "--out", str(tmp_path / "out")])
    predicted = [row["predicted"] for row in hardist.predict(finished, manifest, quiet=True)]
    ours, theirs = metrics(tmp_path / "out"), metrics(finished)
    figures, written = ours["methods"][ours["best"]], read_csv(tmp_path / "out/predictions.csv")
    assert figures["score"] == np.mean(np.equal(predicted, [row["label"] for row in rows]))
    assert [row["predicted"] for row in written] == predicted and list(written[0]) == list(unbroken[0])
    assert ours.keys() == theirs.keys() and figures.keys() == theirs["methods"]["toy"].keys() - {"cpu_seconds"}
    assert ours["caveats"] == [] and (tmp_path / "out/report.html").exists() and not (tmp_path / "out/models").exists()
    assert done.exit_code == 0 and f"{figures['score']:.1%}" in done.output


def test_the_headline_owns_up(evaluate, rows, videos, tmp_path):
    black = write_video(tmp_path / "black.avi", [np.zeros((96, 128), np.uint8)] * 20)
    met = shutil.copy(absolute_rows(videos)[0]["path"], tmp_path / "renamed.mp4")
    odd = [rows[0] | {"label": "fall"}, rows[1] | {"path": black}, rows[2] | {"path": met}]
    result = evaluate([row | {"group": "one"} for row in odd + rows[3:]])
    assert result.score <= 4 / 6 and result.metrics["methods"]["toy"]["interval"] is None
    for words in "no class 'fall', so 1 of the 6", "1 clip gives the model nothing", "trained on", "no interval":
        assert words in repr(result)


def test_one_class_and_clips_with_several_labels_can_be_scored(evaluate, rows):
    alike = [row for row in rows if row["label"] == rows[0]["label"]]
    assert evaluate(alike).metrics["methods"]["toy"]["mean_average_precision"] is None
    both = "|".join(sorted({row["label"] for row in rows})[:2])
    assert next(iter(evaluate([rows[0] | {"label": both}, *rows[1:]]).metrics["measures"])) == "mean_average_precision"


def test_labels_that_cannot_be_scored_are_refused(evaluate, rows):
    with pytest.raises(hardist.InputError, match=r"labels '0', '1'.*model's classes are"):
        evaluate([row | {"label": number % 2} for number, row in enumerate(rows)])
    with pytest.raises(hardist.InputError, match="1 of 7 clips cannot be read"):
        evaluate([*rows, rows[0] | {"path": "gone.mp4"}])
    with pytest.raises(hardist.InputError, match="class 'fall' can be read"):
        evaluate([*rows, rows[0] | {"path": "gone.mp4", "label": "fall"}], settings={"run.max_failures": 0.5})


def test_seconds_and_frames_that_disagree_stop_it(evaluate, rows):
    timed = [row | {"start": 0, "end": 0.8, "start_frame": 0, "end_frame": 20} for row in rows]
    with pytest.raises(hardist.InputError, match=r"its end is 0\.4 s, but its end_frame"):
        evaluate([timed[0] | {"end": 0.4}, *timed[1:]], settings={"run.max_failures": 0.5})


def test_groups_that_were_renamed_before_a_second_run_are_known_again(finished, videos, rows, client, tmp_path):
    out = shutil.copytree(finished, tmp_path / "model")
    renamed = write_csv(tmp_path / "a.csv", [row | {"group": f"new {row['group']}"} for row in absolute_rows(videos)])
    hardist.run(renamed, method="toy", out=out, client=client, quiet=True)
    result = hardist.evaluate(out, write_csv(tmp_path / "b.csv", rows), out=tmp_path / "out", quiet=True)
    assert "2 of the 2 groups have the name" in repr(result)


def test_the_model_s_own_answers_are_no_test(finished, rows, tmp_path):
    hardist.predict(finished, write_csv(tmp_path / "new.csv", rows), out=tmp_path / "said", quiet=True)
    result = hardist.evaluate(finished, tmp_path / "said/predictions.csv", out=tmp_path / "out", quiet=True)
    assert "6 of the 6 labels (100%) are the model's own output" in repr(result)
