"""A job's results in OUT. Every command writes them here, so that three rules hold for all:

- A file that someone has edited, added or holds open stays where it is. The new result goes to `new-results/`.
- A result that is replaced is first copied to `previous/`.
- A result that the job has made stale moves to `previous/` when the job ends.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.groups import ROOT
from hardist.io.names import folded
from hardist.store.guarded import GuardedFolder, Placed
from hardist.store.models import MODELS, Model, best_label, model_url, name_best, save_model, saved_card

_ASIDE = "new-results"
_RECEIPTS = ".hardist"
_UNSWEPT = f"{_RECEIPTS}/unswept.json"
"""The kinds of result that are stale and not yet moved, so that a job which is resumed still moves them."""
_METRICS, _REPORT = _DESCRIPTIONS = "metrics.json", "report.html"
"""These describe the other results. They differ after every job, if only in its times, so a job that repeats the last
one's command keeps them only along with another result."""
_NOT_KEPT = ("failures", "videos")
_DERIVED = {
    "predictions": ("report", "videos"),
    "segments": ("report", "videos", "export", "timelines", "summary", "summary-bins", "comparison"),
    "summary": ("report", "summary-bins", "comparison"),
    "suggestions": ("report", "export"),
    "search": ("report",),
    "poses": ("videos",),
}
"""For each kind of result, the kinds that are stale once it changes."""
_KINDS = {"metrics", "failures", *_DERIVED}.union(*_DERIVED.values())
_COMMANDS_THAT_READ_EXPORTS = ("run", "evaluate", "totals")


class Results:
    """The writer of one job. `number` counts the jobs that have run in OUT, and `tell` speaks to the user."""

    def __init__(self, out: str, number: int, tell: Callable[[str], None]) -> None:
        self.out, self._tell = out, tell
        self._previous = storage.join(out, "previous", str(number))
        self._folder = _guarded(out, self._previous)
        self._written: dict[str, Placed] = {}
        self._command: str | None = None
        self._has_kept = False
        try:
            self._stale_kinds = set(json.loads(storage.read_bytes(storage.join(out, _UNSWEPT))))
        except FileNotFoundError:
            if number > 1:
                self._adopt_unreceipted(number - 1)
            self._set_stale_kinds(set())

    def write(self, name: str, content: str | bytes) -> None:
        with self.open(name) as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Give a file to write piece by piece. It appears in OUT, whole, when the block ends well."""
        with storage.scratch_file() as path:
            with open(path, "wb") as file:
                yield file
            self.put(name, path)

    def put(self, name: str, path: str) -> None:
        """Make a local file the result called `name`, such as "export/a.eaf"."""
        folder = self.folder_for(name)
        if name == _METRICS and name not in self._written:
            self._remember_best()
            self._command = _command(path)
            # Without a report, metrics.json holds only counts and times.
            if self._exists(_REPORT) and self._command != _command(storage.join(self.out, name)):
                self._start_keeping()
        self.record(folder.put(name, path))

    def folder_for(self, name: str) -> GuardedFolder:
        """Return the means to write results of this kind on a worker. Give what it returns to `record`."""
        is_kept = _kind(name) not in _NOT_KEPT and name not in _DESCRIPTIONS and name not in self._written
        return self._folder if is_kept else replace(self._folder, backups=None)

    def record(self, placed: Placed) -> None:
        """Count a file among this job's results."""
        if placed.backed_up:
            self._start_keeping()
            self._mark_derived_stale(placed.name)
        self._written[placed.name] = placed

    def retire_table(self, name: str) -> None:
        """Retire a table that this job does not write, in whichever format it is there."""
        self.retire(f"{name}.csv", f"{name}.parquet")

    def retire(self, *names: str) -> None:
        """Move results that no longer hold to `previous/`, unless they have been edited."""
        for name in filter(self._exists, names):
            url = storage.join(self.out, name)
            with suppress(storage.InUseError):
                if not self._folder.is_unedited(name):
                    continue
                self._start_keeping()
                self._folder.back_up(name)
                self._mark_derived_stale(name)
                if not storage.discard(url):
                    storage.write_bytes(url, b"")
                continue
            self._tell(f"{storage.public(url)} is out of date, and stays because it is open in another program.")

    def finish(self) -> None:
        """Retire what earlier jobs left of the kinds that this job wrote or made stale, and say what went aside."""
        self._sweep(set(map(_kind, self._written)))  # A table in the other format makes more kinds stale as it goes.
        if self._stale_kinds:
            self._sweep(set(self._stale_kinds))
            self._set_stale_kinds(set())
        tell_obstacles(self.out, self._written.values(), self._tell)

    def _sweep(self, kinds: set[str]) -> None:
        """Retire the results of these kinds that this job has not written."""
        if self._command in _COMMANDS_THAT_READ_EXPORTS:
            kinds.discard("export")
        listed = self._list(kinds).keys()
        written = {placed.url.removeprefix(f"{self.out}/") for placed in self._written.values()}
        written |= self._written.keys()
        respelt = set(map(folded, written - listed))  # Windows and macOS may list a file under its older spelling.
        self.retire(*sorted(name for name in listed - written if folded(name) not in respelt))

    def save_model(self, label: str, model: Model) -> None:
        url = model_url(self.out, label)
        if saved_card(url):
            self._keep_group(url)
        save_model(url, model)

    def finalise_models(self, best: str, labels: Collection[str], data: str) -> None:
        """Make OUT stand for the model of `best`, and retire earlier models unless they learnt the same `data`."""
        name_best(self.out, best)
        folder = storage.join(self.out, MODELS)
        current = {model_url(self.out, label) for label in labels}
        for url in {storage.join(folder, name) for name in storage.list_folder(folder)} - current:
            card = saved_card(url)
            if card and card.data != data:
                self._keep_group(url)
                if not storage.discard(url):
                    storage.write_bytes(storage.join(url, ROOT), b'{"attributes": {}}')

    def _exists(self, name: str) -> bool:
        info = storage.file_info(storage.join(self.out, name))
        return info is not None and info.size > 0

    def _list(self, kinds: Collection[str]) -> dict[str, storage.FileInfo]:
        """List the files in OUT that have the names of results of these kinds."""
        files = {}
        for name, info in storage.list_folder(self.out).items():
            if info:
                files[name] = info
            elif name in kinds or name == _ASIDE:
                inside = storage.list_files(storage.join(self.out, name))
                files |= {f"{name}/{path}": info for path, info in inside.items()}
        return {name: info for name, info in files.items() if _kind(name) in kinds}

    def _mark_derived_stale(self, name: str) -> None:
        derived = set(_DERIVED.get(_kind(name), ()))
        if not derived <= self._stale_kinds and not name.startswith(_ASIDE):
            self._set_stale_kinds(self._stale_kinds | derived)

    def _set_stale_kinds(self, kinds: set[str]) -> None:
        self._stale_kinds = kinds
        storage.write_bytes(storage.join(self.out, _UNSWEPT), json.dumps(sorted(kinds)).encode())

    def _adopt_unreceipted(self, last_job: int) -> None:
        """Adopt the results in an OUT from before there were receipts, except files in folders that changed since."""
        status = storage.file_info(storage.join(self.out, "status", f"{last_job}.json"))
        for name, info in self._list(_KINDS).items():
            if "/" not in name or (status and info.modified <= status.modified):
                self._folder.adopt(name)

    def _keep_group(self, url: str) -> None:
        self._start_keeping()
        for key in sorted(storage.list_files(url), key=lambda key: key == ROOT):
            self._folder.back_up(storage.join(url, key).removeprefix(f"{self.out}/"))

    def _remember_best(self) -> None:
        """Name the best model of an OUT of format version 1, which would be forgotten along with its metrics.json."""
        if self._exists(_METRICS) and (label := best_label(self.out)) and saved_card(model_url(self.out, label)):
            name_best(self.out, label)

    def _start_keeping(self) -> None:
        """Say where earlier results go, and copy their descriptions there."""
        if not self._has_kept:
            self._has_kept = True
            self._tell(f"The results that this job replaces are kept in {storage.public(self._previous)}.")
            for name in _DESCRIPTIONS:
                if name not in self._written and self._exists(name):
                    self._folder.back_up(name)


def edited_result(out: str, name: str) -> str | None:
    """Return the URL of a result if someone has edited it. Raise if a later job has written a new one aside."""
    url = storage.join(out, name)
    info = storage.file_info(url)
    if not (info and info.size) or _guarded(out).is_unedited(name):
        return None
    newer = storage.join(out, _ASIDE, name)
    if storage.file_info(newer):
        raise InputError(storage.public(f"{url} has been edited, and {newer} is from a later job. Keep one of them."))
    return url


def _guarded(out: str, backups: str | None = None) -> GuardedFolder:
    return GuardedFolder(out, storage.join(out, _RECEIPTS), f"{_ASIDE}/{{stem}}{{suffix}}", backups)


def tell_obstacles(folder: str, files: Collection[Placed], tell: Callable[[str], None]) -> None:
    """Say which files in a folder were left as they are, and where the new ones are."""
    for obstacle in sorted({placed.obstacle for placed in files} - {""}):
        first, *others = (placed for placed in files if placed.obstacle == obstacle)
        message = f"{storage.join(folder, first.name)} {obstacle}, so it stays as it is. The new one is {first.url}."
        tell(storage.public(f"{message} The same goes for {len(others)} more." if others else message))


def _kind(name: str) -> str:
    """Return a result's kind, which is the name of its folder, or else its own without the suffix.

    Examples
    --------
    >>> _kind("summary-bins.csv"), _kind("export/a.eaf"), _kind("new-results/segments-2.csv")
    ('summary-bins', 'export', 'segments')
    """
    if name.startswith(f"{_ASIDE}/"):
        name = re.sub(r"-\d+(?=\.\w+$)", "", name.removeprefix(f"{_ASIDE}/"))
    return re.sub(r"\.(csv|parquet|jsonl?|html)$", "", name.partition("/")[0])


def _command(metrics_url: str) -> str | None:
    """Return the command that wrote a metrics.json. In format version 1 only `run` wrote one."""
    try:
        return str(json.loads(storage.read_bytes(metrics_url)).get("command", "run"))
    except (AttributeError, FileNotFoundError, ValueError):
        return None
