"""Made-up recordings and timelines for the tests of pages, and ways to work their viewer."""

import numpy as np

from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.evaluation.assessment import Assessment, Truth
from hardist.io import storage
from hardist.pipeline.job import read_job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, open_session
from hardist.report.pages.timelines import write_segment_page
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import totals_of
from tests.support import absolute_rows, write_video

NASTY = "</script><img src=x onerror=alert(1)>"
CLASSES = ["walk", NASTY, "a_very_long_name_for_an_action_" * 3]
POSES = Settings().updated({"skeleton": {"layout": "openni15", "fps": 10, "up": "y", "people": 1, "dimensions": 3}})
VIDEO = "document.querySelector('.player video')"


def session_in(out, **settings):
    return open_session(read_job(settings=settings), str(out), Cluster(), Progress(quiet=True), [], brief=True)


def grey_video(path, frames=80):
    """Write a video at ten frames a second. Browsers play it if it is an MP4."""
    greys = [np.full((48, 64), 3 * number % 256, np.uint8) for number in range(frames)]
    codec = {"codec": "libx264", "pixels": "yuv420p"} if path.suffix == ".mp4" else {}
    return str(write_video(path, greys, rate=10, **codec))


def timeline(url, *bouts, frames=80, **more):
    """Make a timeline at ten frames a second."""
    return Timeline(storage.basename(str(url)), str(url), Clock(frames, 10), CLASSES, Segments.of(*bouts), **more)


def found_in(url, **more):
    return timeline(url, [10, 40, 60], [16, 46, 75], [0, 1, 0], [0.9, 0.6, 0.8], **more)


def segment_page(out, timelines, settings=None, model="m", **options):
    with session_in(out, **settings or {}) as session:
        study = Study(CLASSES, list(map(totals_of, timelines)))
        write_segment_page(session, timelines, POSES, model=model, study=study, **options)
    return out / "report.html"


def point_at(tab, second, lane, lanes):
    """Give the place of a second in the lower half of one of the ethogram's lanes."""
    box = tab.box(".ethogram")
    start, span = (float(tab.get(".ethogram", f"dataset.{name}")) for name in ("from", "span"))
    names = min(112, box["width"] / 4)
    x = names + (second - start) / span * (box["width"] - names)
    return box["x"] + x, box["y"] + 28 + (lane + 0.7) * (box["height"] - 58) / lanes


def choose_row(tab, row, name):
    tab.click(f".list button:nth-child({row + 1})")
    tab.until_text(".name", name)


def four_recordings(folder, skeletons):
    """Write eight seconds each of a video that browsers play, one that they do not, a remote one, and poses."""
    mp4 = grey_video(folder / "day #1 <b> 100%?.mp4")
    storage.upload(mp4, "memory://far/away.mp4")
    np.save(folder / "poses.npy", np.concatenate([np.load(row["path"]) for row in absolute_rows(skeletons)[:3]])[:80])
    return [mp4, grey_video(folder / "old.avi"), "memory://far/away.mp4", str(folder / "poses.npy")]


def assessed(wrong, classes=3, clips=60):
    """Give the figures of a classifier that takes so many clips of class 1 for class 2."""
    targets = np.eye(classes, dtype=bool)[np.arange(clips) % classes]
    scores = 3.0 * targets
    scores[np.flatnonzero(targets[:, 1])[:wrong], 2] = 4
    truth = Truth([f"an action, number {n}" for n in range(classes)], targets, np.arange(clips), ["a.mp4"] * clips)
    return Assessment(truth, scores).figures()
