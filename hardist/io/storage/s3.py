"""Objects in S3, with the fewest requests and rights.

s3fs asks for an object's size before it reads it, and looks into the folders above one that is empty, which a policy
for `data/*` forbids. So listings are asked for here, each with the one prefix that is meant.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from hardist.io.storage.faults import Reply
from hardist.io.storage.local import FileInfo
from hardist.io.storage.remote import Remote, described

T = TypeVar("T")

_PART = 16 << 20
_MOST_PARTS = 9000
_SETTLING = 1.0
"""Seconds in which a rival's write would have arrived, on a store that has no conditional writes."""
_anonymous: dict[str, bool] = {}
"""By bucket and top folder, whether the last read that worked there went unsigned."""


class S3(Remote):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__("s3", {"max_concurrency": 1, **options})

    def read(self, url: str, span: tuple[int, int] | None) -> bytes:
        try:
            return super().read(url, span)
        except OSError as error:
            if Reply.of(error).status == 416:  # The span lies past the end.
                return b""
            if Reply.of(error).code == "AccessDenied" and self._seen_absent(url):
                raise FileNotFoundError(url) from None
            raise

    def create(self, url: str, content: bytes) -> None:
        try:
            return super().create(url, content)
        except OSError as error:
            if Reply.of(error).status != 501:
                raise
        if self.info(url):
            raise FileExistsError(url)
        self.write(url, content)
        time.sleep(_SETTLING)
        if self.read(url, None) != content:
            raise FileExistsError(url)
        return None

    def upload(self, url: str, source: str) -> None:
        self.system.put_file(source, url, chunksize=max(_PART, os.path.getsize(source) // _MOST_PARTS))

    def info(self, url: str) -> FileInfo | None:
        bucket, key, _ = self.system.split_path(url)
        if not key:
            return None
        try:
            head = self.system.call_s3("head_object", self.system.kwargs, Bucket=bucket, Key=key, **self.system.req_kw)
        except OSError as error:
            status = Reply.of(error).status
            # The answer to a HEAD has no words. If the key is at fault, the listing raises the reason.
            if status == 404 or (status in (400, 403) and self._seen_absent(url)):
                return None
            raise
        return described(head | {"size": head["ContentLength"]})

    def folder(self, url: str) -> dict[str, FileInfo | None]:
        return dict(self._listing(url, "/"))

    def files(self, url: str) -> Iterator[tuple[str, FileInfo]]:
        return ((name, info) for name, info in self._listing(url, "") if info)

    def _listing(self, url: str, delimiter: str) -> Iterator[tuple[str, FileInfo | None]]:
        bucket, key, _ = self.system.split_path(url)
        prefix = key and f"{key.rstrip('/')}/"
        following = dict[str, str]()
        while True:
            page = self._page(bucket, prefix, Delimiter=delimiter, **following)
            for entry in page.get("Contents", ()):
                if not entry["Key"].endswith("/"):
                    yield entry["Key"].removeprefix(prefix), described(entry | {"size": entry["Size"]})
            for entry in page.get("CommonPrefixes", ()):
                if name := entry["Prefix"].removeprefix(prefix).strip("/"):
                    yield name, None
            if not page.get("IsTruncated"):
                return
            following = {"ContinuationToken": page["NextContinuationToken"]}

    def _seen_absent(self, url: str) -> bool:
        """Under a narrow policy S3 refuses what is not there, and the name of a folder, in place of saying so."""
        bucket, key, _ = self.system.split_path(url)
        for prefix in (key, f"{key}/"):
            try:
                return all(entry["Key"] != key for entry in self._page(bucket, prefix, MaxKeys=1).get("Contents", ()))
            except OSError as error:
                if Reply.of(error).code != "AccessDenied":
                    raise
        return False

    def _page(self, bucket: str, prefix: str, **more: Any) -> dict[str, Any]:
        return dict(self.system.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **self.system.req_kw, **more))


def signed_or_not(url: str, options: Mapping[str, Any], action: Callable[[Remote], T], reading: bool) -> T:
    """Do something in S3, in the other way if the first is refused: public data may lie beside a private OUT.

    A key that is limited to OUT cannot read a public bucket, and `anon` cannot write OUT.
    """
    place, asked = "/".join(url.split("/")[2:4]), bool(options.get("anon"))
    first = _anonymous.get(place, asked) if reading else asked
    refusals = {}
    for anonymous in (first, not first) if reading or asked else (False,):
        try:
            result = action(S3({**options, "anon": anonymous}))
        except Exception as error:
            if not _is_refusal(error):
                raise
            refusals[anonymous] = error
        else:
            if reading:
                _anonymous[place] = anonymous
            return result
    raise refusals[False]  # It says more than the refusal of a stranger does.


def _is_refusal(error: Exception) -> bool:
    return Reply.of(error).status in (401, 403) or type(error).__name__ == "NoCredentialsError"
