"""`run --task segment`, `segment` and `evaluate`, on drawn recordings."""

import csv
import io
import re
import shutil
from html import escape

import av
import numpy as np
import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.datasets.loading import load_dataset
from hardist.errors import InputError
from tests import toy
from tests.input_files import eaf
from tests.support import absolute_rows, metrics, read_csv, write_csv, write_video

QUICK = {"timeline.updates": 40, "svm.c": 10, "pose.mirror": False}
THIRTY = {"skeleton.fps": 30}
SMALL_DBN = {"dbn.epochs": 12, "dbn.units": 24, "dbn.variations": 4, "dbn.pretraining": 1}
NASTY = "<b>--> & co"
COLUMNS = "start_frame,end_frame,start,end,predicted,score,probability,familiar"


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
    hardist.run(recordings, task="segment", out=out, settings=QUICK, client=client, quiet=True)
    return out


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    return draw_videos(folder, people=2, takes=2, actions=3, frames=32, size=(64, 48), untrimmed=True)


def joined_video(footage, target, rate, times=1):
    frames = []
    for path in sorted(footage.parent.glob("*.mp4")):
        with av.open(str(path)) as container:
            frames += [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    return write_video(target, frames * times, rate=rate)


def labels_by_frame(rows, column):
    return {(r["path"], f): r[column] for r in rows for f in range(int(r["start_frame"]), int(r["end_frame"]))}


def assert_same(ours, theirs):
    assert len(ours) > 1
    assert [row[:6] for row in ours.rows] == [row[:6] for row in theirs.rows]
    for column in ("score", "probability"):
        own, other = ([row[column] or 0 for row in table] for table in (ours, theirs))
        assert own == pytest.approx(other, rel=1e-3, abs=2e-4)


def run_on(rows, folder, client, **settings):
    """The figures of a run that holds out one fold."""
    rows = [
        {k: v for k, v in row.items() if k != "fold"} | {"split": "test" if row["fold"] == "1" else "train"}
        for row in rows
    ]
    options = {"task": "segment", "out": folder / "out", "settings": QUICK | settings, "client": client, "quiet": True}
    (figures,) = hardist.run(write_csv(folder / "clips.csv", rows), **options).metrics["methods"].values()
    return figures


def test_a_run_scores_held_out_recordings(trained, recordings):
    truth, found, figures = read_csv(recordings), read_csv(trained / "segments.csv"), metrics(trained)["methods"]
    assert ",".join(found[0]) == f"method,path,fold,{COLUMNS}"
    assert {(r["path"], r["fold"]) for r in found} == {(r["path"], r["fold"]) for r in truth}
    assert all(float(r["end"]) == pytest.approx(int(r["end_frame"]) / 30, abs=1e-3) for r in found)
    labelled, predicted = labels_by_frame(truth, "label"), labels_by_frame(found, "predicted")
    wrong = sum(labelled.get(key) != predicted.get(key) for key in labelled | predicted)
    frames = sum(len(np.load(path)) for path in {row["path"] for row in truth})
    assert figures["pose"]["frame_accuracy"] == pytest.approx(1 - wrong / frames)
    assert min(figures["pose"][name] for name in ("f1_50", "edit", "frame_accuracy")) > 0.85
    assert figures["pose"]["boundary_seconds"] < 0.2
    totals = figures["pose"]["classes"][NASTY]
    assert totals["labelled"] == 6
    assert totals["found_seconds"] == pytest.approx(list(predicted.values()).count(NASTY) / 30, abs=1e-3)
    page = (trained / "report.html").read_text()
    assert "The worst misses" in page and NASTY not in page


def test_segment_prints_a_timeline_and_writes_subtitles(cli, trained, recordings, tmp_path):
    truth = read_csv(recordings)[:3]
    found = list(
        csv.DictReader(
            io.StringIO(
                cli("segment", trained, truth[0]["path"], "--subtitles", tmp_path, "--set", "skeleton.fps=30").stdout
            )
        )
    )
    assert ",".join(found[0]) == f"path,{COLUMNS}"
    assert [row["predicted"] for row in found] == [row["label"] for row in truth]
    with av.open(str(tmp_path / "person1_take1.vtt")) as subtitles:
        cues = [float(packet.pts * packet.time_base) for packet in subtitles.demux() if packet.size]
    assert cues == pytest.approx([float(row["start"]) for row in found])


@pytest.mark.parametrize("decode", [None, "exact", "window+dp", "window"])
def test_skeletons_in_pieces_across_workers_give_the_same_timeline(decode, trained, recordings, client):
    path, settings = read_csv(recordings)[0]["path"], THIRTY | ({"timeline.decode": decode} if decode else {})
    whole = hardist.segment(trained, path, settings=settings, quiet=True)
    assert_same(hardist.segment(trained, path, settings=settings | {"timeline.piece": 50}, client=client), whole)


def test_annotated_poses_are_scored_at_the_rate_of_their_video(trained, recordings, tmp_path):
    path = read_csv(recordings)[0]["path"]
    bouts = [row for row in read_csv(recordings) if row["path"] == path]
    spans = [(*(int(b[edge]) * 1000 // 30 for edge in ("start_frame", "end_frame")), escape(b["label"])) for b in bouts]
    (tmp_path / "a.eaf").write_text(eaf(('TIER_ID="action"', *spans)))
    np.save(tmp_path / "a.npy", np.load(path)[::2])
    write_video(tmp_path / "a.mp4", list(np.zeros((len(np.load(path)[::2]), 24, 32), np.uint8)), rate=15)
    assert hardist.evaluate(trained, tmp_path / "a.eaf", out=tmp_path / "out", quiet=True).score == 1


def test_results_may_go_beside_annotations_and_are_not_taken_for_them(trained, recordings, tmp_path):
    shutil.copy(read_csv(recordings)[0]["path"], tmp_path / "a.npy")
    (folder := tmp_path / "elan").mkdir()
    (folder / "a.eaf").write_text(eaf(('TIER_ID="action"', (1000, 2000, "mine"))))
    hardist.segment(trained, tmp_path / "a.npy", out=folder, export="elan", settings=THIRTY, quiet=True)
    assert (folder / "export/a.eaf").exists()
    for data in folder, tmp_path:
        assert [clip.labels for clip in load_dataset(str(data), media=str(tmp_path)).clips] == [("mine",)]


def test_odd_inputs_are_segmented_or_named(trained, recordings, tmp_path):
    joints = np.load(read_csv(recordings)[0]["path"])
    for name, content in {"a/x.npy": joints[:1], "b/x.npy": joints, "b/bad.npy": joints[:, :7]}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, content)
    found = hardist.segment(
        trained, [tmp_path / "a", tmp_path / "b"], subtitles=tmp_path / "vtt", settings=THIRTY, quiet=True
    )
    assert (len(found), [path[-7:] for path, _ in found.failures]) == (3, ["bad.npy"])
    assert sorted(path.name for path in (tmp_path / "vtt").iterdir()) == ["x-2.vtt", "x.vtt"]
    stretches = write_csv(tmp_path / "stretches.csv", read_csv(recordings)[:3])
    assert [row[1:] for row in hardist.segment(trained, stretches, quiet=True).rows] == [row[1:] for row in found.rows]
    np.save(tmp_path / "idle.npy", joints[:22])
    assert hardist.predict(trained, tmp_path / "idle.npy", quiet=True)[0]["predicted"] == "background"


def test_segment_is_a_job_whose_results_can_be_scored_again(cli, trained, recordings, tmp_path):
    paths, out = sorted({row["path"] for row in read_csv(recordings)})[:2], tmp_path / "out"
    printed = cli(
        "segment", trained, *paths, "--out", out, "--export", "elan", "--bin", 5, "--video", "--set", "skeleton.fps=30"
    ).stdout
    found, summary = read_csv(out / "segments.csv"), read_csv(out / "summary.csv")
    assert list(csv.DictReader(io.StringIO(printed))) == found and len(found) == 6
    assert all(0.5 < float(row["probability"]) < 1 for row in found)
    assert ",".join(summary[0]).startswith("path,action,bouts,seconds,share,mean_seconds,first_start,seconds_seen")
    for totals in summary, read_csv(out / "summary-bins.csv"):
        assert sum(int(row["bouts"]) for row in totals) == len(found)
        seconds = sum(float(row["end"]) - float(row["start"]) for row in found)
        assert sum(float(row["seconds"]) for row in totals) == pytest.approx(seconds, abs=0.01)
    assert len(list(out.glob("videos/*.mp4"))) == 2 and (out / "report.html").exists()
    for data in out / "segments.csv", out / "export":
        media = recordings.parent if data.is_dir() else None
        scored = hardist.evaluate(trained, data, out=tmp_path / "scored", media=media, settings=THIRTY, quiet=True)
        assert scored.score == 1

    (exported := min(out.glob("export/*.eaf"))).write_text("corrected")
    hardist.segment(trained, paths, out=out, export="elan", format="parquet", settings=THIRTY, quiet=True)
    assert metrics(out)["clips"] == {"total": 2, "extracted": 0, "reused": 2, "failed": 0}
    assert exported.read_text() == "corrected" and (out / "new-results/export" / exported.name).exists()
    assert (out / "summary.parquet").exists() and not (out / "summary-bins.csv").exists()
    with pytest.raises(InputError, match="--video writes files"):
        hardist.segment(trained, paths, video=True)


def test_each_person_gets_a_timeline(trained, recordings, tmp_path):
    truth = read_csv(recordings)
    first, second = (np.load(truth[row]["path"]) for row in (0, 3))
    both = np.full((len(first) + len(second), 2, *first.shape[1:]), np.nan)
    both[: len(first), 0], both[60 : 60 + len(second), 1] = first, second + np.array([6, 0, 0])
    np.save(tmp_path / "two.npy", both)
    found = hardist.segment(
        trained, tmp_path / "two.npy", each_person=True, out=tmp_path / "out", settings=THIRTY, quiet=True
    )
    assert found.columns[-5:] == ["person", "x", "y", "width", "height"]
    assert [row["predicted"] for row in found] == [row["label"] for row in truth[:6]]
    assert [row["person"] for row in found] == [row["person"] for row in read_csv(tmp_path / "out/summary.csv")]
    assert found[3]["start_frame"] == pytest.approx(60 + int(truth[3]["start_frame"]), abs=6)


def test_evaluate_names_what_the_model_lacks_and_what_it_has_met(trained, recordings, tmp_path):
    rows = read_csv(recordings)[:6]
    rows[0]["label"] = "juggle"
    result = hardist.evaluate(trained, write_csv(tmp_path / "new.csv", rows), out=tmp_path / "out", quiet=True)
    figures, caveats = result.metrics["methods"]["pose"], " ".join(result.metrics["caveats"])
    assert (result.score, figures["cut_accuracy"]) == pytest.approx((5 / 6, 5 / 6))
    assert "no class 'juggle'" in caveats and "2 of the 2 recordings" in caveats and "2 of the 2 groups" in caveats
    assert result.metrics["measures"] == metrics(trained)["measures"]


def test_actions_that_overlap_are_both_found(recordings, client, tmp_path):
    rows = read_csv(recordings)
    rows += [row | {"label": "busy"} for row in rows if row["label"] != NASTY]
    figures = run_on(rows, tmp_path, client)
    assert figures["f1_50"] > 0.9 and figures["classes"]["busy"]["matched"] >= 5


def test_one_action_is_learnt_from_idle_and_partly_annotated_recordings(recordings, client, tmp_path):
    rows = [row for row in read_csv(recordings) if row["label"] == NASTY]
    # One recording on each side shows the action again, unlabelled, after its annotated part.
    for row in rows[:2]:
        joints = np.load(row["path"])
        np.save(path := tmp_path / f"twice-{row['group']}.npy", np.concatenate([joints, joints]))
        row["path"] = str(path)
        rows.append(row | {"label": "annotated", "start_frame": 0, "end_frame": len(joints)})
    for row in rows[2:4]:
        np.save(path := tmp_path / f"idle-{row['group']}.npy", np.load(row["path"])[:22])
        rows.append(row | {"path": str(path), "label": "", "start_frame": "", "end_frame": ""})
    figures = run_on(rows, tmp_path, client)
    assert (figures["f1_50"], list(figures["classes"]), figures["classes"][NASTY]["found"]) == (1, [NASTY], 3)


def test_dbn_hmm_decodes_by_its_own_hmms_on_request(recordings, client, tmp_path):
    (job := tmp_path / "job.toml").write_text('method = "dbn-hmm"\ntask = "segment"\ntimeline.head = "clips"')
    result = hardist.run(recordings, job=job, out=tmp_path / "out", settings=SMALL_DBN, client=client, quiet=True)
    assert result.score > 0.85
    path = read_csv(recordings)[0]["path"]
    whole = hardist.segment(result, path, settings=THIRTY, quiet=True)
    assert_same(hardist.segment(result, path, settings=THIRTY | {"timeline.piece": 50}, quiet=True), whole)
    assert all(0.5 < row["probability"] < 1 for row in whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fold": 7}, "give all its stretches the same split or fold"),
        ({"group": "other"}, "several groups"),
        ({"start_frame": 9000, "end_frame": 9100}, "starts after the end of the file"),
    ],
)
def test_manifests_that_cannot_give_timelines_are_refused(change, message, recordings, client, tmp_path):
    first, *others = read_csv(recordings)
    manifest = write_csv(tmp_path / "clips.csv", [first | change, *others])
    with pytest.raises(InputError, match=re.escape(message)):
        hardist.run(manifest, task="segment", out=tmp_path / "out", client=client, quiet=True)


@pytest.mark.slow
def test_cut_clips_are_joined_and_both_heads_are_compared(skeletons, client, tmp_path):
    job = tmp_path / "job.toml"
    job.write_text(
        'task = "segment"\nmethod = "jp"\nskeleton.fps = 30\ntimeline.join = 3\ntimeline.updates = 40\n'
        '[sweep]\ntimeline.head = ["frames", "clips"]'
    )
    result = hardist.run(skeletons, job=job, out=tmp_path / "out", client=client, quiet=True)
    found = read_csv(tmp_path / "out/segments.csv")
    assert {row["path"] for row in found} == {f"person{p} #{n}" for p in (1, 2, 3) for n in (1, 2)}
    assert len(labels_by_frame(found, "predicted")) == 18 * 48
    assert all(figures["frame_accuracy"] > 0.7 for figures in result.metrics["methods"].values())
    assert {row["method"] for row in found} == {"head=frames", "head=clips"}


def test_video_is_trained_on_and_reported_in_frames_of_the_file(footage, client, tmp_path):
    options = {"method": toy.Toy.name, "task": "segment", "out": tmp_path / "out", "client": client, "quiet": True}
    options["settings"] = {"video.fps": 12.5, "timeline.updates": 60, "timeline.piece": 40, "svm.c": 10}
    result = hardist.run(footage, **options)
    assert result.metrics["clips"]["extracted"] > 4  # Recordings were extracted in pieces.
    assert result.metrics["methods"]["toy"]["frame_accuracy"] > 0.6
    assert all(
        float(r["end"]) == pytest.approx(int(r["end_frame"]) / 25) for r in read_csv(tmp_path / "out/segments.csv")
    )
    again = hardist.run(footage, **options)
    assert (again.score, again.metrics["worker_seconds"]) == (result.score, {})

    path = joined_video(footage, tmp_path / "long.mkv", 25, times=3)
    whole = hardist.segment(result, path, settings={"timeline.piece": 9000}, quiet=True)
    assert_same(hardist.segment(result, path, out=tmp_path / "pieces", client=client, quiet=True), whole)
    assert metrics(tmp_path / "pieces")["clips"]["extracted"] > 2


@pytest.mark.slow
def test_a_video_model_finds_its_own_training_footage_familiar(footage, client, tmp_path):
    settings = {"timeline.updates": 40, "svm.c": 100, "motion.components": 8, "motion.sizes": [40]}
    result = hardist.run(footage, task="segment", out=tmp_path, client=client, settings=settings, quiet=True)
    found = hardist.segment(result, footage.parent, quiet=True)
    assert len(found) >= 8
    assert all(row["familiar"] for row in found)


@pytest.fixture(scope="module")
def on_clips(videos, client, tmp_path_factory):
    """A model that was trained on cut clips, and that needs many frames around each of its rows."""
    out, settings = tmp_path_factory.mktemp("on_clips") / "out", {"video.short_side": 48, "mhi.order": 6}
    rows = [row | {"split": "test" if row["group"] == "person3" else "train"} for row in absolute_rows(videos)]
    manifest = write_csv(out.with_name("clips.csv"), rows[::2])
    return hardist.run(manifest, method="mhi", out=out, settings=settings, client=client, quiet=True)


def test_a_black_recording_has_no_actions(on_clips, tmp_path):
    found = hardist.segment(on_clips, write_video(tmp_path / "black.mkv", [np.zeros((48, 64), np.uint8)] * 60))
    assert (len(found), list(found.failures)) == (0, [])


@pytest.mark.parametrize(("name", "rate"), [("cannot-seek.avi", 25), ("resampled.mkv", 30)])
def test_video_in_pieces_across_workers_gives_the_same_timeline(name, rate, on_clips, footage, client, tmp_path):
    path = joined_video(footage, tmp_path / name, rate)
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    whole = hardist.segment(on_clips, path, quiet=True)
    assert_same(hardist.segment(on_clips, path, settings={"timeline.piece": 150}, client=client, quiet=True), whole)
    assert 0.9 * len(frames) < whole[-1]["end_frame"] <= len(frames)
    assert whole[-1]["end"] == pytest.approx(whole[-1]["end_frame"] / rate, abs=0.002)
