"""`ClassMatch`: the labels of new data, matched by name to the classes of a saved model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hardist.core.clips import Clip
from hardist.datasets.names import natural, some
from hardist.errors import InputError
from hardist.io.tables import tidy


@dataclass(frozen=True)
class ClassMatch:
    """The labels of a data set, matched to the classes that a model knows."""

    known: Sequence[str]
    unknown: Sequence[str]
    """The labels that the model lacks."""
    spelling: dict[str, str]
    """For each label in the data, the model's class that differs from it at most in case, or else the label itself."""

    @classmethod
    def of(cls, clips: Sequence[Clip], known: Sequence[str], *, may_be_idle: bool = False) -> Self:
        """Match the clips' labels. Unless the data `may_be_idle` and has none, some must be classes of the model."""
        labels = {label for clip in clips for label in clip.labels}
        alike: dict[str, list[str]] = {}
        for name in known:
            alike.setdefault(tidy(name).casefold(), []).append(name)
        matches = {label: alike.get(tidy(label).casefold(), []) for label in labels}
        spelling = {label: names[0] if len(names) == 1 else label for label, names in matches.items()}
        if not set(spelling.values()) & set(known) and (labels or not may_be_idle):
            found = f"the labels {some(map(repr, sorted(labels)))}" if labels else "no labels"
            raise InputError(
                f"The data has {found}, and the model's classes are {some(map(repr, known))}. "
                "Label the clips with those names."
            )
        return cls(known, sorted(set(spelling.values()) - set(known), key=natural), spelling)

    @property
    def classes(self) -> list[str]:
        return [*self.known, *self.unknown]

    @property
    def columns(self) -> dict[str, int]:
        """Each label's position among the `classes`."""
        positions = {name: position for position, name in enumerate(self.classes)}
        return {label: positions[name] for label, name in self.spelling.items()}

    def check_none_lost(self, read: Iterable[Clip]) -> None:
        """Stop if a class is not among the clips that were `read`. A score without it would look whole."""
        lost = set(self.spelling.values()) - {self.spelling[label] for clip in read for label in clip.labels}
        if lost:
            raise InputError(
                f"No clip of the class {some(map(repr, sorted(lost)))} can be read, so the score would leave it out. "
                "Mend its files, or remove them from the data."
            )

    def caveats(self, consequence: str) -> list[str]:
        """Say which classes the model lacks, if any, and what follows."""
        return [f"The model has no class {some(map(repr, self.unknown))}, so {consequence}."] if self.unknown else []
