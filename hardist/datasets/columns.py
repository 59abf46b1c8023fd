"""The columns of an input that describe a recording, such as its diet or its cage, and travel with its clips."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from hardist.datasets.names import GROUP_NAMES, unified
from hardist.io import storage

K = TypeVar("K", bound=Hashable)
Columns = tuple[tuple[str, str], ...]

FIRST_FILE = "first_file_of_observation"
"""The column that files share if one observation plays them in sequence. Their totals add up."""


def individuals_column(cells: Mapping[str, Sequence[str]]) -> str | None:
    """Find a column that says who was filmed, such as `animal_id`. One of two values may only say yes or no."""
    return next((name for name, column in cells.items() if name in GROUP_NAMES and len({*column} - {""}) > 2), None)


def recording_columns(recordings: Sequence[K], cells: Mapping[str, Sequence[str]]) -> dict[K, Columns]:
    """Keep the columns that have one value for each recording, and give each recording's values.

    They reach the results, so a link among them loses its password or signature.

    Parameters
    ----------
    recordings : sequence
        The recording that each row is about.
    cells : mapping
        Each column's cells, by its name. A value need only be written in one row of its recording.

    Examples
    --------
    >>> recording_columns("aab", {"diet": ["lean", "", "fat"], "remark": ["dark", "blurred", ""]})
    {'a': (('diet', 'lean'),), 'b': (('diet', 'fat'),)}
    """
    described: dict[K, Columns] = dict.fromkeys(recordings, ())
    for name, written in cells.items():
        column = unified(list(map(storage.public, written)), name, notes=[])
        pairs = {(recording, cell) for recording, cell in zip(recordings, column, strict=True) if cell}
        values = dict(pairs)
        if values and len(values) == len(pairs):
            for recording in described:
                described[recording] += ((name, values.get(recording, "")),)
    return described
