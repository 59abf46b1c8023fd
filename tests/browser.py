"""Real Chromium, for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    """A browser that asks nothing of the network. The test is skipped if there is none."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=executable, args=[*_QUIET, "--disable-gpu", "--no-first-run"])


@contextmanager
def opened(browser, path, width=1200):
    """A page from the disk. It must raise no error, break no policy of its own, and ask for nothing but files."""
    context = browser.new_context(viewport={"width": width, "height": 900}, offline=True)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.dismiss() or dialog.message))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    try:
        page.goto(path.as_uri())
        yield page
    finally:
        context.close()
    assert not faults


def until(page, condition):
    """Wait for a JavaScript expression to hold. Playwright's own wait needs `eval`, which the pages forbid."""
    for _ in range(600):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(50)
    raise AssertionError(f"gave up waiting for {condition}")


def too_wide(page):
    """The elements that scroll sideways, or reach past the window, once everything is unfolded."""
    return page.evaluate("""() => {
        for (const details of document.querySelectorAll("details")) details.open = true;
        const scrolls = (e) => /auto|scroll/.test(getComputedStyle(e).overflowX) && e.scrollWidth > e.clientWidth;
        const sticksOut = (e) => e.getBoundingClientRect().right > document.documentElement.clientWidth;
        const found = [...document.querySelectorAll("body *")].filter((e) => scrolls(e) || sticksOut(e));
        return found.map((e) => e.outerHTML.slice(0, 80));
    }""")
