"""Numbers and lists as the pages word them."""

from collections.abc import Sequence

from hardist.results import shown

_MOST_LISTED = 4


def percent(share: float | None) -> str:
    return shown("share", share)


def points(difference: float) -> str:
    """Word a difference between two shares in percentage points, with its sign."""
    return f"{100 * difference:+z.1f}".replace("-", "\N{MINUS SIGN}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "n/a"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def moment(seconds: float) -> str:
    """Word a time as a player does.

    Examples
    --------
    >>> moment(123.44), moment(3723.4)
    ('2:03.4', '1:02:03.4')
    """
    minutes, rest = divmod(round(seconds, 1), 60)
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{rest:04.1f}" if hours else f"{minutes}:{rest:04.1f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Put a number before a noun.

    Examples
    --------
    >>> counted(1, "bout"), counted(1200, "stretch", "stretches")
    ('1 bout', '1,200 stretches')
    """
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def listed(parts: Sequence[str]) -> str:
    """List a few things in a sentence.

    Examples
    --------
    >>> listed("abc"), listed("abcdef")
    ('a, b and c', 'a, b, c and 3 more')
    """
    if len(parts) > _MOST_LISTED:
        parts = [*parts[: _MOST_LISTED - 1], f"{len(parts) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
