"""What the verbs return. Each prints as text, and displays as a table in a notebook."""

import csv
import io
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import chain
from typing import IO, Any

from hardist.errors import RESUME, InputError
from hardist.io.storage import public

_SHOWN_ROWS = 60


@dataclass(frozen=True, repr=False)
class Table:
    """Rows under named columns. Iterating gives a dict for each row, so `pandas.DataFrame(table)` works."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    failures: Sequence[tuple[str, str]] = ()
    """(path, reason) for each input that has no row because it could not be read."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return dict(zip(self.columns, self.rows[operator.index(row)], strict=True))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def to_csv(self) -> str:
        return csv_text(self.columns, self.rows)

    def write_csv(self, file: IO[bytes]) -> None:
        """Write the table as UTF-8, a few rows at a time."""
        for rows in chain([[self.columns]], (self.rows[at : at + 1024] for at in range(0, len(self), 1024))):
            file.write(_csv_lines(rows).encode(errors="surrogateescape"))

    def __repr__(self) -> str:
        cells = self._shown()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), *self._left_out()])

    def _repr_html_(self) -> str:
        head, *body = self._shown()
        lines = ["".join(f"<th>{escape(cell)}</th>" for cell in head)]
        lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in body]
        left_out = "".join(f"<p>{escape(line)}</p>" for line in self._left_out())
        return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + f"</table>{left_out}"

    def _left_out(self) -> list[str]:
        return [f"Unreadable: {path}: {reason}" for path, reason in self.failures[:_SHOWN_ROWS]]

    def _shown(self) -> list[list[str]]:
        rows = [self.columns, *self.rows[:_SHOWN_ROWS]]
        if len(self) > _SHOWN_ROWS:
            rows.append([f"... {len(self) - _SHOWN_ROWS} more", *[""] * (len(self.columns) - 1)])
        return [list(map(_shown_cell, row)) for row in rows]


def _shown_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value)


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return _csv_lines(chain([columns], rows))


def _csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    """Format a cell. Text that a spreadsheet would run as a formula gets the apostrophe that makes it text."""
    if isinstance(value, float):
        return f"{value:.8g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-]?\d*\.?\d+", value):
        return f"'{value}"
    return value


@dataclass(frozen=True)
class Page:
    """A page that needs no other file. A notebook displays it."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:720px;border:0"></iframe>'


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TimelinesResult(Table):
    """A table with a study's answer beside it. That of `segment` has a row for each segment."""

    summary: Table
    """The rows of summary.csv: the totals of each recording and action."""
    comparison: Table | None
    """The rows of comparison.csv, if conditions were compared."""
    page: Page
    """The totals and the comparison, explained and drawn."""
    findings: Sequence[str]
    """The sentences with which the page opens."""
    out: str | None

    @property
    def report(self) -> str | None:
        return self.out and f"{self.out}/report.html"

    def __fspath__(self) -> str:
        """Return the folder, so that a result can be given to `totals` as DATA."""
        if self.out is None:
            raise InputError("This result has no folder to stand for. Call segment with out.")
        return self.out


class TotalsResult(TimelinesResult):
    """What `totals` returns. Its own rows are those of its `summary`, and it is shown as its findings."""

    def __repr__(self) -> str:
        return public("\n".join([*self.findings, f"Report: {self.report}"]))

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


class _Summary:
    """A result that is shown as sentences and tables."""

    def summary(self) -> Sequence[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(f"\n{p!r}\n" if isinstance(p, Table) else public(p) for p in self.summary()).strip("\n")

    def _repr_html_(self) -> str:
        return "".join(
            p._repr_html_() if isinstance(p, Table) else f"<p>{escape(public(p))}</p>" for p in self.summary()
        )


def shown(measure: str, value: float | None) -> str:
    """Word a figure: shares in percent, and times, rates and kappa as they are."""
    if value is None:
        return "n/a"
    if measure == "false_alarms_per_hour":
        return f"{value:.1f}"
    if measure == "kappa":
        return f"{value:.2f}"
    return f"{value:.2f} s" if measure.endswith("seconds") else f"{100 * value:.1f}%"


def round_findings(metrics: Mapping[str, Any]) -> list[str]:
    """Give a run's sentences on whether its model beats the earlier one, and whether more labels would help."""
    return [metrics[name]["finding"] for name in ("against_earlier", "learning_curve") if name in metrics]


def _counts(clips: dict[str, int], out: str) -> str:
    text = f"{clips['total']} clips: {clips['extracted']} extracted, {clips['reused']} reused"
    return text + (f", {clips['failed']} left out (see {out}/failures.csv)." if clips["failed"] else ".")


@dataclass(frozen=True, repr=False)
class RunResult(_Summary):
    out: str
    metrics: dict[str, Any]
    """The content of metrics.json."""

    @property
    def score(self) -> float:
        """The best method's headline figure, from 0 to 1."""
        return float(self.metrics["methods"][self.metrics["best"]]["score"])

    @property
    def report(self) -> str:
        return f"{self.out}/report.html"

    def __fspath__(self) -> str:
        """Return the folder, so that a result can be given wherever a MODEL or an OUT is wanted."""
        return self.out

    def summary(self) -> Sequence[str | Table]:
        metrics = self.metrics
        (headline, title), *others = metrics["measures"].items()
        if any("published" in entry for entry in metrics["methods"].values()):
            others.insert(0, ("published", "In the paper"))
        rows = [
            [
                label,
                shown(headline, entry["score"]),
                " to ".join(shown(headline, bound) for bound in entry["interval"] or ()) or "none",
                *(shown(name, entry.get(name)) for name, _ in others),
            ]
            for label, entry in metrics["methods"].items()
        ]
        protocol = f"Protocol: {metrics['protocol']}."
        return [
            protocol if metrics.get("raters") else f"{_counts(metrics['clips'], self.out)} {protocol}",
            Table(["Method", title, "95% interval", *(title for _, title in others)], rows),
            *metrics.get("caveats", []),
            *round_findings(metrics),
            *([f"In the paper: {metrics['paper']}"] if "paper" in metrics else []),
            *(f"Note: {note}" for note in metrics["notes"][:5]),
            f"Report: {self.report}",
            *([metrics["advice"]] if "advice" in metrics else []),
        ]


@dataclass(frozen=True, repr=False)
class ExtractResult(_Summary):
    out: str
    clips: dict[str, int]
    """How many there are in `total`, and how many were `extracted`, `reused` and `failed`."""

    def __fspath__(self) -> str:
        return self.out

    def summary(self) -> Sequence[str | Table]:
        return [_counts(self.clips, self.out)]


@dataclass(frozen=True, repr=False)
class CheckResult(_Summary):
    found: str
    classes: Table
    protocol: str = ""
    folds: Table = Table(["Fold", "Train", "Test"], [])
    notes: Sequence[str] = ()
    failures: Sequence[tuple[str, str]] = ()
    """(path, reason) for each clip that a run would leave out."""
    errors: Sequence[str] = ()
    """What would stop a run."""
    reading: Sequence[str] = ()
    """What the files were taken to be."""

    @property
    def ok(self) -> bool:
        return not self.errors

    def summary(self) -> Sequence[str | Table]:
        folds: list[str | Table] = [f"Protocol: {self.protocol}.", self.folds] if self.protocol else []
        return [
            self.found,
            *self.reading,
            self.classes,
            *folds,
            *(f"Note: {note}" for note in self.notes),
            *(f"Unreadable: {path}: {reason}" for path, reason in self.failures),
            *(f"Error: {error}" for error in self.errors),
            "Ready to run." if self.ok else "A run would stop.",
        ]


@dataclass(frozen=True, repr=False)
class StatusResult(_Summary):
    state: str
    """One of "running", "done", "failed", "interrupted" or "killed"."""
    message: str = ""
    stages: Sequence[dict[str, Any]] = ()
    failed: int = 0
    failures: Sequence[Sequence[str]] = ()
    """(path, reason) for the first clips that were left out."""

    def summary(self) -> Sequence[str | Table]:
        rows = [
            [
                s["name"],
                f"{s['done']} of {s['total']}",
                f"{s['seconds']:.0f} s",
                f"{s['rate']:.2f} {s['unit']}/s" if s["rate"] else "",
            ]
            for s in self.stages
        ]
        # The message of a job that failed says itself whether running it again would help.
        resumable = self.state in ("interrupted", "killed") and RESUME not in self.message
        return [
            f"State: {self.state}. {self.message}".strip(),
            Table(["Stage", "Done", "Time", "Rate"], rows),
            f"Failed clips: {self.failed}",
            *(f"  {path}: {reason}" for path, reason in self.failures),
            *([RESUME] if resumable else []),
        ]
