"""OUT/previews: the files beside a page. Each is named after all that it depends on, so none is ever written twice."""

import json
from typing import Any

from hardist.core.digest import digest
from hardist.core.threads import map_ahead
from hardist.io import storage
from hardist.report.viewer import Data

PREVIEWS = "previews"
_INLINE_BYTES = 1 << 20
"""So much data lies inside a page. The rest goes beside it, so that the page opens at once."""
_WRITES_AT_ONCE = 16


def script_of(content: Any) -> bytes:
    """Wrap data in a script. A page opened from a disk may load scripts, but no data files."""
    return f"hardistData({json.dumps(content, separators=(',', ':'))});\n".encode()


class SideFiles:
    """The files beside one page, as the client sees them."""

    def __init__(self, out: str) -> None:
        self._out = out
        self._existing = {f"{PREVIEWS}/{name}" for name in storage.list_folder(storage.join(out, PREVIEWS))}
        self._room = _INLINE_BYTES
        self._unwritten: dict[str, bytes] = {}
        self.used: set[str] = set()
        """The links to those that the page needs."""

    def __contains__(self, link: str) -> bool:
        return link in self._existing

    def place(self, content: Any) -> Data:
        """Put data inside the page while there is room, and otherwise beside it. Call `flush` after the last."""
        script = script_of(content)
        if len(script) <= self._room:
            self._room -= len(script)
            return {"content": content}
        link = f"{PREVIEWS}/{digest(script.decode())}.js"
        self.used.add(link)
        if link not in self:
            self._unwritten[link] = script
        if len(self._unwritten) >= 4 * _WRITES_AT_ONCE:
            self.flush()
        return {"script": link}

    def flush(self) -> None:
        def write(link: str) -> None:
            storage.write_bytes(storage.join(self._out, link), self._unwritten[link])

        list(map_ahead(write, self._unwritten, _WRITES_AT_ONCE))
        self._existing.update(self._unwritten)
        self._unwritten.clear()
