"""Paths and URLs as text. Nothing here touches storage."""

import os
import posixpath
import re
from urllib.parse import unquote

from hardist.errors import InputError

_PROTOCOL = re.compile(r"[a-zA-Z][\w+.-]+://")
_KEY_IN_S3_URL = re.compile(r"(?is)(s3a?://)(?!arn:)[^/]*[:@](?:.*@)?(?<=@)")


def is_local(url: str) -> bool:
    return "://" not in url or not _PROTOCOL.match(url)


def is_web(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def absolute(place: str | os.PathLike[str]) -> str:
    """Return a path or URL in the one form that means the same to every process."""
    url = os.fspath(place)
    if url[:7].lower() == "file://":
        url = _path_of_file_url(url)
    if is_local(url):
        return os.path.abspath(os.path.expanduser(url)).replace(os.sep, "/")
    if key := _KEY_IN_S3_URL.match(url):
        raise InputError(
            f"{key[1]}{url[key.end() :]} was given with a key before the bucket's name. Take that out of the URL, "
            "and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
    protocol, _, path = url.partition("://")
    return f"{protocol.lower()}://{path if url != _without_query(url) else path.rstrip('/')}"


def join(url: str, *parts: str) -> str:
    """Return the URL of something under `url`. Parts may hold `..`, which object stores would not resolve."""
    if is_local(url):
        return os.path.join(url, *parts).replace(os.sep, "/")
    whole = posixpath.join(_without_query(url), *parts)
    plain = _without_query(whole)
    protocol, _, path = plain.partition("://")
    return f"{protocol}://{posixpath.normpath(path)}{whole.removeprefix(plain)}"


def parent(url: str) -> str:
    if is_local(url):
        return os.path.dirname(url).replace(os.sep, "/")
    return posixpath.dirname(_without_query(url))


def basename(url: str) -> str:
    """Return the file's name, without the query of a web address."""
    return os.path.basename(url) if is_local(url) else posixpath.basename(_without_query(url))


def origin(url: str) -> str:
    """Return the protocol with the host or the bucket: what answers, or fails to, as one."""
    return "/".join(_without_query(url).split("/")[:3])


def _path_of_file_url(url: str) -> str:
    """Read `file:///data/a%20b` and, on Windows, `file:///C:/data` and `file://server/share`."""
    path = re.sub(r"(?i)^localhost(?=/)", "", unquote(url[7:], errors="surrogateescape"))
    if os.name != "nt":
        return path
    if re.match(r"/?[a-zA-Z]:", path):
        return path.removeprefix("/")
    return path if path.startswith(("/", ".", "~")) else f"//{path}"


def _without_query(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0] if is_web(url) else url
