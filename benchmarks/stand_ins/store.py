"""`python -m benchmarks.stand_ins.store PORT SECONDS`: as much of S3 as hardist uses, in memory, on loopback.

Every request takes SECONDS longer, and almost no processor time. An object that is put with the metadata `size` is
listed with that size, so that a tiny file can stand for a real video when work is cut into tasks.
"""

import asyncio
import hashlib
import sys
from datetime import UTC, datetime
from email.utils import format_datetime
from typing import NamedTuple
from xml.sax.saxutils import escape

from aiohttp import web

_PAGE = 1000


class Stored(NamedTuple):
    content: bytes
    size: int
    tag: str
    modified: datetime


class Store:
    def __init__(self, latency: float) -> None:
        self._latency, self._objects = latency, dict[str, Stored]()

    async def answer(self, request: web.Request) -> web.Response:
        content, key = await request.read(), request.match_info.get("key", "")
        await asyncio.sleep(self._latency)
        if not key:
            return self._listing(request)
        if request.method == "PUT":
            if "If-None-Match" in request.headers and key in self._objects:
                return _error(412, "PreconditionFailed")
            size = int(request.headers.get("x-amz-meta-size", len(content)))
            tag = hashlib.md5(key.encode() + content, usedforsecurity=False).hexdigest()
            self._objects[key] = Stored(content, size, f'"{tag}"', datetime.now(UTC))
            return web.Response()
        if request.method == "DELETE":
            self._objects.pop(key, None)
            return web.Response(status=204)
        if not (found := self._objects.get(key)):
            return _error(404, "NoSuchKey")
        headers = {"ETag": found.tag, "Last-Modified": format_datetime(found.modified, usegmt=True)}
        return web.Response(body=found.content[request.http_range], headers=headers)

    def _listing(self, request: web.Request) -> web.Response:
        prefix, after = request.query.get("prefix", ""), request.query.get("continuation-token", "")
        names = {key for key in self._objects if key.startswith(prefix)}
        if request.query.get("delimiter"):
            names = {name[: name.find("/", len(prefix)) + 1] or name for name in names}
        names_left = sorted(name for name in names if name > after)
        entries = [self._entry(name) for name in names_left[:_PAGE]]
        if len(names_left) > _PAGE:
            token = escape(names_left[_PAGE - 1])
            entries.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>")
        return web.Response(text=f"<ListBucketResult>{''.join(entries)}</ListBucketResult>")

    def _entry(self, name: str) -> str:
        if not (found := self._objects.get(name)):
            return f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>"
        facts = f"<Size>{found.size}</Size><ETag>{found.tag}</ETag><LastModified>{found.modified.isoformat()}"
        return f"<Contents><Key>{escape(name)}</Key>{facts}</LastModified></Contents>"


def _error(status: int, code: str) -> web.Response:
    return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")


if __name__ == "__main__":
    application, store = web.Application(client_max_size=1 << 30), Store(float(sys.argv[2]))
    application.add_routes([web.route("*", path, store.answer) for path in ("/{bucket}", "/{bucket}/{key:.*}")])
    web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None, backlog=1024)
