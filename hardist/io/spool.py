"""Rows that wait on disk, so that a table of any length takes the memory of one piece."""

import pickle
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

Row = Sequence[Any]


class SpooledRows(Sequence[Row]):
    """The rows of all the pieces, in order. The file has no name, so nothing else can have written what is read."""

    def __init__(self, pieces: Iterable[Sequence[Row]]) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20, prefix="hardist-")  # noqa: SIM115
        self._offsets: list[int] = []
        self._first_rows = [0]
        self._last_read: tuple[int, Sequence[Row]] = -1, ()
        for piece in pieces:
            self._offsets.append(self._file.tell())
            self._first_rows.append(self._first_rows[-1] + len(piece))
            pickle.dump(piece, self._file)

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __getitem__(self, index: Any) -> Any:
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[position] for position in row]
        number = bisect_right(self._first_rows, row) - 1
        return self._piece(number)[row - self._first_rows[number]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return SpooledRows, (list(self.pieces()),)

    def __del__(self) -> None:
        self._file.close()

    def pieces(self) -> Iterator[Sequence[Row]]:
        return map(self._piece, range(len(self._offsets)))

    def _piece(self, number: int) -> Sequence[Row]:
        if self._last_read[0] != number:
            self._file.seek(self._offsets[number])
            self._last_read = number, pickle.load(self._file)
        return self._last_read[1]


def write_parquet(file: IO[bytes], columns: Sequence[str], rows: SpooledRows) -> None:
    """Write rows as Parquet, with a row group for each piece."""
    import pyarrow
    import pyarrow.parquet

    def tables() -> Iterator[Any]:
        for piece in filter(None, rows.pieces()):
            yield pyarrow.table(list(zip(*piece, strict=True)), names=list(columns))

    untyped = pyarrow.schema([(name, pyarrow.null()) for name in columns])
    schema = pyarrow.unify_schemas([untyped, *(table.schema for table in tables())], promote_options="permissive")
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for table in tables():
            writer.write_table(table.cast(schema))
