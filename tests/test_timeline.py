"""Timelines: their measures, `run --task segment` and `hardist segment`, on drawn recordings."""

import csv
import io
import re

import av
import numpy as np
import pytest

import hardist
from hardist.core.clips import WHOLE, Stretch
from hardist.core.settings import Settings
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.errors import InputError
from hardist.evaluation.segment_scores import edit_score, frame_labels, matches
from hardist.methods.registry import create_method
from hardist.pipeline.timelines.apply import web_vtt
from hardist.pipeline.timelines.clock import Clock
from tests import toy
from tests.support import absolute_rows, metrics, read_csv, write_csv, write_video

QUICK = {"dbn.epochs": 12, "dbn.units": 24, "dbn.variations": 4, "dbn.pretraining": 1}
NASTY = "<b>--> & co"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Six skeleton recordings of three actions, one of which has an awkward name, in two folds."""
    manifest = draw_skeletons(tmp_path_factory.mktemp("recordings"), people=6, takes=1, actions=3, untrimmed=True)
    rows = absolute_rows(manifest)
    odd = rows[0]["label"]
    for row in rows:
        row.update(fold=int(row["group"][-1]) % 2, label=NASTY if row["label"] == odd else row["label"])
    return write_csv(manifest, rows)


@pytest.fixture(scope="module")
def trained(recordings, client, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "out"
    hardist.run(recordings, method="dbn-hmm", task="segment", out=out, settings=QUICK, client=client, quiet=True)
    return out


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    return draw_videos(folder, people=2, takes=2, actions=3, frames=32, size=(64, 48), untrimmed=True)


def timeline(*segments):
    return np.array(segments, dtype=int).reshape(-1, 3)


def labels_by_frame(rows, column):
    return {(r["path"], f): r[column] for r in rows for f in range(int(r["start_frame"]), int(r["end_frame"]))}


def assert_same(ours, theirs):
    assert len(ours) > 1
    assert [row[:-1] for row in ours.rows] == [row[:-1] for row in theirs.rows]
    assert [row[-1] for row in ours.rows] == pytest.approx([row[-1] for row in theirs.rows], rel=1e-3, abs=1e-4)


def test_edit_score_is_levenshtein_distance():
    kitten, sitting = (timeline(*((i, i + 1, ord(c)) for i, c in enumerate(word))) for word in ("kitten", "sitting"))
    assert edit_score(kitten, sitting) == edit_score(sitting, kitten) == pytest.approx(1 - 3 / 7)
    assert (edit_score(kitten, timeline()), edit_score(timeline(), timeline())) == (0, 1)


def test_a_true_segment_is_matched_once_by_class_and_overlap():
    truth = timeline((0, 10, 0), (10, 20, 1), (30, 40, 0))
    found = timeline((0, 3, 0), (3, 8, 0), (10, 20, 0), (22, 25, 1), (38, 50, 0))
    assert matches(truth, found, overlap=0.5).tolist() == matches(truth, found, overlap=0.25).tolist() == [[0, 1]]
    assert matches(truth, found, overlap=0.1).tolist() == [[0, 1], [2, 4]]
    assert matches(truth, timeline(), overlap=0.1).shape == (0, 2)
    assert frame_labels(timeline((1, 3, 4)), 4).tolist() == [-1, 4, 4, -1]


def test_a_clock_follows_uneven_time_stamps():
    clock, method = Clock(np.array([0, 0.1, 0.2, 1.0, 1.1, 1.2])), create_method("mhi", Settings())
    assert [clock.span(s) for s in (WHOLE, Stretch(0.2, 1.1, "seconds"), Stretch(3, 99))] == [(0, 5), (2, 4), (3, 5)]
    assert clock.in_features([2, 3], method).tolist() == [5, 25]
    found = clock.in_file(timeline((0, 5, 0), (5, 8, 0), (8, 25, 2), (25, 29, 1)), np.ones(4), method, classes=2)
    assert clock.rows(found, "ab") == [[0, 2, 0, 0.2, "a", 1], [3, 5, 1, 1.2, "b", 1]]


def test_subtitles_keep_any_label_as_text():
    assert web_vtt([[0, 0, 59.9996, 3723.5, f"{NASTY}\n\nx", 0]]) == (
        "WEBVTT\n\n00:01:00.000 --> 01:02:03.500\n&lt;b&gt;--&gt; &amp; co x\n"
    )


def test_a_run_scores_held_out_recordings(trained, recordings):
    truth, found, figures = read_csv(recordings), read_csv(trained / "segments.csv"), metrics(trained)["methods"]
    assert ",".join(found[0]) == "method,path,fold,start_frame,end_frame,start,end,predicted,score"
    assert {(r["path"], r["fold"]) for r in found} == {(r["path"], r["fold"]) for r in truth}
    assert all(float(r["end"]) == pytest.approx(int(r["end_frame"]) / 30, abs=1e-3) for r in found)
    labelled, predicted = labels_by_frame(truth, "label"), labels_by_frame(found, "predicted")
    wrong = sum(labelled.get(key) != predicted.get(key) for key in labelled | predicted)
    frames = sum(len(np.load(path)) for path in {row["path"] for row in truth})
    assert figures["dbn-hmm"]["frame_accuracy"] == pytest.approx(1 - wrong / frames)
    assert min(figures["dbn-hmm"][name] for name in ("f1_50", "edit", "frame_accuracy")) > 0.85
    assert figures["dbn-hmm"]["boundary_seconds"] < 0.2
    totals = figures["dbn-hmm"]["classes"][NASTY]
    assert totals["labelled"] == 6
    assert totals["found_seconds"] == pytest.approx(list(predicted.values()).count(NASTY) / 30, abs=1e-3)
    page = (trained / "report.html").read_text()
    assert "Timelines" in page and "Each action" in page and NASTY not in page


def test_segment_prints_a_timeline_and_writes_subtitles(cli, trained, recordings, tmp_path):
    truth = read_csv(recordings)[:3]
    found = list(csv.DictReader(io.StringIO(cli("segment", trained, truth[0]["path"], "--subtitles", tmp_path).stdout)))
    assert ",".join(found[0]) == "path,start_frame,end_frame,start,end,predicted,score"
    assert [row["predicted"] for row in found] == [row["label"] for row in truth]
    with av.open(str(tmp_path / "person1_take1.vtt")) as subtitles:
        cues = [float(packet.pts * packet.time_base) for packet in subtitles.demux() if packet.size]
    assert cues == pytest.approx([float(row["start"]) for row in found])


@pytest.mark.parametrize("decode", ["exact", "window+dp", "window"])
def test_skeletons_in_pieces_across_workers_give_the_same_timeline(decode, trained, recordings, client):
    path, settings = read_csv(recordings)[0]["path"], {"timeline.decode": decode}
    whole = hardist.segment(trained, path, settings=settings, quiet=True)
    assert_same(hardist.segment(trained, path, settings=settings | {"timeline.piece": 50}, client=client), whole)


def test_odd_inputs_are_segmented_or_named(trained, recordings, tmp_path):
    joints = np.load(read_csv(recordings)[0]["path"])
    for name, content in {"a/x.npy": joints[:1], "b/x.npy": joints, "b/bad.npy": joints[:, :7]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, content)
    found = hardist.segment(trained, [tmp_path / "a", tmp_path / "b"], subtitles=tmp_path / "vtt", quiet=True)
    assert (len(found), [path[-7:] for path, _ in found.failures]) == (3, ["bad.npy"])
    assert sorted(path.name for path in (tmp_path / "vtt").iterdir()) == ["x-2.vtt", "x.vtt"]
    stretches = write_csv(tmp_path / "stretches.csv", read_csv(recordings)[:3])
    assert [row[1:] for row in hardist.segment(trained, stretches, quiet=True).rows] == [row[1:] for row in found.rows]
    assert hardist.predict(trained, tmp_path / "b/x.npy", quiet=True)[0]["predicted"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fold": 7}, "give all its stretches the same split or fold"),
        ({"group": "other"}, "several groups"),
        ({"label": "a|b"}, "has 2 labels"),
        ({"start_frame": 9000, "end_frame": 9100}, "holds none of the recording's"),
    ],
)
def test_manifests_that_cannot_give_timelines_are_refused(change, message, recordings, client, tmp_path):
    first, *others = read_csv(recordings)
    manifest = write_csv(tmp_path / "clips.csv", [first | change, *others])
    with pytest.raises(InputError, match=re.escape(message)):
        hardist.run(manifest, method="dbn-hmm", task="segment", out=tmp_path / "out", client=client, quiet=True)


def test_cut_clips_are_joined_and_variants_of_the_decode_are_compared(skeletons, client, tmp_path):
    job = tmp_path / "job.toml"
    job.write_text('task = "segment"\nmethod = "jp"\ntimeline.join = 3\n[sweep]\ntimeline.decode = ["window", "exact"]')
    result = hardist.run(skeletons, job=job, out=tmp_path / "out", client=client, quiet=True)
    found = read_csv(tmp_path / "out/segments.csv")
    assert {row["path"] for row in found} == {f"person{p} #{n}" for p in (1, 2, 3) for n in (1, 2)}
    assert len(labels_by_frame(found, "predicted")) == 18 * 48
    assert all(figures["frame_accuracy"] > 0.7 for figures in result.metrics["methods"].values())
    assert {row["method"] for row in found} == {"decode=window", "decode=exact"}


def test_video_is_trained_on_and_reported_in_frames_of_the_file(footage, client, tmp_path):
    options = {"method": toy.Toy.name, "task": "segment", "out": tmp_path, "client": client, "quiet": True}
    result = hardist.run(footage, settings={"video.fps": 12.5}, **options)
    assert result.metrics["methods"]["toy"]["frame_accuracy"] > 0.6
    assert all(float(r["end"]) == pytest.approx(int(r["end_frame"]) / 25) for r in read_csv(tmp_path / "segments.csv"))
    again = hardist.run(footage, settings={"video.fps": 12.5}, **options)
    assert (again.score, again.metrics["worker_seconds"]) == (result.score, {})


@pytest.fixture(scope="module")
def on_clips(videos, client, tmp_path_factory):
    """A model that was trained on cut clips, and that needs many frames around each of its rows."""
    out, settings = tmp_path_factory.mktemp("on_clips") / "out", {"video.short_side": 48, "mhi.order": 6}
    rows = [row | {"split": "test" if row["group"] == "person3" else "train"} for row in absolute_rows(videos)]
    manifest = write_csv(out.with_name("clips.csv"), rows[::2])
    return hardist.run(manifest, method="mhi", out=out, settings=settings, client=client, quiet=True)


@pytest.mark.parametrize(("name", "rate"), [("cannot-seek.avi", 25), ("resampled.mkv", 30)])
def test_video_in_pieces_across_workers_gives_the_same_timeline(name, rate, on_clips, footage, client, tmp_path):
    frames = []
    for path in sorted(footage.parent.glob("*.mp4")):
        with av.open(str(path)) as container:
            frames += [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    path = write_video(tmp_path / name, frames, rate=rate)
    whole = hardist.segment(on_clips, path, quiet=True)
    assert_same(hardist.segment(on_clips, path, settings={"timeline.piece": 150}, client=client, quiet=True), whole)
    assert (whole[0]["start_frame"], whole[-1]["end_frame"]) == (0, len(frames))
    assert whole[-1]["end"] == pytest.approx(len(frames) / rate, abs=0.002)
