"""A job's results in OUT. Each file is replaced atomically, and what it replaces is kept in `previous/`."""

import filecmp
import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import IO

from hardist.io import storage
from hardist.io.groups import ROOT
from hardist.store.models import MODELS, Model, best_label, model_url, name_best, save_model, saved_card

_METRICS, _REPORT = _DESCRIPTIONS = "metrics.json", "report.html"
"""These tell of the other results. They differ after every job, if only in its times, so a job that repeats the last
one's command keeps them only along with another result."""


class Results:
    """The writer of one job. `number` counts the jobs that have run in OUT, and `tell` speaks to the user."""

    def __init__(self, out: str, number: int, tell: Callable[[str], None]) -> None:
        self.out, self._tell = out, tell
        self._previous = storage.join(out, "previous", str(number))
        self._written: set[str] = set()
        self._has_kept = self._repeats = False

    def write(self, name: str, content: str | bytes) -> None:
        with self.open(name) as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """A file to write piece by piece. It appears in OUT, whole, when the block ends well."""
        with tempfile.NamedTemporaryFile(prefix="hardist-") as file:
            yield file
            file.flush()
            self.put(name, file.name)

    def put(self, name: str, path: str) -> None:
        """Make a local file the result called `name`, such as "videos/a.mp4"."""
        url = storage.join(self.out, name)
        if name not in self._written and (old := storage.file_info(url)):
            self._remember_best()
            if name == _METRICS:
                self._repeats = _command(url) == _command(path)
            if name in _DESCRIPTIONS:
                # Without a report, metrics.json holds only counts and times.
                changed = not self._repeats and bool(storage.file_info(storage.join(self.out, _REPORT)))
            else:
                changed = old.size != os.path.getsize(path) or not _same_content(url, path)
            if changed:
                self._keep(name)
        storage.upload(path, url)
        self._written.add(name)

    def retire(self, *names: str) -> None:
        """Move results that no longer hold to `previous/`. Where nothing may be deleted, they are emptied."""
        for name in names:
            url = storage.join(self.out, name)
            if (old := storage.file_info(url)) and old.size:
                self._keep(name)
                if not storage.discard(url):
                    storage.write_bytes(url, b"")

    def save_model(self, label: str, model: Model) -> None:
        url = model_url(self.out, label)
        if saved_card(url):
            self._keep_group(url)
        save_model(url, model)

    def settle_models(self, best: str, labels: Collection[str], data: str) -> None:
        """Make OUT stand for the model of `best`, and retire earlier models unless they learnt the same `data`."""
        name_best(self.out, best)
        folder, own = storage.join(self.out, MODELS), {model_url(self.out, label) for label in labels}
        for url in {storage.join(folder, name) for name in storage.list_folder(folder)} - own:
            if (card := saved_card(url)) and card.data != data:
                self._keep_group(url)
                if not storage.discard(url):
                    storage.write_bytes(storage.join(url, ROOT), b'{"attributes": {}}')

    def _keep_group(self, url: str) -> None:
        for key in sorted(storage.list_files(url), key=lambda key: key == ROOT):
            self._keep(storage.join(url, key).removeprefix(f"{self.out}/"))

    def _remember_best(self) -> None:
        """An OUT of format version 1 would forget its best model along with its metrics.json."""
        if not self._written and (label := best_label(self.out)) and saved_card(model_url(self.out, label)):
            name_best(self.out, label)

    def _keep(self, name: str) -> None:
        if not self._has_kept:
            self._has_kept = True
            self._tell(f"The results that this job replaces are kept in {storage.public(self._previous)}.")
            for description in _DESCRIPTIONS:
                if description not in self._written and storage.file_info(storage.join(self.out, description)):
                    self._keep(description)
        if not storage.file_info(target := storage.join(self._previous, name)):
            storage.copy(storage.join(self.out, name), target)


def _command(metrics_url: str) -> str | None:
    """The command that wrote a metrics.json. In format version 1 only `run` wrote one."""
    try:
        return str(json.loads(storage.read_bytes(metrics_url)).get("command", "run"))
    except (AttributeError, ValueError):
        return None


def _same_content(url: str, path: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="hardist-") as folder:
        storage.download(url, copy := os.path.join(folder, "copy"))
        return filecmp.cmp(copy, path, shallow=False)
