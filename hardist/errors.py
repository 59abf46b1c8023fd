"""The failures that hardist explains. Each message names the input and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

RESUME = "Finished work is kept: run the same command again to resume."
"""Only a session that has an OUT says this."""


class HardistError(Exception):
    """A failure with a known cause. The command line prints its message and exits with `exit_status`."""

    exit_status = 1


class InputError(HardistError, ValueError):
    """The data, the settings or the model cannot be used as given."""

    exit_status = 2


class ClipError(InputError):
    """One clip cannot be read. A job records the reason beside the clip's path and goes on."""


class ClockError(ClipError):
    """Seconds are needed of a file that has no clock. Only the user can say what it is, so the job stops."""


class NoMotionError(InputError):
    """The training clips gave a method nothing to learn from."""

    def __init__(self, method: str, setting: str) -> None:
        super().__init__(method, setting)

    def __str__(self) -> str:
        return (
            "Nothing moves in the training clips, as far as {!r} can see: they are still, very short or very small. "
            "Check the clips, lower {!r}, or use another method.".format(*self.args)
        )


class StorageError(HardistError):
    """Storage is full or out of reach. It says nothing about any clip."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the known name nearest to `name`, or else lists them all."""
    known = sorted(known)
    nearest = get_close_matches(name.lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
