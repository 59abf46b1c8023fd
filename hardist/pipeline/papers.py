"""The `[paper]` table of a job file: the published figures that stand beside a run's own."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hardist.errors import InputError


class Paper(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    source: str
    """Who published them, on which data, and under which protocol."""
    percent: Mapping[str, Annotated[float, Field(ge=0, le=100)]] = {}
    """By the name of the variant or method."""

    def figures(self, label: str) -> dict[str, float]:
        """Return what an entry gains in metrics.json."""
        published = [figure for name, figure in self.percent.items() if name.casefold() == label.casefold()]
        return {"published": round(published[0] / 100, 8)} if published else {}

    def notes(self, labels: Iterable[str]) -> list[str]:
        """Write a sentence for each figure that belongs to none of a run's entries."""
        known = {label.casefold() for label in labels}
        strays = [name for name in self.percent if name.casefold() not in known]
        return [f"[paper] has a figure for {name!r}, and no method or variant has that name." for name in strays]


def read_paper(table: Any, file: str | None) -> Paper | None:
    if table is None:
        return None
    try:
        return Paper.model_validate({k.lower(): v for k, v in table.items()} if isinstance(table, dict) else table)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{file}: {'.'.join(map(str, ['paper', *problem['loc']]))}: {problem['msg']}. "
            'Under [paper], give a source in quotes, and figures as percent."name of a variant" = 56.1.'
        ) from None
