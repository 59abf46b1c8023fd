"""The page of `segment` for 2,000 recordings of half an hour, each with 1,000 bouts, in Chromium."""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.settings import Settings
from hardist.report.pages.timelines import write_segment_page
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import totals_of
from tests.browser import chromium, opened
from tests.pages import session_in

RECORDINGS, FRAMES, BOUTS = 2000, 45_000, 1000
ACTIONS = [f"action {number}" for number in range(8)]

_REDRAWS = "(() => { for (let n = 0; n < 100; n++) viewers[0].ethogram.draw(); })()"


def _timelines() -> Iterator[Timeline]:
    random = np.random.default_rng(0)
    for number in range(RECORDINGS):
        start, end = np.sort(random.choice(FRAMES, 2 * BOUTS, replace=False)).reshape(-1, 2).T
        bouts = Segments.of(start, end, random.integers(len(ACTIONS), size=BOUTS), random.random(BOUTS))
        yield Timeline(f"recording{number}.mp4", "", Clock(FRAMES, 25), ACTIONS, bouts)


def measure() -> Iterator[Row]:
    study = Study(ACTIONS, list(map(totals_of, _timelines())))
    with tempfile.TemporaryDirectory() as out, chromium() as browser:
        path = Path(out, "report.html")
        with session_in(out) as session:
            start = time.process_time()
            write_segment_page(session, _timelines(), Settings(), model="model", study=study)
            seconds = time.process_time() - start
            tracemalloc.start()
            write_segment_page(session, _timelines(), Settings(), model="model", study=study)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        size = path.stat().st_size
        yield Row("Writing the page", f"{seconds:.1f} CPU s; {size / 1e6:.1f} MB; at most {peak / 1e6:.0f} MB held")
        with opened(browser, path) as tab:
            tools = tab.page.context.new_cdp_session(tab.page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})

            def milliseconds() -> float:
                """Give the processor time of the page's main thread so far."""
                figures = tools.send("Performance.getMetrics")["metrics"]
                return 1000 * next(figure["value"] for figure in figures if figure["name"] == "ThreadTime")

            tab.page.reload()
            tab.screenshot()
            yield Row("Opening it", f"{milliseconds():.0f} CPU ms")
            before = milliseconds()
            tab.evaluate(_REDRAWS)
            yield Row("Drawing an ethogram", f"{(milliseconds() - before) / 100:.1f} CPU ms")
            before = milliseconds()
            tab.press("s")
            tab.until_text(".chosen", "% sure")
            yield Row("Finding the least sure bout", f"{milliseconds() - before:.0f} CPU ms")
