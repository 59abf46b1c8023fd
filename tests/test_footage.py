"""zero-shot, search and suggest. The network is small and untrained, so it knows sameness but not meaning."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

import hardist
from hardist.datasets.drawn import draw_skeletons
from hardist.datasets.loading import load_dataset
from hardist.engine.cluster import connect
from hardist.errors import InputError
from hardist.networks.drawn_windows import drawn_window
from hardist.searching import index, scanning
from hardist.searching.choice import uncertain_and_varied
from hardist.searching.moments import best_moments
from hardist.searching.windows import Windowing, Windows
from tests.support import absolute_rows, metrics, read_csv, write_csv, write_video
from tests.tiny_networks import save_tiny

SCENES = [0, 1, 2, 2, 3, 4, 5, 2, 6, 7]
"""Those of the long recording, each 48 frames."""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The keywords for a verb to use a small X-CLIP, with a cache of this module's own."""
    root = tmp_path_factory.mktemp("tiny")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARDIST_CACHE", str(root / "cache"))
        settings = {"embed.model": str(save_tiny("xclip", root / "xclip")), "embed.precision": "float32"}
        yield {"settings": settings | {"run.features": str(root / "features")}, "quiet": True}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """Clips 0.mkv to 3.mkv, each of one scene, and `long/a.mkv`."""
    root = tmp_path_factory.mktemp("footage")
    scenes = [list(drawn_window(seed, frames=48, height=32, width=40)[..., 1]) for seed in range(8)]
    for folder in "clips", "long":
        (root / folder).mkdir()
    for number in range(4):
        write_video(root / f"clips/{number}.mkv", scenes[number])
    write_video(root / "long/a.mkv", [frame for number in SCENES for frame in scenes[number]])
    return root


@pytest.fixture(scope="module")
def named(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("named")
    hardist.zero_shot(["run", "sit_down", "fall=a person falls"], out=out, **tiny)
    return out


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The rows of two untrimmed skeleton recordings, in each of which three actions come once."""
    folder = tmp_path_factory.mktemp("recordings")
    return absolute_rows(draw_skeletons(folder, people=2, takes=1, actions=3, untrimmed=True))


def spans(table):
    return [(row["start"], row["end"]) for row in table]


def test_a_zero_shot_model_scores_as_search_does_from_the_same_features(tiny, named, footage, tmp_path):
    said = hardist.predict(named, footage / "clips", out=tmp_path / "said", **tiny)
    assert said.columns[2:5] == ["score:run", "score:sit_down", "score:fall"]
    assert metrics(tmp_path / "said")["calibrated"] is False
    assert {row["familiar"] for row in said} == {None}

    hits = hardist.search(footage / "clips", text=["sit down", "a person falls"], out=tmp_path / "hits", **tiny)
    assert metrics(tmp_path / "hits")["clips"] == {"total": 4, "extracted": 0, "reused": 4, "failed": 0}
    for query, name in ("sit down", "sit_down"), ("a person falls", "fall"):
        own = [row for row in hits if row["query"] == query]
        best = sorted(said, key=lambda row: -row[f"score:{name}"])
        assert [row["path"] for row in own] == [row["path"] for row in best]
        assert [row["score"] for row in own] == pytest.approx([row[f"score:{name}"] for row in best], abs=1e-3)
    assert "sit down" in (tmp_path / "hits/report.html").read_text()


def test_evaluate_and_segment_take_a_zero_shot_model(tiny, named, footage, tmp_path):
    said = list(hardist.predict(named, footage / "clips", **tiny))
    rows = [{"path": row["path"], "label": row["predicted"]} for row in said]
    rows[0]["label"] = "run" if rows[0]["label"] != "run" else "fall"
    hardist.evaluate(named, write_csv(tmp_path / "truth.csv", rows), out=tmp_path / "out", **tiny)
    assert metrics(tmp_path / "out")["methods"]["zero-shot"]["score"] == 0.75
    assert "trained on" not in (tmp_path / "out/metrics.json").read_text()

    found = list(hardist.segment(named, footage / "long", **tiny))
    assert (found[0]["start_frame"], found[-1]["end_frame"]) == (0, 48 * len(SCENES))
    assert {row["predicted"] for row in found} <= {"run", "sit_down", "fall"}


@pytest.mark.parametrize(
    ("classes", "reason"),
    [
        (["run"], "from 2 to"),
        (["run", "Run"], "Two classes"),
        (["a=run", "b=run"], "Two classes"),
        (["a|b", "c"], "'|'"),
    ],
)
def test_classes_that_cannot_be_told_apart_are_refused(classes, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        hardist.zero_shot(classes, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_an_example_finds_each_of_its_moments_once_on_the_recording_s_clock(tiny, footage, tmp_path, tmp_path_factory):
    moments = [(3.84, 7.68), (13.44, 15.36)]
    hits = hardist.search(footage / "long", like=footage / "clips/2.mkv", top=3, out=tmp_path, **tiny)
    assert sorted(spans(hits)[:2]) == moments
    assert [row["score"] > 0.999 for row in hits] == [True, True, False]

    for stretch in {"start": 1.92, "end": 19.2}, {"start_frame": 48, "end_frame": 480}:
        later = write_csv(tmp_path_factory.mktemp("later") / "later.csv", [{"path": footage / "long/a.mkv"} | stretch])
        hits = hardist.search(later, like=f"{footage}/long/a.mkv[96:144]", top=2, out=tmp_path, **tiny)
        assert sorted(spans(hits)) == moments


def test_a_long_recording_gives_the_same_hits_from_the_pieces_that_segment_stored(
    tiny, named, footage, tmp_path, monkeypatch
):
    whole = hardist.search(footage / "long", text="run", out=tmp_path / "whole", **tiny)
    monkeypatch.setattr(scanning, "_SHORT_BYTES", 0)
    monkeypatch.setattr("hardist.core.pieces._USUAL_MARGIN", 1 / 3)
    options = {"out": tmp_path / "out", "settings": tiny["settings"] | {"timeline.piece": 288}, "quiet": True}
    hardist.segment(named, footage / "long", **options)
    assert metrics(tmp_path / "out")["clips"]["total"] == 2
    pieced = hardist.search(footage / "long", text="run", **options)
    assert spans(pieced) == spans(whole)
    assert metrics(tmp_path / "out")["clips"] == {"total": 1, "extracted": 0, "reused": 1, "failed": 0}


def test_a_second_search_reads_no_features_but_those_of_new_and_mended_clips(tiny, footage, tmp_path, monkeypatch):
    folder, scanned, scan_clip = shutil.copytree(footage / "clips", tmp_path / "clips"), [], scanning._read
    monkeypatch.setattr(scanning, "_read", lambda *arguments: scanned.append(1) or scan_clip(*arguments))
    monkeypatch.setattr(index, "_BLOCK_CLIPS", 1)
    (folder / "1.mkv").write_bytes(b"broken")

    def search(text):
        scanned.clear()
        table = hardist.search(folder, text=text, out=tmp_path / "out", **tiny)
        return list(table), len(table.failures), len(scanned)

    first, *counts = search("run")
    assert (len(first), counts) == (3, [1, 3])
    assert search("run") == (first, 1, 0) and not (tmp_path / "out/previous").exists()
    shutil.copy(footage / "clips/1.mkv", folder)
    shutil.copy(footage / "clips/0.mkv", folder / "copy of 0.mkv")
    rows, *counts = search("jump")
    assert (len(rows), counts) == (4, [0, 2])


def test_skeletons_are_searched_by_a_stretch_through_the_command(cli, recordings, tmp_path):
    example = recordings[0]
    other = next(row for row in recordings if row["label"] == example["label"] and row is not example)
    like = f"{example['path']}[{example['start_frame']}:{example['end_frame']}]"
    options = "--like", like, "--top", 2, "--out", tmp_path, "--set", "skeleton.fps=30"
    done = cli("search", example["path"], other["path"], *options)
    hits = list(csv.DictReader(io.StringIO(done.stdout)))
    assert hits == read_csv(tmp_path / "search.csv")
    assert list(hits[0]) == ["query", "path", "start", "end", "score"]
    for hit, truth in zip(hits, (example, other), strict=True):
        middle = 30 * (float(hit["start"]) + float(hit["end"])) / 2
        assert hit["path"] == str(truth["path"])
        assert int(truth["start_frame"]) < middle < int(truth["end_frame"])


@pytest.mark.parametrize("method", ["motion", "motion+embed"])
def test_other_methods_and_fusions_find_the_same_action(tiny, videos, method, tmp_path):
    rows = absolute_rows(videos)[:6]
    example, labels = rows[0], {str(row["path"]): row["label"] for row in rows}
    settings = tiny["settings"] | {"motion.components": 4}
    hits = hardist.search(
        labels, like=example["path"], method=method, top=2, out=tmp_path, settings=settings, quiet=True
    )
    assert next(iter(hits))["path"] == str(example["path"])
    assert next(iter(hits))["score"] == pytest.approx(1, abs=0.01)
    assert method != "motion" or [labels[row["path"]] for row in hits] == [example["label"]] * 2


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ({}, "Say what to look for"),
        ({"text": " "}, "Say what to look for"),
        ({"text": "run"}, "is skeleton data"),
        ({"like": "gone.npy"}, "no such file"),
        ({"like": "{}[9:3]"}, "start before its end"),
        ({"like": "{}[1.5:3]"}, r"FILE\[2s:4.5s\]"),
        ({"like": "{}[900s:901s]"}, "after the end"),
        ({"like": "{}", "method": "lie"}, "no vector"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(recordings, query, reason, tmp_path):
    path = recordings[0]["path"]
    query = {name: text.format(path) for name, text in query.items()}
    with pytest.raises(InputError, match=reason):
        hardist.search(path, out=tmp_path, settings={"skeleton.fps": 30}, quiet=True, **query)


def test_a_long_bout_is_one_hit_and_overlapping_windows_give_their_best():
    scores = np.array([0, 0, 6, 9, 10, 9, 6, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0.0])
    for hop, expected in (10, [(30, 60), (100, 110)]), (5, [(20, 30), (50, 60)]):
        cut = Windowing(10, hop, 15).cut(frames := 17 * hop + 10)
        moments = best_moments(Windows.of(cut, frames, scores[:, None]), scores)
        assert [moment[1:3] for moment in moments if moment.score] == expected


@pytest.mark.parametrize("frames", range(1, 60, 7))
def test_windows_cover_a_clip(frames):
    cut = Windowing(10, 10, 15).cut(frames)
    assert [start for start, _ in cut] == [0] + [end for _, end in cut[:-1]]
    assert cut[-1][1] == frames and all(min(frames, 5) <= end - start <= 15 for start, end in cut)


def test_each_uncertain_cluster_gives_one_pick_and_a_certain_one_none():
    random, cluster = np.random.default_rng(0), np.arange(80) % 4
    vectors = np.eye(4)[cluster] + random.normal(0, 0.02, (80, 4))
    margin = np.array([0.1, 0.2, 0.2, 5])[cluster] + random.random(80) / 20
    assert sorted(cluster[uncertain_and_varied(margin, vectors, count=3)]) == [0, 1, 2]
    assert sorted(uncertain_and_varied(margin, vectors, count=99)) == list(range(80))


def test_suggested_clips_are_a_manifest_with_the_model_s_guesses(cli, skeletons, client, tmp_path):
    known = [row for row in absolute_rows(skeletons) if row["group"] != "person1"]
    hardist.run(write_csv(tmp_path / "known.csv", known), out=tmp_path / "model", client=client, quiet=True)
    done = cli("suggest", tmp_path / "model", skeletons, "--count", 3, "--out", tmp_path / "next")
    assert done.stdout.splitlines()[0] == "path,label,probability"
    picks = read_csv(tmp_path / "next/suggestions.csv")
    assert all("person1" in pick["path"] for pick in picks)
    said = hardist.predict(tmp_path / "model", tmp_path / "next/suggestions.csv", quiet=True)
    assert [row["predicted"] for row in said] == [pick["label"] for pick in picks]
    assert [row["probability"] for row in said] == pytest.approx([float(p["probability"]) for p in picks], abs=1e-4)


@pytest.mark.parametrize("tool", ["boris", "elan", "label-studio"])
def test_stretches_of_a_recording_go_to_an_annotation_tool_and_come_back(tiny, named, footage, tool, tmp_path):
    picks = list(hardist.suggest(named, footage / "long", count=4, export=tool, out=tmp_path, **tiny))
    assert len({SCENES[round(row["start"] / 1.92)] for row in picks}) == 4
    dataset = load_dataset(str(tmp_path / "export"))
    times = np.arange(48 * len(SCENES) + 1) / 25
    back = sorted((*clip.stretch.frames(times), *clip.labels) for clip in dataset.clips)
    assert back == sorted((round(25 * row["start"]), round(25 * row["end"]), row["label"]) for row in picks)
    assert dataset.annotated_parts

    corrected = next((tmp_path / "export").iterdir())
    corrected.write_text("corrected")
    hardist.suggest(named, footage / "long", count=2, export=tool, out=tmp_path, **tiny)
    assert corrected.read_text() == "corrected"


def test_embed_learns_nothing_from_the_clips_that_score_it(tiny, footage, videos, tmp_path):
    rows = [row | {"split": "test" if row["group"] == "person1" else "train"} for row in absolute_rows(videos)[::2]]
    changed = [dict(row) for row in rows]
    _, second, third = (row for row in changed if row["split"] == "test")
    second["label"], third["label"], third["path"] = third["label"], second["label"], footage / "clips/0.mkv"
    firsts = []
    with connect(workers=1) as pool:
        for name, own in ("plain", rows), ("changed", changed):
            data = write_csv(tmp_path / f"{name}.csv", own)
            hardist.run(data, method="embed", out=tmp_path / name, client=pool.client, **tiny)
            firsts.append(read_csv(tmp_path / name / "predictions.csv")[0])
    assert firsts[0] == firsts[1]
    saved = json.loads((tmp_path / "plain/models/embed.zarr/zarr.json").read_text())["attributes"]["settings"]["embed"]
    assert saved["revision"].startswith("files-") and saved["precision"] == "float32"
