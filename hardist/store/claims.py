"""One run at a time in an OUT, and what that run is doing.

A run claims OUT by creating the next numbered file in `status/`, which only one can do, and rewrites that file with its
progress every few seconds. The newest claim is live while it keeps changing, and its process, if that can be seen,
is there. So a killed run leaves nothing to clean up.
"""

import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

import psutil

from hardist.errors import HardistError, InputError
from hardist.io import storage
from hardist.readers.suffixes import PROJECT_SUFFIXES

MARKER = "hardist.json"
FORMAT_VERSION = 1
_BEAT = 2.0
_SILENCE = 12.0
"""Seconds without a heartbeat after which a run counts as dead."""
_MISSED_IN_SILENCE = 2
_held: set[str] = set()

log = logging.getLogger("hardist")


class Claim:
    def __init__(self, out: str, number: int, progress: Callable[[], dict[str, Any]]) -> None:
        self.out, self.number, self._progress = out, number, progress
        self._owner = {"host": _host(), "pid": os.getpid(), "born": psutil.Process().create_time()}
        self._started = time.time()

    def publish(self, state: str, message: str = "", *, only_new: bool = False) -> None:
        status = {"state": state, "message": message, "started": self._started, "updated": time.time()}
        content = json.dumps(status | self._owner | self._progress()).encode()
        url = _url(self.out, self.number)
        try:
            storage.write_bytes(url, content, only_new=only_new)
        except FileExistsError:
            # When a reply is lost the request is repeated, and is refused because the first one arrived.
            if storage.read_bytes(url) != content:
                raise

    def confirm(self) -> None:
        """Raise if another run took this one for dead, as it may after a long pause."""
        if _newest(self.out) != self.number:
            raise HardistError(f"Another run has taken over {self.out}. See `hardist status`.")


@contextmanager
def claim(out: str, progress: Callable[[], dict[str, Any]]) -> Iterator[Claim]:
    """Own OUT within the block, publishing `progress()` for `hardist status`."""
    mark(out)
    last = _newest(out)
    taken = InputError(f"Another run is using {out}. Wait for it (see `hardist status`), or choose another --out.")
    if last and _is_live(out, last):
        raise taken
    new_claim = Claim(out, last + 1, progress)
    try:
        new_claim.publish("running", only_new=True)
    except FileExistsError:
        raise taken from None

    impatient = storage.current_access().impatient()

    def beat() -> None:
        missed = 0
        while not stop.wait(_BEAT):
            try:
                with storage.using(impatient):
                    new_claim.publish("running")
                missed = 0
            except HardistError as error:
                # Workers wait out an outage where nobody sees them, so this is how the user learns of one.
                missed += 1
                if missed == _MISSED_IN_SILENCE:
                    log.warning("%s The job waits for its storage (run.outage_timeout).", error)

    stop = threading.Event()
    ending = ("done", "")
    heartbeat = threading.Thread(target=copy_context().run, args=[beat], daemon=True)
    heartbeat.start()
    _held.add(_url(out, new_claim.number))
    try:
        yield new_claim
    except BaseException as error:
        ending = ("failed", storage.public(str(error))) if isinstance(error, Exception) else ("interrupted", "")
        raise
    finally:
        _held.discard(_url(out, new_claim.number))
        stop.set()
        heartbeat.join(_BEAT)
        with suppress(HardistError), storage.using(impatient):
            new_claim.publish(*ending)


def read_status(out: str) -> dict[str, Any]:
    """Read the newest run's last status. A run that died without saying so has the state "killed"."""
    number = _newest(out)
    if not number:
        raise InputError(f"No hardist job has run in {out}. Give the folder that was passed to --out.")
    status = _read(out, number)
    if status["state"] == "running" and not _is_live(out, number, wait=False):
        status["state"] = "killed"
    return status


def mark(out: str) -> None:
    """Make a folder an OUT if it is new, or holds at most annotations. One with anything else is never touched.

    With the claim that follows, this proves before any long work that OUT can be listed, read and written.
    """
    names = [name for name in storage.list_folder(out) if not name.startswith(".") and name != "lost+found"]
    names = [name for name in names if not name.lower().endswith(PROJECT_SUFFIXES)]
    marker = storage.join(out, MARKER)
    if not names:
        if storage.file_info(out):
            raise InputError(f"{out} is a file. Give --out a new or empty folder.")
        storage.write_bytes(marker, json.dumps({"format": "hardist run", "format_version": FORMAT_VERSION}).encode())
        names = [MARKER]
    if MARKER not in names or b"hardist run" not in storage.read_bytes(marker):
        raise InputError(f"{out} holds other files, such as {min(names)}. Give --out a new or empty folder.")


def _is_live(out: str, number: int, wait: bool = True) -> bool:
    status = _read(out, number)
    if status["state"] != "running":
        return False
    age = time.time() - status["updated"]
    if status.get("host") == _host():
        if status["pid"] == os.getpid():  # A run that could not write its last status may have ended in this process.
            return _url(out, number) in _held
        if not _is_running(status["pid"], status["born"]):
            return False
        if age < _SILENCE:
            return True
    if not wait:
        return bool(age < 5 * _SILENCE)
    deadline = time.monotonic() + _SILENCE  # Clocks differ between machines, so watch for a change.
    while time.monotonic() < deadline:
        time.sleep(0.5)
        now = _read(out, number)
        if now != status:
            return bool(now["state"] == "running")
    return False


def _is_running(pid: int, born: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - born) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _read(out: str, number: int) -> dict[str, Any]:
    try:
        return dict(json.loads(storage.read_bytes(_url(out, number))))
    except ValueError:  # Created this instant and not yet filled, or left so by a full disk.
        return {"state": "running", "updated": 0}


def _newest(out: str) -> int:
    names = (name.removesuffix(".json") for name in storage.list_folder(storage.join(out, "status")))
    return max((int(name) for name in names if name.isdigit()), default=0)


def _url(out: str, number: int) -> str:
    return storage.join(out, "status", f"{number}.json")


def _host() -> str:
    """Name the scope in which a process id is valid. Containers may share a host name but not their processes."""
    return f"{socket.gethostname()} {os.path.basename(os.path.realpath('/proc/self/ns/pid'))}"
