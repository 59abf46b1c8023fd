"""Which faults of storage pass and are waited out, and what the user is told of those that last."""

import errno
import logging
import os
import time
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from hardist.errors import HardistError, InputError, StorageError
from hardist.io.storage.access import current_access
from hardist.io.storage.redaction import public
from hardist.io.storage.urls import is_local, is_web, origin

P = ParamSpec("P")
T = TypeVar("T")

_FIRST_ANSWER = 3
"""Seconds for which an origin that has never answered is tried."""
_QUIET = 5
"""Seconds of an outage after which the user is told of it."""
_LOCK_PAUSES = (0.01, 0.05, 0.25, 1) if os.name == "nt" else ()
"""Seconds. On Windows a file is locked while anything reads it, such as another worker or a virus scanner."""
_PASSING_STATUSES = (408, 409, 425, 429)
_PASSING_CODES = ("RequestTimeout", "IncompleteBody", "SlowDown")
_CHECK_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

log = logging.getLogger("hardist")


class RefusedError(InputError):
    """Storage works, but will not do this with this one object or folder."""


class InUseError(RefusedError):
    """A local file is there, and is locked, as Windows locks a table that is open in Excel."""


class Reply(NamedTuple):
    """What a server said: the HTTP status, and S3's name for the fault. Without an answer, 0 and nothing."""

    status: int = 0
    code: str = ""

    @classmethod
    def of(cls, error: BaseException | None) -> "Reply":
        if error is None:
            return cls()
        response = getattr(error, "response", None)
        if isinstance(response, dict):  # botocore
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return cls(status, response.get("Error", {}).get("Code") or str(status))
        status = getattr(error, "status", None)
        if isinstance(status, int):  # aiohttp
            return cls(status, f"HTTP {status}")
        return cls.of(error.__cause__)

    @property
    def passing(self) -> bool:
        busy = self.status >= 500 and self.status not in (501, 505)
        return busy or self.status in _PASSING_STATUSES or self.code in _PASSING_CODES


def patient(right: str) -> Callable[[Callable[Concatenate[str, P], T]], Callable[Concatenate[str, P], T]]:
    """Repeat an action on a URL through passing faults, and explain lasting ones. S3 calls the action `right`."""

    def decorate(action: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
        @wraps(action)
        def attempt(url: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
            outage = None
            lock_pauses = iter(_LOCK_PAUSES)
            while True:
                try:
                    result = action(url, *args, **kwargs)
                except Exception as error:
                    lasting = _lasting(error, url, right)
                    if isinstance(lasting, InUseError) and (pause := next(lock_pauses, None)):
                        time.sleep(pause)
                        continue
                    if lasting:
                        raise lasting from None
                    outage = outage or _Outage(url)
                    outage.wait(error)
                else:
                    if not is_local(url):
                        current_access().answered.add(origin(url))
                    return result

        return attempt

    return decorate


class _Outage:
    def __init__(self, url: str) -> None:
        self._url = url
        self._began = time.monotonic()
        self._pause = 0.25
        self._told = False

    def wait(self, error: Exception) -> None:
        """Pause before the next attempt, or raise if patience has run out."""
        access = current_access()
        reply = Reply.of(error)
        lasted = time.monotonic() - self._began
        if reply.status:
            access.answered.add(origin(self._url))
        patience = access.patience if origin(self._url) in access.answered else _FIRST_ANSWER
        fault = f"{public(self._url)} is out of reach ({reply.code or _cause(error, self._url)})."
        if lasted >= patience:
            where = "the address" if is_web(self._url) else "AWS_ENDPOINT_URL"
            remedy = f"Check the network and {where}."
            raise StorageError(f"{fault} {remedy}") from None
        if lasted > _QUIET and not self._told:
            log.warning("%s Waiting for it, for up to %g s (run.outage_timeout).", fault, patience)
            self._told = True
        self._pause = min(2 * self._pause, 5)
        time.sleep(self._pause)


def _lasting(error: Exception, url: str, right: str) -> Exception | None:
    """Choose the error to raise for a fault that waiting will not mend, or return None."""
    reply = Reply.of(error)
    name = public(url)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or reply.status == 507:
        return StorageError(f"There is no space left for {name}. Free some.")
    if isinstance(error, HardistError):
        return error
    if is_local(url):
        return _local_fault(error, name)
    if reply.status:
        return None if reply.passing else _web_fault(reply, name) if is_web(url) else _s3_fault(reply, name, right)
    if isinstance(error, FileNotFoundError | FileExistsError | IsADirectoryError):
        return type(error)(name)
    kind = type(error).__name__
    if isinstance(error, PermissionError) or "Credential" in kind or "Token" in kind:
        return InputError(f"Access to {name} was refused ({kind}). {_CHECK_KEYS}.")
    wrong_call = isinstance(error, TypeError | ValueError | ImportError | NotImplementedError)
    if wrong_call or kind in ("ParamValidationError", "ProfileNotFound"):
        return InputError(f"{name} cannot be opened: {_cause(error, url)}. Check the URL and the [storage] settings.")
    return None


def _local_fault(error: Exception, path: str) -> Exception:
    if not isinstance(error, OSError) or isinstance(error, FileNotFoundError | FileExistsError | IsADirectoryError):
        return error
    if isinstance(error, PermissionError) and os.path.isfile(path) and os.access(os.path.dirname(path) or ".", os.W_OK):
        return InUseError(f"{path} cannot be used: {error.strerror}. Close it in other programs, or check its rights.")
    kind = StorageError if error.errno in (errno.EIO, errno.ESTALE) else RefusedError
    return kind(f"{path} cannot be used: {error.strerror}. Check the path and its permissions.")


def _web_fault(reply: Reply, url: str) -> Exception:
    if reply.status in (404, 410):
        return FileNotFoundError(url)
    return RefusedError(f"{url} was refused ({reply.code}). If it is a signed link it may have expired: sign it again.")


def _s3_fault(reply: Reply, url: str, right: str) -> Exception:
    if reply.code == "NoSuchBucket":
        return InputError(f"The bucket of {url} does not exist. Create it, or correct its name.")
    if reply.status in (404, 412):
        return FileNotFoundError(url) if reply.status == 404 else FileExistsError(url)
    if reply.code == "InvalidObjectState":
        return RefusedError(f"{url} is archived. Restore it (`aws s3api restore-object`), and run again.")
    if reply.code in ("AccessDenied", "403"):
        return RefusedError(f"Access to {url} was refused. {_CHECK_KEYS}, and that they are allowed s3:{right} there.")
    if reply.code == "RequestTimeTooSkewed":
        return InputError(f"Access to {url} was refused, because this machine's clock is wrong. Set it.")
    if reply.status in (401, 403) or "Token" in reply.code or "AccessKey" in reply.code:
        return InputError(
            f"Access to {url} was refused ({reply.code}): the key is wrong, disabled or expired. {_CHECK_KEYS}."
        )
    return InputError(
        f"The store cannot do {right} for {url} ({reply.code}). Check the region, the endpoint and the [storage] "
        "settings; some stores need storage.config_kwargs.request_checksum_calculation = 'when_required'."
    )


def _cause(error: Exception, url: str) -> str:
    """Web clients quote parts of an address in forms that `public` cannot know, so their words are left out."""
    if is_web(url):
        return type(error).__name__
    return public(str(error)).rstrip(".") or type(error).__name__
