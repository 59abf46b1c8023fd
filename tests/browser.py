"""Real Chromium and Firefox, for the tests of pages. Neither may ask anything of the network.

Playwright drives Chromium. It cannot drive a stock Firefox, so that one is spoken to in WebDriver BiDi.
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

_QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
]
_QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "media.gmp-manager.updateEnabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
_REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => { throw new Error('CSP ' + e.blockedURI) })"
_BIDI_KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "ArrowLeft": "\ue012", "ArrowRight": "\ue014", "Control": "\ue009"}
_PATIENCE = 30


def wait_for(condition, what):
    deadline = time.monotonic() + _PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Tab:
    """What a user can do with a page. Each browser supplies the few primitives."""

    def until(self, condition):
        return wait_for(lambda: self.evaluate(f"Boolean({condition})"), condition)

    def get(self, selector, expression):
        """Evaluate an expression on the first element that a selector finds, such as `paused`."""
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.{expression}")

    def text(self, selector):
        return self.get(selector, "innerText")

    def count(self, selector):
        return self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).length")

    def until_text(self, selector, words):
        try:
            wait_for(lambda: words in (self.text(selector) or ""), words)
        except AssertionError:
            pytest.fail(f"{selector} says {self.text(selector)!r}, and not {words!r}")

    def box(self, selector):
        """Bring an element into view, and give its x, y, width and height."""
        wait_for(lambda: self.get(selector, "checkVisibility()"), selector)
        self.get(selector, "scrollIntoView({block: 'nearest'})")
        return self.get(selector, "getBoundingClientRect().toJSON()")

    def click(self, selector):
        box = self.box(selector)
        self.stroke((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def too_wide(self):
        """List the elements that scroll sideways, or reach past the window, once everything is unfolded."""
        return self.evaluate("""(() => {
            for (const details of document.querySelectorAll("details")) details.open = true;
            const scrolls = (e) => /auto|scroll/.test(getComputedStyle(e).overflowX) && e.scrollWidth > e.clientWidth;
            const sticksOut = (e) => e.getBoundingClientRect().right > document.documentElement.clientWidth;
            const found = [...document.querySelectorAll("body *")].filter((e) => scrolls(e) || sticksOut(e));
            return found.filter((e) => !e.closest(".panel")).map((e) => e.outerHTML.slice(0, 80));
        })()""")


class ChromiumTab(Tab):
    def __init__(self, browser, downloads):
        self._context = browser.new_context(offline=True)
        self.page, self.faults, self._downloads = self._context.new_page(), [], downloads
        self.page.add_init_script(_REPORT_VIOLATIONS)
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.dismiss() or dialog.message))
        self.page.on("request", self._check_request)

    def _check_request(self, request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            self.faults.append(request.url)

    def visit(self, path):
        self.page.goto(path.as_uri())

    def resize(self, width, height=900):
        self.page.set_viewport_size({"width": width, "height": height})

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def stroke(self, first, *others):
        """Press the mouse at the first point, and let go at the last."""
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point, steps=3)
        self.page.mouse.up()

    def choose_file(self, selector, path):
        self.page.set_input_files(selector, path)

    def download(self, action):
        """Do something that saves a file, and give that file's path."""
        with self.page.expect_download() as download:
            action()
        path = Path(tempfile.mkdtemp(dir=self._downloads), download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def screenshot(self):
        return self.page.screenshot()

    def close(self):
        self._context.close()


class FirefoxTab(Tab):
    def __init__(self, send, faults, downloads):
        self._send, self.faults, self._downloads = send, faults, downloads
        faults.clear()
        self._user = send("browser.createUserContext")["userContext"]
        self._context = send("browsingContext.create", type="tab", userContext=self._user)["context"]

    def _do(self, method, **parameters):
        return self._send(method, context=self._context, **parameters)

    def _evaluate(self, expression):
        target = {"context": self._context}
        outcome = self._send("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return outcome["result"]

    def visit(self, path):
        self._do("browsingContext.navigate", url=path.as_uri(), wait="complete")

    def resize(self, width, height=900):
        self._do("browsingContext.setViewport", viewport={"width": width, "height": height})

    def evaluate(self, expression):
        return json.loads(self._evaluate(f"JSON.stringify(({expression}) ?? null)")["value"])

    def press(self, *keys):
        actions = []
        for key in keys:
            held = [_BIDI_KEYS.get(name, name) for name in (key.split("+") if len(key) > 1 else key)]
            actions += [{"type": "keyDown", "value": value} for value in held]
            actions += [{"type": "keyUp", "value": value} for value in reversed(held)]
        self._do("input.performActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])

    def type(self, text):
        self.press(*text)

    def stroke(self, *points):
        first, *others = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in points)
        actions = [first, {"type": "pointerDown", "button": 0}, *others, {"type": "pointerUp", "button": 0}]
        self._do("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])
        self._do("input.releaseActions")  # Or the next click would count as a double one.

    def choose_file(self, selector, path):
        element = self._evaluate(f"document.querySelector({json.dumps(selector)})")
        self._do("input.setFiles", element={"sharedId": element["sharedId"]}, files=[str(path)])

    def download(self, action):
        earlier = set(self._downloads.iterdir())
        action()
        return wait_for(lambda: [p for p in set(self._downloads.glob("*.csv")) - earlier if p.stat().st_size], "it")[0]

    def screenshot(self):
        return base64.b64decode(self._do("browsingContext.captureScreenshot")["data"])

    def close(self):
        self._send("browser.removeUserContext", userContext=self._user)


def _executable(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on PATH")


@contextmanager
def chromium():
    """Give a function that makes tabs. The test is skipped if there is no such browser."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = _executable("chromium", "chromium-browser", "google-chrome")
    with playwright.sync_playwright() as driver, tempfile.TemporaryDirectory() as downloads:
        browser = driver.chromium.launch(executable_path=executable, args=_QUIET_CHROMIUM)
        yield lambda: ChromiumTab(browser, downloads)


@contextmanager
def firefox():
    """Like `chromium`."""
    client = pytest.importorskip("websockets.sync.client")
    command = [_executable("firefox", "firefox-esr"), "--headless", "--no-remote", "--remote-debugging-port", "0"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        downloads, address = Path(profile, "downloads"), Path(profile, "WebDriverBiDiServer.json")
        downloads.mkdir()
        preferences = _QUIET_FIREFOX | {"browser.download.dir": str(downloads)}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        Path(profile, "user.js").write_text("".join(lines))
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # Or it ignores services.settings.server.
        process = subprocess.Popen([*command, "--profile", profile], env=environment, **silent)
        try:
            port = json.loads(wait_for(lambda: address.exists() and address.read_text(), "Firefox"))["ws_port"]
            with client.connect(f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None) as socket:
                faults = []
                send = _bidi_sender(socket, faults)
                send("session.new", capabilities={})
                send("session.subscribe", events=["log.entryAdded", "browsingContext.userPromptOpened"])
                send("script.addPreloadScript", functionDeclaration=f"() => {_REPORT_VIOLATIONS}")
                yield lambda: FirefoxTab(send, faults, downloads)
        finally:
            process.terminate()
            process.wait()


def _bidi_sender(socket, faults):
    """Give a function that sends a command and waits for its result. Errors in pages are added to `faults`."""
    numbers = count()

    def send(method, **parameters):
        number = next(numbers)
        socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(socket.recv(4 * _PATIENCE))).get("id") != number:
            if message["params"].get("level", "error") == "error":
                faults.append(message["params"])
        assert message["type"] == "success", message
        return message["result"]

    return send


@contextmanager
def opened(browser, path, width=1200):
    """Open a page from the disk. It must raise no error, break no policy of its own, and ask for nothing but files."""
    tab = browser()
    try:
        tab.resize(width)
        tab.visit(path)
        yield tab
    finally:
        tab.close()
    assert not tab.faults
