"""A data set made ready to score: its files found, its classes numbered, its folds drawn and checked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from hardist.core.clips import Clip, Dataset, Fold
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.grouping import Grouping
from hardist.datasets.names import natural, some
from hardist.errors import InputError
from hardist.learning.splits import assign_folds

MOST_CLASSES = 2000
_FOLDS = 5
_MOST_GROUPS_LEFT_OUT = 10


@dataclass(frozen=True)
class Plan:
    files: list[ClipFile]
    groups: np.ndarray
    """(clips,) int. Clips with one number are never parted by a fold that hardist draws."""
    folds: list[Fold]
    protocol: str
    multilabel: bool
    notes: list[str]
    failures: list[Failure]
    caveats: list[str] = field(default_factory=list)
    """Sentences that belong beside the headline score."""
    least_classes: int = 2
    """One will do for a timeline, which has background beside it."""

    @property
    def clips(self) -> list[Clip]:
        return [file.clip for file in self.files]

    @cached_property
    def classes(self) -> list[str]:
        return sorted({label for file in self.files for label in file.clip.labels}, key=natural)

    @cached_property
    def targets(self) -> np.ndarray:
        """(clips, classes) bool"""
        columns = {name: column for column, name in enumerate(self.classes)}
        targets = np.zeros((len(self.files), len(columns)), bool)
        for row, file in enumerate(self.files):
            targets[row, [columns[label] for label in file.clip.labels]] = True
        return targets

    def without(self, failures: Sequence[Failure]) -> Self:
        """Give the same folds less the clips that could not be read."""
        failed = {failure.clip for failure in failures}
        kept = [row for row, file in enumerate(self.files) if file.clip not in failed]
        return replace(
            self,
            files=[self.files[row] for row in kept],
            groups=self.groups[kept],
            folds=_renumbered(self.folds, kept),
            failures=[*self.failures, *failures],
        )

    def check_classes(self) -> None:
        """Refuse too few classes, too many, and the loss of one. A score without it would look whole."""
        classes = self.classes
        lost = {label: failure for failure in self.failures[::-1] for label in failure.clip.labels}
        if names := sorted(lost.keys() - set(classes), key=natural):
            clip, reason = lost[names[0]]
            raise InputError(
                f"No clip of the class {some(map(repr, names))} can be read, so the score and the model would lack it. "
                f"Mend those clips, or take the class out of the data. {clip.name}: {reason}."
            )
        if len(classes) < self.least_classes:
            found = f"only the class {classes[0]!r}" if classes else "no labelled clip"
            raise InputError(f"The data has {found}. Add another class, if only one of clips that show something else.")
        if len(classes) > MOST_CLASSES:
            raise InputError(f"The data has {len(classes):,} classes; the limit is {MOST_CLASSES:,}. Check the labels.")

    def check(self) -> list[str]:
        """Refuse what cannot be scored. Returns what can, but will not do well for want of training clips."""
        classes, targets = self.classes, self.targets
        self.check_classes()
        if not self.folds:
            raise InputError(f"The protocol ({self.protocol}) holds out no clip that can be read. Add test clips.")
        unseen: dict[str, list[str]] = {}
        for fold in self.folds:
            trained, tested = (targets[list(rows)].any(axis=0) for rows in (fold.train, fold.test))
            if trained.sum() < self.least_classes:
                names = some(repr(classes[column]) for column in np.flatnonzero(trained))
                learnt = f"{names} alone" if names else "no labelled clip"
                raise InputError(
                    f"Fold {fold.name!r} would train on {learnt}. Each fold needs "
                    f"{'two classes' if self.least_classes > 1 else 'an action'} to train on: "
                    "add clips, or spread each class over several groups or folds."
                )
            for column in np.flatnonzero(tested & ~trained):
                unseen.setdefault(classes[column], []).append(fold.name)
        return [
            f"The class {name!r} has no training clip in fold {some(folds)}, so its clips there count as mistakes."
            for name, folds in unseen.items()
        ]


def make_plan(
    dataset: Dataset, found: dict[int, ClipFile], failures: list[Failure], group: Callable[[], Grouping], seed: int
) -> Plan:
    """Draw or check the folds for what `locate` found. `group` reads files, so it is called only if the classes do."""
    files, notes = list(found.values()), list(dataset.notes)
    plan = Plan(files, np.arange(len(files)), [], dataset.protocol, dataset.multilabel, notes, failures)
    plan = replace(plan, least_classes=1 if dataset.task == "segment" else 2)
    plan.check_classes()
    grouping = group()
    plan = replace(plan, groups=grouping.groups, notes=notes + grouping.notes, caveats=grouping.caveats)
    twins = grouping.twins
    if dataset.folds:
        folds = _renumbered(dataset.folds, list(found))
        return replace(plan, folds=folds, caveats=plan.caveats + _check_given_folds(plan, folds, twins))
    folds, protocol = _draw(plan, grouping.inferred, seed)
    if twins:
        pairs = _pairs(plan.clips, twins)
        plan.notes.append(f"{len(twins)} clips repeat others, and are kept in the same fold: {pairs}.")
    return replace(plan, folds=folds, protocol=protocol)


def _draw(plan: Plan, inferred: bool, seed: int) -> tuple[list[Fold], str]:
    clips = plan.clips
    groups = plan.groups
    count = plan.groups.max() + 1
    grouped = any(clip.group is not None for clip in clips)
    if count < 2:
        what = "belong to one group, or to groups that were filmed together" if grouped else "are of one recording"
        raise InputError(f"All clips {what}, so nothing can be held out. Add other clips.")
    if grouped and count <= _MOST_GROUPS_LEFT_OUT:
        names = [
            "+".join(sorted({clips[r].group or clips[r].path for r in np.flatnonzero(groups == g)}))
            for g in range(count)
        ]
        sides = [names[group] for group in groups]
        protocol = f"leave one group out, over {count} groups"
    else:
        sides = [str(fold + 1) for fold in assign_folds(plan.targets, groups, _FOLDS, seed)]
        protocol = f"{len(set(sides))} {'grouped, ' * grouped}stratified folds"
        protocol += f", over {count:,} inferred groups" if inferred else ""
    return [Fold.holding_out(name, sides) for name in sorted(set(sides), key=natural)], protocol


def _check_given_folds(plan: Plan, folds: Iterable[Fold], twins: list[tuple[int, int]]) -> list[str]:
    """Refuse the user's folds if they part a group or people filmed together. Gives caveats for what else they part."""
    clips = plan.clips
    parted = set[tuple[int, int]]()
    shared = set[int]()
    for fold in folds:
        trained, tested = ({clips[row].group for row in rows} for rows in (fold.train, fold.test))
        if both := sorted(group for group in trained & tested if group is not None):
            raise InputError(
                f"Fold {fold.name!r} both trains and tests on the group {some(map(repr, both))}, which would flatter "
                "the score. Put each group on one side, or remove the split or fold column."
            )
        people = {clips[row].url: clips[row].person for row in fold.train}
        for clip in (clips[row] for row in fold.test):
            if people.get(clip.url, clip.person) != clip.person:
                raise InputError(
                    f"Fold {fold.name!r} trains on one person of {clip.path} and tests on another, which would flatter "
                    "the score. Put those who were filmed together on one side, or remove the split or fold column."
                )
        test = set(fold.test)
        parted.update(pair for pair in twins if (pair[0] in test) != (pair[1] in test))
        test_groups = plan.groups[list(fold.test)]
        shared.update(np.array(fold.test)[np.isin(test_groups, plan.groups[list(fold.train)])].tolist())
    if parted:
        return [f"The given folds part clips with the same frames, which flatters the score: {_pairs(clips, parted)}."]
    if shared:
        paths = some(dict.fromkeys(clips[row].path for row in sorted(shared)), 3)
        return [f"The given folds part what was filmed together, which flatters the score: {paths}."]
    return []


def _pairs(clips: Sequence[Clip], pairs: Iterable[tuple[int, int]]) -> str:
    return some((f"{clips[a].name} = {clips[b].name}" for a, b in sorted(pairs)), most=5)


def _renumbered(folds: Iterable[Fold], kept: Sequence[int]) -> list[Fold]:
    """Renumber the folds over the `kept` clips alone. One that is left with nothing to test is dropped."""
    new = {old: position for position, old in enumerate(kept)}
    folds = (
        Fold(f.name, *(tuple(new[row] for row in rows if row in new) for rows in (f.train, f.test))) for f in folds
    )
    return [fold for fold in folds if fold.test]
