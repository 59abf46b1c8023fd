"""Correcting in the page, in real browsers: from the first key press to the retrained model."""

import csv
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import hardist
from hardist.core.clips import Clip
from hardist.core.segments import Segments
from hardist.core.tracks import Tracks
from hardist.datasets.drawn import draw_skeletons
from hardist.datasets.files import locate
from hardist.datasets.manifest import read_manifest
from hardist.readers.poses.formats.npz import as_arrays
from hardist.report.pages.clips import Guess, Hit, write_clip_suggestions_page, write_search_page
from hardist.report.pages.timelines import write_suggest_page
from hardist.store.models import load_model
from tests.browser import chromium, opened
from tests.pages import NASTY, POSES, VIDEO, found_in, grey_video, point_at, segment_page, session_in, timeline
from tests.support import absolute_rows, read_csv
from tests.test_timeline import QUICK


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return grey_video(tmp_path_factory.mktemp("video") / "day 1, café.mp4")


def save(tab):
    return tab.download(lambda: tab.press("Control+s"))


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved_bouts(tab):
    return [(row["label"], *(round(float(row[end]), 1) for end in ("start", "end"))) for row in rows_of(save(tab))]


def test_only_what_was_judged_by_keyboard_is_saved_and_it_stays_text(browser, video, tmp_path):
    page = segment_page(tmp_path, [found_in(video, columns={"group": "rat 1", "diet": "=lean"})])
    typed = '=SUM(1), "é" <b>'
    with opened(browser, page) as tab:
        tab.press("a")
        tab.until_text(".chosen", "60% sure")
        assert tab.text(".progress") == "Nothing has been checked yet."
        tab.press("x")
        tab.until_text(".chosen", "80% sure")
        tab.press("l")
        tab.until("document.activeElement.matches('.label')")
        tab.type(typed)
        tab.press("Enter")
        tab.until_text(".chosen", f"{typed} (accepted)")
        tab.press("s", "a", "u")
        tab.until_text(".chosen", "90% sure")
        tab.until_text(".progress", "2 bouts checked, not saved yet")
        path = save(tab)
        tab.until_text(".progress", "saved among")
        assert [list(row.values()) for row in rows_of(path)] == [
            [video, "annotated", "4.000", "4.600", "rat 1", "'=lean"],
            [video, "annotated", "6.000", "7.500", "rat 1", "'=lean"],
            [video, f"'{typed}", "6.000", "7.500", "rat 1", "'=lean"],
        ]
        dataset = read_manifest(str(path))
    [clip] = dataset.clips
    assert (dataset.task, clip.url, clip.labels, clip.group) == ("segment", video, (typed,), "rat 1")
    assert dict(clip.columns)["diet"] == "=lean"


@pytest.mark.parametrize("browser", [chromium], indirect=True)
def test_corrections_can_be_read_when_only_some_recordings_have_a_group(browser, video, tmp_path):
    other = str(shutil.copy(video, tmp_path / "other.mp4"))
    page = segment_page(tmp_path / "out", [found_in(video, columns={"group": "rat 1"}), found_in(other)])
    with opened(browser, page) as tab:
        for name in ("day 1", "other"):
            tab.press("a")
            tab.until_text(".name", name)
            tab.until_text(".chosen", "60% sure")
        tab.press("a")
        tab.until_text(".progress", "2 bouts checked")
        assert {clip.url for clip in read_manifest(str(save(tab))).clips} == {video, other}


def test_the_mouse_drags_edges_relabels_adds_and_undoes(browser, video, tmp_path):
    with opened(browser, segment_page(tmp_path, [found_in(video)])) as tab:
        tab.until_text(".name", "day 1")
        tab.stroke(point_at(tab, 6.5, lane=0, lanes=2))
        tab.until_text(".chosen", "walk: 0:06.0")
        tab.stroke(point_at(tab, 6, 0, 2), point_at(tab, 4.3, 0, 2))
        tab.until_text(".chosen", "walk (accepted): 0:04.3")
        tab.stroke(point_at(tab, 7.5, 0, 2), point_at(tab, 7, 0, 2))
        tab.until_text(".chosen", "to 0:07.0")
        assert tab.text(".own-totals tbody tr:nth-child(2)").split("\t")[2] == "0.3 s", "Its neighbour gave way."
        assert saved_bouts(tab) == [("annotated", 4.3, 7.5), ("walk", 4.3, 7)]

        tab.click("[data-do=undo]")
        tab.click("[data-do=undo]")
        tab.until_text(".chosen", "walk: 0:06.0 to 0:07.5")
        tab.click("[data-do=add]")
        tab.click(".labels button:nth-child(2)")
        tab.until_text(".chosen", f"{NASTY} (accepted): 0:06.0 to 0:07.0")
        tab.press(*"." * 3, "o")
        assert saved_bouts(tab) == [("annotated", 6, 6.3), (NASTY, 6, 6.3)]


@pytest.mark.parametrize("browser", [chromium], indirect=True)
def test_a_long_bout_is_added_with_a_key_at_either_end(browser, video, tmp_path):
    with opened(browser, segment_page(tmp_path, [timeline(video)])) as tab:
        tab.box(".review")
        tab.press("n", *"." * 50, "o")
        assert saved_bouts(tab) == [("annotated", 0, 5), ("walk", 0, 5)]


def test_a_guess_that_was_not_touched_is_never_saved_as_no_action(browser, video, tmp_path):
    overlapping = timeline(video, [10, 30, 50], [40, 50, 60], [0, 1, 0], [0.2, 0.9, 0.5])
    with opened(browser, segment_page(tmp_path, [overlapping])) as tab:
        tab.press("s", "x")
        tab.until_text(".chosen", "90% sure")  # It overlaps the rejected one, so it comes before a less sure one.
        tab.press("s")
        tab.until_text(".time", "0:06.0")
        tab.press(",", ",", "i")
        assert saved_bouts(tab) == [("annotated", 1, 3), ("annotated", 5.8, 6), ("walk", 5.8, 6)]


def test_an_accepted_bout_is_not_saved_where_a_skipped_guess_overlaps_it(browser, video, tmp_path):
    overlapping = timeline(video, [10, 30], [40, 50], [0, 1], [0.2, 0.9])
    with opened(browser, segment_page(tmp_path, [overlapping], exclusive=False)) as tab:
        tab.press("s", "a")
        assert saved_bouts(tab) == [("annotated", 1, 3), ("walk", 1, 3)]
        tab.until_text(".message", "overlaps a guess that you have not checked")
        tab.press("x")
        assert saved_bouts(tab) == [("annotated", 1, 5), ("walk", 1, 4)]


@pytest.mark.parametrize("browser", [chromium], indirect=True)
def test_a_hit_is_not_saved_where_another_querys_unchecked_hit_overlaps_it(browser, video, tmp_path):
    [file] = locate([Clip("day.mp4", video)])[0].values()
    with session_in(tmp_path) as session:
        hits = Hit("a fall", file, 1, 3, 0.1), Hit("a fall", file, 6, 7, 0.2), Hit("a wave", file, 2, 4, 0.9)
        write_search_page(session, hits)
    with opened(browser, tmp_path / "report.html") as tab:
        tab.press("s", "a")
        tab.until_text(".chosen", "a wave")
        assert saved_bouts(tab) == [("annotated", 1, 2), ("a fall", 1, 2)]


def test_a_stretch_can_be_accepted_only_as_far_as_it_was_played(browser, video, tmp_path):
    with opened(browser, segment_page(tmp_path, [found_in(video)])) as tab:
        tab.box(".review")
        tab.press("w")
        tab.until_text(".message", "Play a stretch first")
        tab.press(" ")
        tab.until("viewers[0].player.time > 1.7")
        tab.press("w")
        (mark, _, end), *bouts = saved_bouts(tab)
        assert mark == "annotated" and 1.6 < end < 6 and bouts[0] == ("walk", 1, 1.6) and len(bouts) < 3


def test_edits_survive_a_reload_and_belong_to_their_result(browser, video, tmp_path):
    page = segment_page(tmp_path / "first", [found_in(video)])
    with opened(browser, page) as tab:
        tab.press("s", "a")
        tab.until_text(".progress", "1 bout checked")
        tab.visit(segment_page(tmp_path / "second", [found_in(video)]))
        assert tab.text(".progress") == "Nothing has been checked yet."
        tab.visit(segment_page(tmp_path / "first", [timeline(""), found_in(video)]))
        assert saved_bouts(tab) == [("annotated", 4, 4.6), (NASTY, 4, 4.6)]
        tab.visit(segment_page(tmp_path / "first", [timeline(video, [10, 40], [16, 50])]))
        assert tab.text(".progress") == "Nothing has been checked yet."


def test_suggested_stretches_are_accepted_one_by_one(browser, video, tmp_path):
    suggested = found_in(video, seen=Segments.of([0, 30], [20, 80]), person="2")
    with session_in(tmp_path) as session:
        write_suggest_page(session, [suggested], POSES, model="m")
    with opened(browser, tmp_path / "report.html", 400) as tab:
        assert tab.text(".score") == "2 stretches" and tab.too_wide() == []
        tab.press("s")
        tab.until_text(".stretch", "0:03.0 to 0:08.0")
        tab.press("ArrowRight", "x")
        tab.until_text(".chosen", "walk: 0:06.0")
        tab.press("w")
        tab.until_text(".stretch", "0:00.0 to 0:02.0")
        assert [list(row.values())[1:] for row in rows_of(save(tab))] == [
            ["annotated", "3.000", "8.000", "2"],
            ["walk", "6.000", "7.500", "2"],
        ]


def test_hits_are_saved_as_bouts_and_rejected_ones_as_no_action(browser, video, tmp_path):
    [file] = locate([Clip("day.mp4", video)])[0].values()
    hit = Hit("a fall", file, 1, 2, 0.9)
    with session_in(tmp_path) as session:
        write_search_page(
            session, [hit, hit._replace(start=3, end=4, score=0.5), hit._replace(start=5, end=6, score=0.1)]
        )
    with opened(browser, tmp_path / "report.html") as tab:
        tab.press("s")
        tab.until_text(".chosen", "a fall: 0:05.0")
        tab.press("x", "a")
        tab.until_text(".chosen", "a fall: 0:01.0")
        tab.press("Escape")
        assert tab.get("[data-card='1'] .verdict", "textContent") == "Accepted as a fall"
        assert saved_bouts(tab) == [("annotated", 3, 4), ("a fall", 3, 4), ("annotated", 5, 6)]


@pytest.mark.parametrize("browser", [chromium], indirect=True)
def test_corrected_bouts_train_a_model_that_knows_the_new_action(browser, client, tmp_path):
    labels = draw_skeletons(tmp_path / "old", people=3, takes=1, actions=2, untrimmed=True)
    new = draw_skeletons(tmp_path / "new", people=2, takes=1, actions=2, untrimmed=True, seed=1)
    options = {"client": client, "quiet": True}
    model = hardist.run(labels, task="segment", out=tmp_path / "model", settings=QUICK, **options)
    found = hardist.segment(model, new, out=tmp_path / "found", **options)
    with opened(browser, tmp_path / "found/report.html") as tab:
        tab.press("s")
        for checked in range(len(found)):
            tab.until_text(".chosen", "% sure")
            if tab.text(".chosen").startswith(found[0]["predicted"]):
                tab.click(".label")
                tab.type("my own")
                tab.press("Enter")
            tab.press("a")
            tab.until_text(".progress", f"{checked + 1} bout")
        tab.until_text(".message", "Everything has been checked")
        corrections = shutil.copy(save(tab), tmp_path)

    renamed = sum(row["predicted"] == found[0]["predicted"] for row in found)
    summary = hardist.totals(corrections, out=tmp_path / "totals", **options)
    assert sum(row["bouts"] for row in summary if row["action"] == "my own") == renamed
    assert {row["group"] for row in summary} == {row["group"] for row in read_csv(new)}
    scores = hardist.evaluate(model, corrections, out=tmp_path / "scores", **options).metrics
    assert scores["methods"][scores["best"]]["recall"] == pytest.approx(1 - renamed / len(found))
    again = hardist.run([labels, corrections], out=tmp_path / "again", settings=QUICK, **options)
    assert again.metrics["task"] == "segment" and "my own" in hardist.load(again).classes


@pytest.mark.parametrize("command", [hardist.predict, partial(hardist.suggest, count=18)], ids=["predict", "suggest"])
def test_checked_clips_are_saved_as_a_manifest_of_clips(browser, finished, videos, client, command, tmp_path):
    command(finished, videos, out=tmp_path, client=client, quiet=True)
    with opened(browser, tmp_path / "report.html", 400) as tab:
        assert tab.count("[data-card]") == 18 and tab.too_wide() == []
        tab.press("s", "x", "2", "a")
        tab.until_text(".progress", "2 clips checked")
        tab.until(f"{VIDEO}?.currentTime > 0")
        path = save(tab)
        [row] = rows_of(path)
        [clip] = read_manifest(str(path)).clips
    groups = {row["path"]: row["group"] for row in absolute_rows(videos)}
    assert row == {"path": clip.url, "label": hardist.load(finished).classes[1], "group": groups[clip.url]}


def test_a_clip_without_an_answer_must_be_given_a_label(browser, video, finished, tmp_path):
    [file] = locate([Clip(video, video)])[0].values()
    model = load_model(str(finished))
    with session_in(tmp_path) as session:
        write_clip_suggestions_page(session, [Guess(file, "no label", -1)], model)
    with opened(browser, tmp_path / "report.html") as tab:
        tab.press("s", "a")
        tab.until_text(".viewer .message", "Give this clip a label first")
        tab.press("1")
        assert rows_of(save(tab)) == [{"path": video, "label": model.card.classes[0]}]


def test_the_player_starts_a_video_with_its_late_poses(browser, tmp_path):
    grey_video(tmp_path / "a.mp4")
    tracks = replace(Tracks.of_array(np.ones((80, 15, 3)), fps=10), times=100 + np.arange(80) / 10)
    np.savez(tmp_path / "a.npz", **as_arrays(tracks))
    found = replace(timeline(tmp_path / "a.npz", [30], [40], [0], [1]), clock=tracks.clock)
    with opened(browser, segment_page(tmp_path / "out", [found])) as tab:
        tab.until(f"{VIDEO}?.paused && {VIDEO}.currentTime >= 0")
        tab.stroke(point_at(tab, 103.5, lane=0, lanes=1))
        tab.until(f"{VIDEO}.paused && Math.abs({VIDEO}.currentTime - 4) < 0.1")
        assert not tab.text(".note span")
