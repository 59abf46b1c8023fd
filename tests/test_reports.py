"""The pages, as real browsers show them from the disk."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import hardist
from hardist.core.clips import Clip
from hardist.core.segments import Segments
from hardist.core.tracks import Tracks
from hardist.datasets.files import locate
from hardist.methods.registry import create_method
from hardist.pipeline.outputs import publish_evaluation
from hardist.report.glossary import TERMS
from hardist.report.page import render
from hardist.report.pages.clips import Hit, write_search_page
from hardist.report.pages.timelines import Pair, timeline_pictures
from hardist.report.pages.videos import write_videos
from hardist.store.models import Card, Model
from hardist.timelines.jobs.metrics import MEASURES, ScoredRecording, assess
from tests.browser import opened
from tests.pages import (
    CLASSES,
    NASTY,
    POSES,
    VIDEO,
    assessed,
    choose_row,
    found_in,
    four_recordings,
    grey_video,
    point_at,
    segment_page,
    session_in,
    timeline,
)
from tests.support import absolute_rows, metrics, write_csv


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, skeletons):
    return four_recordings(tmp_path_factory.mktemp("recordings"), skeletons)


@pytest.fixture(scope="module")
def segmented(recordings, tmp_path_factory):
    out = tmp_path_factory.mktemp("segmented")
    return segment_page(out, list(map(found_in, recordings)), model="s3://KEY:SECRET@lab/model")


@pytest.fixture(scope="module")
def scored(recordings, tmp_path_factory):
    pairs = [Pair(timeline(url, [10, 25, 60], [17, 35, 75], [0, 2, 1]), found_in(url)) for url in recordings]
    model = Model(Card(method="pose", settings={}, classes=CLASSES, task="segment"), create_method("pose", POSES), {})
    whole = Segments.of([0], [80])
    figures, _ = assess([ScoredRecording(truth, found, whole, "one", "all") for truth, found, _ in pairs], {})
    with session_in(out := tmp_path_factory.mktemp("scored")) as session:
        publish_evaluation(
            session,
            "labels.csv",
            model,
            measures=MEASURES,
            figures=figures,
            clips={"total": 4, "extracted": 4, "reused": 0, "failed": 0},
            classes=dict.fromkeys(CLASSES, 4),
            pictures=lambda: timeline_pictures(session, {"pose": {"varied": {}}}, {"pose": pairs}, POSES),
        )
    return out / "report.html"


@pytest.fixture(scope="module")
def searched(recordings, tmp_path_factory):
    files = locate([Clip(url, url) for url in recordings[:3]])[0].values()
    with session_in(out := tmp_path_factory.mktemp("searched")) as session:
        write_search_page(session, [Hit(NASTY, file, 4, 6, 0.5) for file in files])
    return out / "report.html"


@pytest.fixture(scope="module")
def classified(skeletons, client, tmp_path_factory):
    """Two variants and a paper's figure, on clips of which one has a wrong label."""
    folder = tmp_path_factory.mktemp("classified")
    rows = absolute_rows(skeletons)
    names = dict(zip(sorted({row["label"] for row in rows}), CLASSES, strict=True))
    rows = [row | {"label": names[row["label"]]} for row in rows]
    rows[0]["label"] = next(row["label"] for row in rows if row["label"] != rows[0]["label"])
    paper = '[paper]\nsource = "Someone 2020"\npercent."c=1" = 56.1\n'
    (folder / "job.toml").write_text(f"[sweep]\nsvm.c = [1, 10]\n{paper}")
    options = {"job": folder / "job.toml", "out": folder / "out", "client": client, "quiet": True}
    result = hardist.run(write_csv(folder / "clips.csv", rows), **options)
    for words in "56.1%", "Someone 2020":
        assert words in repr(result) and words in (folder / "out/report.html").read_text()
    return folder / "out/report.html"


def changes(tab, selector):
    """Wait until a video or a canvas shows another picture."""
    picture = f"((e) => e?.currentTime ?? e?.toDataURL())(document.querySelector('{selector}'))"
    tab.until(f"{picture} !== undefined")
    tab.evaluate(f"window.before = {picture}")
    tab.until(f"{picture} !== before")


@pytest.mark.parametrize("name", ["segmented", "scored", "searched", "classified"])
def test_a_page_opens_in_plain_words_fits_keeps_text_as_text_and_plays_its_loops(browser, request, name):
    with opened(browser, request.getfixturevalue(name)) as tab:
        assert "Next: " in tab.text("main > :first-child.findings, main > * > .findings")
        tab.box(".loop")
        changes(tab, ".loop > *")
        assert NASTY in tab.text("main") and "SECRET" not in tab.get("html", "outerHTML")
        assert "Nothing to play" not in tab.text("main") and not tab.count("img[src=x]")
        for width in 1200, 400:
            tab.resize(width)
            assert tab.too_wide() == []
        assert tab.evaluate("[...document.querySelectorAll('.panel img')].every((image) => image.width > 700)")
        tab.click(".cards .open")
        tab.until_text(".chosen", " to ")
        assert tab.too_wide() == []


def test_a_click_on_a_bout_plays_just_that_bout(browser, segmented):
    with opened(browser, segmented) as tab:
        for row, name, width in (0, "day #1", 1200), (1, "old.avi", 400), (2, "away.mp4", 1200):
            tab.resize(width)
            choose_row(tab, row, name)
            tab.stroke(point_at(tab, 4.3, lane=1, lanes=2))
            tab.until(f"{VIDEO}?.paused && {VIDEO}.currentTime > 4.5")
            assert tab.evaluate(f"{VIDEO}.currentTime") == pytest.approx(4.6, abs=0.06)
            assert ("previews" in tab.evaluate(f"{VIDEO}.currentSrc")) == (row > 0)
            assert tab.text(".chosen") == f"{NASTY}: 0:04.0 to 0:04.6, 0.6 s, 60% sure"
            assert tab.text(".own-totals h3").startswith(f"Totals of {name}")
        assert tab.text(".own-totals tbody tr").startswith("walk\t2\t2.1 s\t26.")
        player, rows = (tab.get(part, "getBoundingClientRect().toJSON()") for part in (".player", ".recordings"))
        assert player["bottom"] <= rows["top"]


def test_keys_work_wherever_the_focus_is_and_a_seek_drops_the_last_bout(browser, segmented):
    with opened(browser, segmented) as tab:
        tab.until_text(".name", "day #1")
        tab.box(".ethogram")
        tab.press("ArrowRight")
        tab.until_text(".chosen", "walk: 0:01.0")
        tab.evaluate("document.querySelector('.speed').value = '0.25'")
        tab.stroke(point_at(tab, 4.8, lane=0, lanes=2))
        assert tab.text(".chosen") == ""
        tab.press("ArrowRight")
        tab.until_text(".chosen", "walk: 0:06.0")
        tab.click("[data-do=in]")
        tab.press(" ")
        tab.until_text("[data-do=play]", "Play")
        assert tab.get(".ethogram", "dataset.span") == "4"


def test_poses_play_as_a_figure(browser, segmented):
    with opened(browser, segmented) as tab:
        choose_row(tab, 3, "poses.npy")
        tab.stroke(point_at(tab, 0.2, lane=1, lanes=2))
        changes(tab, ".screen canvas:not(.overlay)")
        tab.stroke(point_at(tab, 4.3, lane=1, lanes=2))
        tab.until_text(".time", "0:04.6")
        assert tab.get(".trouble", "hidden")


def test_a_moved_page_says_what_is_missing_and_refuses_another_video(browser, segmented, recordings, tmp_path):
    (tmp_path / "deeper").mkdir()
    shutil.copy(segmented, tmp_path / "deeper")
    with opened(browser, tmp_path / "deeper/report.html") as tab:
        tab.until(f"{VIDEO}?.duration > 7")
        choose_row(tab, 1, "old.avi")
        tab.until_text(".trouble", "The video has moved")
        tab.choose_file(".note input", grey_video(tmp_path / "short.mp4", frames=30))
        tab.until_text(".note", "short.mp4 is not old.avi. This video lasts 0:03, but the recording lasted 0:08")
        assert not tab.count(".player video")
        tab.choose_file(".note input", grey_video(tmp_path / "other.mp4"))
        tab.until_text(".note", "This is other.mp4, and the recording was old.avi")
        assert tab.count(".player video")


def test_the_player_falls_back_on_the_drawn_copy(browser, tmp_path):
    recording = grey_video(tmp_path / "a b#.mp4")
    page = segment_page(tmp_path / "out", [found_in(recording)], videos=True)
    with session_in(tmp_path / "out") as session:
        write_videos(session, [found_in(recording)], POSES)
    (tmp_path / "a b#.mp4").unlink()
    with opened(browser, page) as tab:
        tab.until_text(".note", "its drawn copy")


def test_a_loop_pauses_and_opens_in_its_recording(browser, searched):
    with opened(browser, searched) as tab:
        changes(tab, ".loop video")
        tab.click(".pause")
        assert tab.get(".loop video", "paused")
        tab.click(".open")
        tab.until(f"{VIDEO}?.duration > 7 && {VIDEO}.currentTime > 4")
        assert tab.get(".player video", "clientWidth") > 2 * tab.get(".loop", "clientWidth")
        tab.press(" ", "ArrowRight")
        tab.until_text(".note", "The page holds only 0:02 to 0:08")
        tab.press("Escape")
        tab.until("!document.querySelector('dialog').open")


def test_the_scored_page_explains_itself_and_a_miss_leads_to_its_place(browser, scored):
    with opened(browser, scored) as tab:
        text = tab.text("body")
        assert "noticed 33% of the labelled bouts" in text and "about 900 false alarms an hour" in text
        assert "There is no interval" in text and "The worst misses: 6 of 8" in text
        assert all(f"{title} {TERMS[name]}" in text for name, title in MEASURES.items())
        assert tab.text(".totals tr:nth-child(2)").split() == ["walk", "4", "8", "2.8", "s", "8.4", "s", "+200.0%"]
        assert tab.count(".curve") == 3 and tab.get(".curve .now", "getAttribute('cy')") == "66.0"
        tab.click("[data-card='1'] .open")
        tab.until_text(".chosen", f"{NASTY} (labelled): 0:06.0")
        assert tab.text(".name") == "old.avi"


def test_choosing_a_person_goes_to_them_and_boxes_them(browser, recordings, tmp_path):
    """The second person walks across the picture from 4 s to 6 s."""
    frame = np.arange(40, 60)
    boxes = np.column_stack([2 * (frame - 40), np.full((20, 3), [12, 16, 24])]).astype(np.float32)
    tracks = Tracks(np.full((20, 1, 2), np.nan), frame, 80, np.ones(20, int), ("0", "1"), fps=10, picture=(64, 48))
    first = timeline(recordings[0], [0], [9], person="0", seen=Segments.of([0], [20]))
    second = timeline(recordings[0], [50], [55], 0, 0.5, 0, 0, person="1", seen=Segments.of([40], [60]))
    page = segment_page(tmp_path, [first, second], tracks=lambda _: replace(tracks, boxes=boxes))
    left_edge = """((canvas) => {
        const row = canvas.getContext("2d").getImageData(0, canvas.height / 2, canvas.width, 1).data;
        const margin = (canvas.width - (canvas.height * 4) / 3) / 2;
        return ((row.findIndex((value) => value) / 4 - margin) / canvas.height) * 48;
    })(document.querySelector(".overlay"))"""
    with opened(browser, page) as tab:
        assert tab.text(".recordings h3") == "2 people in 1 recording"
        choose_row(tab, 1, "person 1")
        tab.until(f"{VIDEO}?.currentTime === 4")
        tab.press(*"." * 10)
        tab.until_text(".time", "0:05.0")
        assert tab.evaluate(left_edge) == pytest.approx(20, abs=1)
        tab.box(".loop")
        tab.until("document.querySelector('.loop .overlay')?.clientWidth")
        assert "not in view" in tab.text(".key") and "unlike the training" in tab.text(".key")
        assert tab.text(".own-totals tbody tr").split() == ["walk", "1", "0.5", "s", "25.0%"]


def test_many_long_recordings_are_read_only_when_seen_and_can_be_zoomed(browser, tmp_path):
    starts = np.arange(0, 36_000, 20)
    hours = [timeline("", starts + n % 7, starts + 10, n % 3, 0.9 - n / 1000, frames=36_000) for n in range(200)]
    page = segment_page(tmp_path, [replace(hour, path=f"mouse{n}") for n, hour in enumerate(hours)])
    assert page.stat().st_size < 1_400_000
    with opened(browser, page) as tab:
        tab.box(".list")
        tab.until("document.querySelector('.list canvas[width]')")
        assert tab.evaluate("viewers[0].timelines.filter((timeline) => timeline.guesses).length") < 20
        tab.click("[type=search]")
        tab.type("se199")
        choose_row(tab, 199, "mouse199")
        tab.press("+", "+", "+")
        tab.until("document.querySelector('.ethogram').dataset.span === '450'")
        tab.stroke(point_at(tab, 400, 0, 1), point_at(tab, 250, 0, 1))
        assert float(tab.get(".ethogram", "dataset.from")) == pytest.approx(150, abs=3)
        tab.press("0")
        tab.until("document.querySelector('.ethogram').dataset.span === '3600'")
        tab.press("s")
        tab.until_text(".chosen", "70% sure")


@pytest.mark.parametrize("count", [21, 60, 61])
def test_many_classes_fit_too_and_the_page_says_how_many_mistakes_it_shows(browser, classified, count, tmp_path):
    content = metrics(classified.parent) | {"pictures": {}}
    best = content["methods"][content["best"]]
    best |= assessed(14, count, 20 * count) | {"folds": {"all": {"accuracy": 1}}}
    content |= {"methods": {content["best"]: best}, "folds": {"all": {"train": 1, "test": 20 * count}}}
    (tmp_path / "report.html").write_text(render("scores.html", content, [("a/" * 200, "it is damaged")]))
    with opened(browser, tmp_path / "report.html", 400) as tab:
        assert tab.too_wide() == []
        assert ("too many classes" in tab.text("main")) == (count > 60)
        assert "The 12 most confident of 14 mistakes" in tab.text("main")


def test_the_widest_ranking_fits(browser, scored, tmp_path):
    content = metrics(scored.parent) | {"pictures": {}, "paper": "Someone 2020"}
    more = {"interval": [0.1, 1], "published": 1, "cpu_seconds": {"extract": 5000, "train": 5000}}
    entry = content["methods"]["pose"] | more | {"against_best": {"difference": -0.2, "interval": [-0.999, 0.999]}}
    content["methods"] = {"pose": entry, "window and dynamic programming": entry}
    (tmp_path / "report.html").write_text(render("scores.html", content, []))
    with opened(browser, tmp_path / "report.html") as tab:
        for width in 1200, 1151, 800, 400:
            tab.resize(width)
            assert tab.too_wide() == []
            assert tab.evaluate(
                "[...document.querySelectorAll('section')].every((e) => e.scrollWidth <= e.clientWidth)"
            )
