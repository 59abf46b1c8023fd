"""URLs without their secrets, for outputs and messages.

A query's parameters are of three kinds. Those that sign the link are dropped, so a link that is signed again keeps its
name. A few that plainly name a file are shown. Any other may be a secret or may be what tells two files apart, so a
digest stands for them: `https://host/get?id=7&user=ann&Signature=...` becomes `https://host/get?id=7&hidden=<digest>`.
"""

import hashlib
import re
from urllib.parse import unquote

from hardist.io.storage.urls import basename, is_web

_SIGNATURE = re.compile(r"(?i)(x-\w+-)?signature|sig|hmac")
_SIGNING = re.compile(  # What goes with a signature at Amazon, Google, Azure and their like.
    r"(?i)x-(amz|goog|oss|ms)-.*|expires?|exp|policy|key-pair-id|(aws|oss)accesskeyid|googleaccessid|keyname"
    r"|s[eptvri]|sip|spr|srt|ss|sk[a-z]+"
)
_CREDENTIAL = re.compile(r"(?i).*(token|secret|password|passwd|api[_-]?key|credentials?)|auth|jwt|expires?|exp")
_NAMING = re.compile(r"(?i)(file|clip|video|version)?[_-]?(id|name)|file|clip|video|path|v|n")
_SCRIPT = re.compile(r"(?i)[^.]*|.*\.(php|as[hp]x?|jsp|cgi|do|py|pl)")

# In running text a URL may hold spaces and quotes. It stops at the end of a line or of a JSON string, or at the next.
_ON = r"""(?:(?!://|"[,:]\s|"[\]}])[^\n])"""
_USER = re.compile(
    rf"""(?:(?<=s3://)(?!arn:)[^/\s:@]*:{_ON}*@"""  # A bucket's name has no colon, and a secret key may have slashes.
    rf"""|(?<=://)(?!arn:)[^/\s:\[]*:(?!\d+(?:[/?]|\W*(?:\s|$))){_ON}*?@(?:(?:(?!/){_ON})*@)?"""
    r"""|(?<=://)[^/\s?"]*@)""",
    re.IGNORECASE,
)
_QUERY = re.compile(
    rf"""(?i)(https?://{_ON}*?)[?#](?=[^\s'"])((?:{_ON}*&(?=[\w.-]+=))?\S*?)(?=[\\'".,:;)\]}}]*(?:\s|$))"""
)


def public(text: str) -> str:
    """Remove passwords and signatures from a URL, or from text with URLs in it.

    Examples
    --------
    >>> public("https://ann:secret@host/get?id=7&X-Amz-Signature=secret")
    'https://host/get?id=7'
    """
    if "://" not in text:
        return text
    text = _USER.sub("", text)
    alone = is_web(text) and "\n" not in text and not text.endswith(".")
    if alone and (whole := re.fullmatch(r"(.*?)[?#](\S.*)", text)):
        return _shown(whole)
    return _QUERY.sub(_shown, text)


def unsigned(url: str) -> str:
    """Strip what changes when a web address is signed again. The rest identifies the file, but must not be shown."""
    if not is_web(url):
        return url
    address, _, query = _USER.sub("", url).partition("?")
    return _joined(address, _lasting(address, query))


def _shown(match: re.Match[str]) -> str:
    address, query = match.groups()
    lasting = _lasting(address, query)
    shown = [parameter for parameter in lasting if _names_the_file(parameter) or parameter.startswith("hidden=")]
    if hidden := sorted(set(lasting) - set(shown)):
        shown.append(f"hidden={hashlib.sha256('&'.join(hidden).encode(errors='replace')).hexdigest()[:12]}")
    return _joined(address, shown)


def _lasting(address: str, query: str) -> list[str]:
    """List the parameters that are no part of a signature or a credential."""
    parameters = [(parameter.partition("=")[0], parameter) for parameter in query.split("&") if parameter]
    passing = [_SIGNATURE, _SIGNING] if any(_SIGNATURE.fullmatch(name) for name, _ in parameters) else []
    # In `download?token=...`, nothing but the token says which file is meant.
    if not _SCRIPT.fullmatch(basename(address)) or any(_names_the_file(parameter) for _, parameter in parameters):
        passing.append(_CREDENTIAL)
    return [parameter for name, parameter in parameters if not any(kind.fullmatch(name) for kind in passing)]


def _names_the_file(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return bool(_NAMING.fullmatch(name)) and not re.search(r"[?=@]", unquote(value))


def _joined(address: str, parameters: list[str]) -> str:
    return f"{address}?{'&'.join(parameters)}" if parameters else address
