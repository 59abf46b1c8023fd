"""Whether a round of labels helped, and whether another would."""

import shutil

import numpy as np
import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons
from hardist.pipeline.learning_curve import stratified_share
from hardist.report.rounds import curve_finding
from tests.support import absolute_rows, metrics, read_csv, write_csv


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return absolute_rows(draw_skeletons(tmp_path_factory.mktemp("clips"), people=4, takes=2, actions=3))


@pytest.fixture
def run(tmp_path):
    return lambda rows, **more: hardist.run(
        write_csv(tmp_path / "labels.csv", rows), out=tmp_path / "out", quiet=True, **more
    )


def right(predictions, rows):
    labels = {row["path"]: row["label"] for row in rows}
    return np.mean([row["predicted"] == labels[row["path"]] for row in predictions])


@pytest.mark.slow
def test_the_earlier_model_answers_by_its_folds_or_on_new_clips_and_today_s_labels_judge(clips, run, tmp_path):
    swapped = dict(zip(names := sorted({row["label"] for row in clips}), [names[1], names[0], names[2]], strict=True))
    first = run([row | {"label": swapped[row["label"]]} for row in clips if row["group"] != "person4"])
    assert "against_earlier" not in first.metrics
    new = [row["path"] for row in clips if row["group"] == "person4"]
    earlier = [*read_csv(tmp_path / "out/predictions.csv"), *hardist.predict(first, new, quiet=True)]

    second = run(clips)
    comparison = second.metrics["against_earlier"]
    assert (comparison["compared"], comparison["left_out"], comparison["score"]) == (24, 0, second.score)
    assert comparison["earlier_score"] == pytest.approx(right(earlier, clips))
    assert 0 < comparison["interval"][0] < comparison["difference"] and "clearly better" in comparison["finding"]
    assert comparison["finding"] in repr(second) and comparison["finding"] in (tmp_path / "out/report.html").read_text()
    assert run(clips).metrics["against_earlier"] == comparison


def test_no_answer_counts_whose_model_had_seen_the_clip_or_its_group(clips, run, tmp_path):
    # The first run takes each clip for a group, so every fold of it has seen the first three people.
    seen = [row for row in clips if row["group"] != "person4"]
    run([row | {"group": f"clip{number}"} for number, row in enumerate(seen[1:])])
    comparison = run(clips).metrics["against_earlier"]
    assert (comparison["compared"], comparison["left_out"], comparison["interval"]) == (6, 18, None)

    shutil.rmtree(tmp_path / "out/work")
    comparison = run(seen).metrics["against_earlier"]
    assert comparison["compared"] == 0 and "cannot be compared" in comparison["finding"]


@pytest.mark.slow
def test_classes_are_matched_by_name_in_files_that_have_moved(clips, run, tmp_path):
    first = min(row["label"] for row in clips)
    run([row | {"label": row["label"].upper()} for row in clips if row["label"] != first])
    earlier = [row | {"predicted": row["predicted"].lower()} for row in read_csv(tmp_path / "out/predictions.csv")]
    moved = [row | {"path": shutil.copy(row["path"], tmp_path / f"{n}.npy")} for n, row in enumerate(clips)]
    comparison = run(moved).metrics["against_earlier"]
    assert comparison["compared"] == 16 and comparison["earlier_score"] == pytest.approx(right(earlier, clips))
    assert f"no class {first!r}" in comparison["finding"]
    assert "against_earlier" not in run([row | {"label": f"no {row['label']}"} for row in clips]).metrics


@pytest.mark.slow
def test_a_second_round_of_timelines_is_compared_on_all_that_is_labelled_now(first_round, tmp_path):
    out, options = shutil.copytree(first_round.out, tmp_path / "out"), first_round.options
    stranger = absolute_rows(draw_skeletons(tmp_path / "new", people=1, takes=1, untrimmed=True, seed=1))
    stranger = [row | {"group": "stranger"} for row in stranger]
    alone = hardist.evaluate(out, write_csv(tmp_path / "stranger.csv", stranger), out=tmp_path / "alone", **options)
    tallies = [each["methods"]["pose"]["classes"].values() for each in (metrics(out), alone.metrics)]
    matched, total = np.sum([[c["matched"], c["labelled"] + c["found"]] for each in tallies for c in each], axis=0)

    second = hardist.run([first_round.labels, tmp_path / "stranger.csv"], out=out, learning_curve=True, **options)
    comparison, curve = second.metrics["against_earlier"], second.metrics["learning_curve"]
    assert (comparison["compared"], comparison["score"]) == (4, second.score)
    assert comparison["earlier_score"] == pytest.approx(2 * matched / total)
    assert curve["unit"] == "minutes" and curve["points"][-1]["score"] == second.score and len(curve["points"]) > 1


@pytest.mark.slow
def test_a_learning_curve_of_clips_ends_at_the_run_s_own_score(clips, cli, tmp_path):
    done = cli("run", write_csv(tmp_path / "labels.csv", clips), "--out", tmp_path / "out", "--learning-curve")
    curve, figures = metrics(tmp_path / "out")["learning_curve"], metrics(tmp_path / "out")["methods"]["pose"]
    assert [point["amount"] for point in curve["points"]] == [3, 6, 9, 18]
    assert curve["points"][-1] == {"amount": 18, "score": figures["score"], "interval": figures["interval"]}
    assert curve["finding"] in done.stdout and 'alt="Learning curve"' in (tmp_path / "out/report.html").read_text()


def test_shares_are_nested_and_keep_every_class():
    targets = np.random.default_rng(0).random((200, 3)) < [0.5, 0.1, 0.01]
    eighth, half, whole = (stratified_share(targets, share, seed=0) for share in (1 / 8, 1 / 2, 1))
    assert targets[eighth].any(axis=0).all() and half[eighth].all() and whole.all()
    assert 100 <= half.sum() <= 110


@pytest.mark.parametrize(
    ("score", "interval", "verdict"),
    [
        (0.7, (0.02, 0.1), "would probably help"),
        (0.7, (-0.02, 0.1), "may help"),
        (0.7, (-0.1, 0.1), "no sign"),
        (0.7, (-0.01, 0.01), "probably add little"),
        (0.99, (0.02, 0.1), "can add little"),
    ],
)
def test_the_verdict_on_more_labels_follows_the_interval(score, interval, verdict):
    gain = sum(interval) / 2
    points = [{"amount": 50, "score": score - gain}, {"amount": 100, "score": score}]
    assert verdict in curve_finding({"unit": "clips", "points": points, "gain": gain, "interval": interval})
