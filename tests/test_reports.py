"""The pages, as a real browser shows them from the disk."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import hardist
from hardist.core.clips import Clip
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.datasets.files import locate
from hardist.evaluation.assessment import Assessment, Truth
from hardist.evaluation.timeline_mistakes import Comparison, Mistake
from hardist.io import storage
from hardist.methods.registry import create_method
from hardist.pipeline.job import read_job
from hardist.pipeline.outputs import publish_evaluation
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, open_session
from hardist.readers.video import frame_times
from hardist.report.page import render
from hardist.report.pages.content import Hit, Pair, timeline_pictures, write_search_page, write_segment_page
from hardist.report.pages.videos import write_videos
from hardist.store.models import Card, Model
from hardist.timelines.jobs.metrics import MEASURES
from tests.browser import chromium, opened, too_wide, until
from tests.support import absolute_rows, metrics, write_csv, write_video

NASTY = "</script><img src=x onerror=alert(1)>"
CLASSES = ["walk", NASTY, "a_very_long_name_for_an_action_" * 3]
POSES = Settings().updated({"skeleton": {"layout": "openni15", "fps": 10, "up": "y", "people": 1, "dimensions": 3}})
VIDEO = "document.querySelector('.player video')"


def session_in(out, **settings):
    return open_session(read_job(settings=settings), str(out), Cluster(), Progress(quiet=True), [], brief=True)


def timeline(url, *bouts, frames=80):
    """At ten frames a second."""
    return Timeline(storage.basename(str(url)), str(url), Clock(frames, 10), CLASSES, Segments.of(*bouts))


def found_in(url):
    return timeline(url, [10, 40, 60], [16, 46, 75], [0, 1, 0], [0.9, 0.6, 0.8])


def click_on(page, second, lane, lanes):
    """Click in the lower half of a lane."""
    canvas = page.locator(".ethogram")
    box, start, span = canvas.bounding_box(), *(float(canvas.get_attribute(f"data-{n}")) for n in ("from", "span"))
    names = min(112, box["width"] / 4)
    x, y = names + (second - start) / span * (box["width"] - names), 22 + (lane + 0.7) * (box["height"] - 52) / lanes
    canvas.click(position={"x": x, "y": y})


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def recordings(tmp_path_factory, skeletons):
    """Eight seconds each: a video that browsers play, one that they do not, a remote one, and poses."""
    folder = tmp_path_factory.mktemp("recordings")
    greys = [np.full((48, 64), 3 * number, np.uint8) for number in range(80)]
    mp4 = write_video(folder / "day #1 <b> 100%?.mp4", greys, rate=10, codec="libx264", pixels="yuv420p")
    storage.upload(mp4, "memory://far/away.mp4")
    np.save(folder / "poses.npy", np.concatenate([np.load(row["path"]) for row in absolute_rows(skeletons)[:2]])[:80])
    return [
        str(mp4),
        str(write_video(folder / "old.avi", greys, rate=10)),
        "memory://far/away.mp4",
        str(folder / "poses.npy"),
    ]


@pytest.fixture(scope="module")
def segmented(recordings, tmp_path_factory):
    with session_in(out := tmp_path_factory.mktemp("segmented")) as session:
        write_segment_page(session, list(map(found_in, recordings)), POSES, model="s3://KEY:SECRET@lab/model")
    return out / "report.html"


@pytest.fixture(scope="module")
def scored(recordings, tmp_path_factory):
    pairs = [Pair(timeline(url, [10, 25, 60], [17, 35, 75], [0, 2, 1]), found_in(url)) for url in recordings]
    model = Model(Card(method="pose", settings={}, classes=CLASSES, task="segment"), create_method("pose", POSES), {})
    figures = dict.fromkeys(MEASURES, 1 / 3) | {"score": 1 / 3, "interval": None, "varied": {}, "recordings": 4}
    with session_in(out := tmp_path_factory.mktemp("scored")) as session:
        publish_evaluation(
            session,
            "labels.csv",
            model,
            measures=MEASURES,
            figures=figures,
            clips={"total": 4, "extracted": 4, "reused": 0, "failed": 0},
            classes=dict.fromkeys(CLASSES, 4),
            pictures=lambda: timeline_pictures(session, {"pose": figures}, {"pose": pairs}, POSES),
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
    for words in "best of 2, chosen on the clips that score it", "56.1%", "Someone 2020":
        assert words in repr(result) and words in (folder / "out/report.html").read_text()
    return folder / "out/report.html"


@pytest.mark.parametrize("name", ["segmented", "scored", "searched", "classified"])
def test_a_page_fits_keeps_text_as_text_and_plays_its_loops(browser, request, name):
    with opened(browser, request.getfixturevalue(name)) as page:
        page.locator(".cards video").first.scroll_into_view_if_needed()
        until(page, "document.querySelector('.cards video').currentTime > 0")
        assert NASTY in page.inner_text("main") and "SECRET" not in page.content()
        assert not page.locator(".blank, img[src=x]").count()
        for width in 1200, 400:
            page.set_viewport_size({"width": width, "height": 900})
            assert too_wide(page) == []


@pytest.mark.parametrize(("row", "width"), [(0, 1200), (1, 400), (2, 1200)], ids=["linked", "avi", "remote"])
def test_a_click_on_a_bout_plays_just_that_bout(browser, segmented, row, width):
    with opened(browser, segmented, width) as page:
        page.locator(".list button").nth(row).click()
        click_on(page, 4.3, lane=1, lanes=2)
        until(page, f"{VIDEO}.paused && {VIDEO}.currentTime > 4.5")
        assert page.evaluate(f"{VIDEO}.played.start(0)") == pytest.approx(4, abs=0.05)
        assert page.evaluate(f"{VIDEO}.currentTime") < 6
        assert ("previews" in page.evaluate(f"{VIDEO}.currentSrc")) == (row > 0)
        assert page.inner_text(".chosen") == f"{NASTY}: 0:04.0 to 0:04.6, 0.6 s, 60% sure"


def test_poses_play_as_a_figure(browser, segmented):
    with opened(browser, segmented) as page:
        page.locator(".list button").last.click()
        pictures = []
        for start, end in (1.3, "0:01.[6-9]"), (4.3, "0:04.[6-9]"):
            click_on(page, start, lane=int(start > 4), lanes=2)
            until(page, f"/^{end}/.test(document.querySelector('.time').textContent)")
            pictures.append(page.evaluate("document.querySelector('.screen canvas').toDataURL()"))
        assert pictures[0] != pictures[1] and page.locator(".trouble").is_hidden()


def test_a_moved_page_still_plays_and_says_what_is_missing(browser, segmented, recordings, tmp_path):
    (tmp_path / "deeper").mkdir()
    shutil.copy(segmented, tmp_path / "deeper")
    with opened(browser, tmp_path / "deeper/report.html") as page:
        click_on(page, 1.3, lane=0, lanes=2)
        until(page, f"{VIDEO}.currentTime > 1.1")
        page.locator(".list button").nth(1).click()
        page.get_by_text("The video has moved").wait_for()
        page.set_input_files(".trouble input", recordings[0])
        until(page, f"{VIDEO}.duration > 7")


def test_the_scored_page_explains_itself_and_a_miss_leads_to_its_place(browser, scored):
    with opened(browser, scored) as page:
        text = page.inner_text("body")
        assert (
            "There is no interval" in text
            and "Edit score How well the order" in text
            and "F1@0.5 Bouts found right" in text
        )
        assert page.locator(".totals tr").nth(1).inner_text().split() == [
            "walk",
            "4",
            "8",
            "2.8",
            "s",
            "8.4",
            "s",
            "+200.0%",
        ]
        page.locator("[data-recording='1']").first.click()
        assert page.inner_text(".name") == "old.avi"
        assert page.inner_text(".chosen").startswith(f"{NASTY} (labelled): 0:06.0")


def test_many_long_recordings_are_read_only_when_seen_and_can_be_zoomed(browser, tmp_path):
    starts = np.arange(0, 36_000, 100)
    hour = timeline("", starts, starts + 40, starts // 100 % 3, frames=36_000)
    with session_in(tmp_path) as session:
        write_segment_page(session, [replace(hour, path=f"mouse{n}") for n in range(200)], POSES, model="m")
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    with opened(browser, tmp_path / "report.html") as page:
        drawn = "[...document.querySelectorAll('.list canvas[width]')].length"
        until(page, drawn)
        assert page.evaluate(drawn) < 20
        page.fill("[type=search]", "SE199")
        page.locator(".list button:visible").click()
        canvas = page.locator(".ethogram")
        for _ in range(3):
            page.get_by_label("Zoom in").click()
        assert (page.inner_text(".name"), canvas.get_attribute("data-span")) == ("mouse199", "450")
        canvas.drag_to(canvas, source_position={"x": 500, "y": 40}, target_position={"x": 300, "y": 40})
        assert 100 < float(canvas.get_attribute("data-from")) < 200
        canvas.press("0")
        assert canvas.get_attribute("data-span") == "3600"


def test_recordings_lose_their_shared_folders_and_unannotated_time_is_not_counted_as_right(tmp_path):
    truth, found = timeline("", [0], [20]), timeline("", [0], [10])
    pairs = [Pair(truth, replace(found, path=f"/lab/{day}/a.mp4"), unannotated=4) for day in ("day1", "day2")]
    with session_in(tmp_path) as session:
        drawn = timeline_pictures(session, {"pose": {"varied": {}}}, {"pose": pairs}, POSES)["entry:pose"]
    shown = {one["about"]["name"]: one["about"]["agreement"] for one in drawn["ethograms"]}
    assert shown == pytest.approx({"day1/a.mp4": 0.75, "day2/a.mp4": 0.75})


def test_without_previews_no_copy_is_kept(recordings, tmp_path):
    with session_in(tmp_path, **{"run.previews": False}) as session:
        write_segment_page(session, list(map(found_in, recordings)), POSES, model="m")
    assert not (tmp_path / "previews").exists()


def test_videos_are_written_once_and_one_bad_file_ends_nothing(recordings, tmp_path):
    (tmp_path / "old.mp4").write_text("no video")
    timelines = [found_in(url) for url in (recordings[1], tmp_path / "old.mp4", recordings[3])]

    def written():
        with session_in(tmp_path / "out") as session:
            assert [path for path, _ in write_videos(session, timelines, POSES)] == ["old.mp4"]
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "out/videos").iterdir()}

    first = written()
    for name in "old.mp4", "poses.mp4":
        np.testing.assert_allclose(
            frame_times(str(tmp_path / "out/videos" / name)), timelines[0].clock.times, atol=1e-3
        )
    timelines[2] = timeline(recordings[3], [0], [9])
    assert [name for name, time in written().items() if time != first[name]] == ["poses.mp4"]


def test_mistakes_in_overlapping_timelines_are_counted_in_seconds():
    truth = timeline("", [0, 10, 60], [40, 30, 70], [0, 1, 2])
    comparison = Comparison(truth, timeline("", [0, 12, 50], [40, 30, 80], [0, 2, 2]))
    expected = [[4, 0, 0, 0], [0, 0, 1.8, 0.2], [0, 0, 1, 0], [0, 0, 2, 1]]
    np.testing.assert_allclose(comparison.confusion(), expected, atol=1e-9)
    assert comparison.misses(5) == [Mistake(1, 1, 3, pytest.approx(2), 2)]
    assert [(alarm.start, alarm.instead) for alarm in comparison.false_alarms(5)] == [(5, None), (1.2, 1)]


@pytest.mark.parametrize("count", [21, 60, 61])
def test_many_classes_fit_too(browser, classified, count, tmp_path):
    names, targets = [f"an action, number {n}" for n in range(count)], np.tile(np.eye(count, dtype=bool), (12, 1))
    truth = Truth(names, targets, np.arange(len(targets)), ["a.mp4"] * len(targets))
    figures = Assessment(truth, 3 * targets + np.random.default_rng(0).normal(size=targets.shape)).figures()
    content = metrics(classified.parent) | {"pictures": {}}
    content["methods"][content["best"]] |= figures | {"folds": content["methods"][content["best"]]["folds"]}
    (tmp_path / "report.html").write_text(render("scores.html", content, [("a/" * 200, "it is damaged")]))
    with opened(browser, tmp_path / "report.html", 400) as page:
        assert too_wide(page) == []
        assert ("too many classes" in page.inner_text("main")) == (count > 60)


def test_the_widest_ranking_fits(browser, scored, tmp_path):
    content = metrics(scored.parent) | {"pictures": {}, "paper": "Someone 2020"}
    more = {"interval": [0.1, 1], "published": 1, "cpu_seconds": {"extract": 5000, "train": 5000}}
    entry = content["methods"]["pose"] | more | {"against_best": {"difference": -0.2, "interval": [-0.999, 0.999]}}
    content["methods"] = {"pose": entry, "window and dynamic programming": entry}
    (tmp_path / "report.html").write_text(render("scores.html", content, []))
    with opened(browser, tmp_path / "report.html") as page:
        for width in 1200, 1151, 800, 400:
            page.set_viewport_size({"width": width, "height": 900})
            assert too_wide(page) == []
            assert page.evaluate(
                "[...document.querySelectorAll('section')].every((e) => e.scrollWidth <= e.clientWidth)"
            )
