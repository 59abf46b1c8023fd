"""Paths and URLs as text. Nothing here touches storage."""

import os
import posixpath
import re

from hardist.errors import InputError

_PROTOCOL = re.compile(r"[a-zA-Z][\w+.-]+://")
_KEY_IN_S3_URL = re.compile(r"(?is)(s3a?://)(?!arn:)[^/]*[:@](?:.*@)?(?<=@)")


def is_local(url: str) -> bool:
    return not _PROTOCOL.match(url)


def is_web(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def absolute(place: str | os.PathLike[str]) -> str:
    """A path or URL in the one form that means the same to every process."""
    url = os.fspath(place).removeprefix("file://")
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
    """The URL of something under `url`. Parts may hold `..`, which object stores would not resolve."""
    if is_local(url):
        return posixpath.join(url, *parts)
    whole = posixpath.join(_without_query(url), *parts)
    plain = _without_query(whole)
    protocol, _, path = plain.partition("://")
    return f"{protocol}://{posixpath.normpath(path)}{whole.removeprefix(plain)}"


def parent(url: str) -> str:
    return posixpath.dirname(_without_query(url))


def basename(url: str) -> str:
    """The file's own name, without the query of a web address."""
    return posixpath.basename(_without_query(url))


def origin(url: str) -> str:
    """The protocol with the host or the bucket: what answers, or fails to, as one."""
    return "/".join(_without_query(url).split("/")[:3])


def _without_query(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0] if is_web(url) else url
