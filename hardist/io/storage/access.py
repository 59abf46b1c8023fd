"""How the running job opens remote storage."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Access:
    """The job's `[storage]` settings, and for how many seconds an outage is waited out."""

    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    patience: float = 600
    answered: set[str] = field(default_factory=set, compare=False)
    """Origins that have answered this job. Until one has, silence means a wrong address and not an outage."""

    def impatient(self) -> "Access":
        """Return the same access, but giving up within seconds."""
        return Access(self.options, patience=0)

    def options_for(self, bucket: str) -> dict[str, Any]:
        """Merge the common options with those under `[storage.buckets.NAME]`, which win."""
        common = dict(self.options)
        specific = common.pop("buckets", {})
        for part in [bucket] if bucket in specific else bucket.split("."):  # Without quotes, a dot opens a table.
            specific = specific.get(part, {})
        return common | specific


_DEFAULT = Access()
_access = ContextVar("access", default=_DEFAULT)


def current_access() -> Access:
    return _access.get()


@contextmanager
def using(access: Access) -> Iterator[None]:
    """Open remote storage in this way within the block."""
    token = _access.set(access)
    try:
        yield
    finally:
        _access.reset(token)
