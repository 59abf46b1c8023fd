"""A saved model on new clips: as a job, inside a program, and on what it does not know."""

import csv
import os
import pickle
import shutil
import signal
import subprocess
import threading
from unittest.mock import Mock

import numpy as np
import psutil
import pyarrow.parquet
import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons
from hardist.errors import ClipError
from hardist.evaluation.familiarity import fit_familiarity
from hardist.io.spool import SpooledRows
from hardist.methods.video_input import VideoInput
from hardist.readers.video import VideoSettings, read_video
from tests import toy
from tests.support import absolute_rows, metrics, read_csv, wait_until, write_csv, write_video


def test_with_an_out_predict_keeps_its_features_and_gives_the_same_rows(finished, videos, client, tmp_path):
    plain = hardist.predict(finished, videos, client=client, quiet=True)
    for extracted in (18, 0):
        kept = hardist.predict(finished, videos, out=tmp_path, client=client, quiet=True)
        assert metrics(tmp_path)["clips"] == {
            "total": 18,
            "extracted": extracted,
            "reused": 18 - extracted,
            "failed": 0,
        }
        assert [row["predicted"] for row in kept] == [row["predicted"] for row in plain]
        assert [row["probability"] for row in kept] == pytest.approx([row["probability"] for row in plain], abs=1e-5)
    assert (tmp_path / "predictions.csv").read_text() == kept.to_csv()
    assert hardist.status(tmp_path).state == "done" and not (tmp_path / "previous").exists()


def test_parquet_holds_the_same_rows(finished, videos, tmp_path):
    wave = sorted(videos.parent.glob("wave/*"))[:2]
    stretches = [{"path": wave[0], "start": 0, "end": 1}, {"path": wave[1], "start": 0.2, "end": ""}]
    manifest = write_csv(tmp_path / "clips.csv", stretches)
    table = hardist.predict(finished, manifest, out=tmp_path / "out", format="parquet", quiet=True)
    assert pyarrow.parquet.read_table(tmp_path / "out/predictions.parquet").to_pylist() == list(table)


@pytest.mark.parametrize("out", [[], ["--out", "out"]])
@pytest.mark.slow
def test_ctrl_c_promises_a_resume_only_if_work_is_kept(finished, videos, tmp_path, out):
    (tmp_path / "pause-extract").touch()
    command = [*toy.COMMAND, "predict", finished, videos, "--workers", "1", *out]
    environment = os.environ | {"TOY_FAULTS": str(tmp_path), "PYTHONPATH": str(toy.ROOT)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: toy.calls(tmp_path, "extract") >= 7, "the first clips")
        job.send_signal(signal.SIGINT)
        said = job.communicate(timeout=60)[1]
    assert job.returncode == 130 and "Stopped." in said and ("resume" in said) == bool(out)


def test_a_run_s_out_still_stands_for_its_model_after_predict_wrote_there(finished, videos, unbroken, tmp_path):
    out, clip = shutil.copytree(finished, tmp_path / "out"), videos.parent / unbroken[0]["path"]
    (out / "best-model.json").unlink()  # As the first release left it.
    for _ in range(2):
        assert len(hardist.predict(out, clip, out=out, quiet=True)) == 1
    assert metrics(out)["clips"]["reused"] == 1
    assert read_csv(out / "previous/2/predictions.csv") == unbroken and metrics(out / "previous/2") == metrics(finished)


def test_clips_that_show_nothing_get_no_label(finished, videos, tmp_path):
    frame = next(read_video(str(next(videos.parent.glob("wave/*"))), VideoSettings())).grey
    clips = [
        write_video(tmp_path / "black.avi", [0 * frame] * 30),
        write_video(tmp_path / "one.avi", [frame]),
        write_video(tmp_path / "one-long.mkv", [frame], rate=1),
    ]
    rows = list(csv.DictReader(hardist.predict(finished, clips, quiet=True).to_csv().splitlines()))
    assert [(row["predicted"], row["probability"], row["familiar"]) for row in rows] == [("", "", "false")] * 3


def test_stillness_is_an_answer_for_a_model_that_was_taught_it(videos, client, tmp_path):
    rows = [row for row in absolute_rows(videos) if row["label"] == "wave"]
    for number, row in enumerate(rows[:]):
        frame = next(read_video(row["path"], VideoSettings())).grey
        rows.append(row | {"path": write_video(tmp_path / f"{number}.avi", [frame] * 20), "label": "still"})
    manifest, small = write_csv(tmp_path / "clips.csv", rows), {"stip.words": 8}
    result = hardist.run(manifest, method="stip", out=tmp_path / "out", settings=small, client=client, quiet=True)
    assert result.metrics["methods"]["stip"]["classes"]["still"]["recall"] == 1
    assert hardist.load(result).predict(rows[-1]["path"])[0]["predicted"] == "still"


def test_an_action_that_the_model_never_saw_is_unfamiliar_and_improbable(client, tmp_path):
    known = draw_skeletons(tmp_path / "known", people=6, takes=2, actions=3)
    result = hardist.run(known, out=tmp_path / "out", client=client, quiet=True)
    new = absolute_rows(draw_skeletons(tmp_path / "new", people=4, takes=2, actions=5, seed=1))
    rows = hardist.load(result).predict([row["path"] for row in new])
    taught = np.isin([row["label"] for row in new], list(result.metrics["classes"]))
    familiar, probability = (np.array([row[name] for row in rows]) for name in ("familiar", "probability"))
    assert familiar[taught].mean() > 0.8 and familiar[~taught].mean() < 0.2
    assert np.median(probability[taught]) > 0.9 and np.median(probability[~taught]) < 0.6


def test_the_threshold_keeps_nine_in_ten_new_clips_of_known_classes():
    random, targets = np.random.default_rng(0), np.eye(5, dtype=bool)[np.arange(4000) % 5]
    held_out, new = random.normal(2.0 * targets - 1, 0.6, (2, *targets.shape))
    assert 0.89 < fit_familiarity(held_out, targets).is_familiar(new).mean() < 0.95


def test_a_loaded_model_starts_nothing_and_takes_paths_and_arrays(finished, videos):
    paths = [row["path"] for row in absolute_rows(videos)[:3]]
    threads, children = threading.active_count(), psutil.Process().children()
    model = hardist.load(finished)
    rows = model.predict(paths)
    assert (threading.active_count(), psutil.Process().children()) <= (threads, children)
    assert rows.to_csv() == hardist.predict(finished, paths, quiet=True).to_csv()

    frames = np.array([frame.grey for frame in read_video(paths[0], VideoSettings())])
    np.testing.assert_allclose(model.predict_proba(frames), model.predict_proba(paths[0]))
    assert model.classes[model.predict_proba([frames]).argmax()] == rows[0]["predicted"]
    with pytest.raises(hardist.InputError, match=r"absent\.mp4: there is no such file"):
        model.predict([paths[0], "absent.mp4"])


def test_extract_takes_clips_without_labels(videos, client, tmp_path):
    listed = write_csv(tmp_path / "clips.csv", [{"path": path} for path in videos.parent.glob("jump/*")])
    for inputs, total in ((videos.parent / "wave", 6), (listed, 6), ([listed, min(videos.parent.glob("wave/*"))], 7)):
        result = hardist.extract(inputs, method="toy", out=tmp_path / "out", client=client, quiet=True)
        assert result.clips["total"] == total == len(hardist.open_features(result, "toy"))
    assert result.clips["reused"] == 7


def test_spooled_rows_are_a_list():
    pieces = [[[0], [1]], [], [[2]], [[3], [4], [5]]]
    rows, plain = SpooledRows(pieces), [row for piece in pieces for row in piece]
    assert (list(rows), rows[-1], rows[1:5], pickle.loads(pickle.dumps(rows))) == (plain, [5], plain[1:5], plain)


def test_a_clip_that_cannot_be_scored_fails_alone(finished, videos, tmp_path, monkeypatch):
    score, clips = toy.Toy.score, [row["path"] for row in absolute_rows(videos)[:2]]
    odd = write_video(tmp_path / "odd.avi", [np.zeros((96, 128), np.uint8)] * 5)

    def faulty(head, state, described):
        scores = score(head, state, described)
        return scores * np.nan if any(clip["frames"] == 5 for clip in described) else scores

    monkeypatch.setattr(toy.Toy, "score", faulty)
    monkeypatch.setattr("hardist.pipeline.apply.cut_tasks", lambda files, **_: [slice(len(files))])
    table = hardist.predict(finished, [clips[0], odd, clips[1]], quiet=True)
    assert [row["path"] for row in table] == clips and [path for path, _ in table.failures] == [str(odd)]


def test_a_bug_keeps_its_traceback_and_blames_no_clip(finished, videos, monkeypatch):
    monkeypatch.setattr(toy.Toy, "score", Mock(side_effect=IndexError("a bug")))
    with pytest.raises(IndexError, match="a bug"):
        hardist.predict(finished, absolute_rows(videos)[0]["path"], quiet=True)


def test_options_and_inputs_that_would_be_passed_over_are_refused(finished, videos, tmp_path):
    with pytest.raises(hardist.InputError, match="Add --out"):
        hardist.predict(finished, videos, format="parquet")
    with pytest.raises(hardist.InputError, match="go with one INPUT"):
        hardist.extract([videos, videos], media=tmp_path, out=tmp_path)
    with pytest.raises(hardist.InputError, match="list of inputs is empty"):
        hardist.extract([], out=tmp_path)


def test_a_fault_in_the_pass_over_a_video_costs_no_stretch_that_can_be_read_alone(finished, tmp_path, monkeypatch):
    write_video(tmp_path / "long.avi", list(np.random.default_rng(0).integers(0, 255, (30, 96, 128), np.uint8)))
    rows = [{"path": "long.avi", "start_frame": start, "end_frame": start + 10} for start in (0, 10, 20)]
    manifest = write_csv(tmp_path / "clips.csv", rows)
    plain = hardist.predict(finished, manifest, quiet=True)
    monkeypatch.setattr(toy.Toy, "source", VideoInput.source)
    monkeypatch.setattr("hardist.pipeline.reading.read_stretches", broken := Mock(side_effect=ClipError))
    assert hardist.predict(finished, manifest, quiet=True) == plain and broken.called
