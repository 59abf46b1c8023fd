"""The page of `segment` for 200 recordings of an hour, each with 2,000 bouts, in Chromium."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.pipeline.job import read_job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, open_session
from hardist.report.pages.content import write_segment_page
from tests.browser import chromium, opened

RECORDINGS, FRAMES, BOUTS = 200, 90_000, 2000

_REDRAWS = """() => {
    const canvas = document.querySelector(".ethogram");
    for (let n = 0; n < 100; n++) canvas.dispatchEvent(new KeyboardEvent("keydown", {key: "0"}));
}"""


def _timelines() -> Iterator[Timeline]:
    random, times = np.random.default_rng(0), np.arange(FRAMES + 1) / 25
    for number in range(RECORDINGS):
        start, end = np.sort(random.choice(FRAMES, 2 * BOUTS, replace=False)).reshape(-1, 2).T
        bouts = Segments.of(start, end, random.integers(8, size=BOUTS), random.random(BOUTS))
        yield Timeline(f"recording{number}.mp4", "", Clock.of_times(times), [f"action {n}" for n in range(8)], bouts)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as out, chromium() as browser:
        timelines, path = list(_timelines()), Path(out, "report.html")
        with open_session(read_job(), out, Cluster(), Progress(quiet=True), [], brief=True) as session:
            start = time.process_time()
            write_segment_page(session, timelines, Settings(), model="model")
        yield Row("Writing the page", f"{time.process_time() - start:.1f} CPU s; {path.stat().st_size / 1e6:.1f} MB")
        with opened(browser, path) as page:
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})

            def milliseconds() -> float:
                """The processor time of the page's main thread so far."""
                figures = tools.send("Performance.getMetrics")["metrics"]
                return 1000 * next(figure["value"] for figure in figures if figure["name"] == "ThreadTime")

            page.reload()
            page.screenshot()
            yield Row("Opening it", f"{milliseconds():.0f} CPU ms")
            before = milliseconds()
            page.evaluate(_REDRAWS)
            yield Row("Drawing an hour's ethogram", f"{(milliseconds() - before) / 100:.1f} CPU ms")
