"""`evaluate`: matching new labels to a saved model's classes, and scoring its answers for clips."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hardist.core.clips import Clip, Dataset
from hardist.core.predictions import BACKGROUND_NAME, Predictions
from hardist.datasets.files import ClipFile, locate
from hardist.datasets.names import natural, some
from hardist.errors import InputError
from hardist.evaluation.assessment import Assessment, Truth
from hardist.io.tables import tidy
from hardist.pipeline.apply import apply_model
from hardist.pipeline.clocks import check_units_agree
from hardist.pipeline.held_out import write_predictions
from hardist.pipeline.outputs import EVALUATED_FOLD, publish_evaluation
from hardist.pipeline.planning import group_related
from hardist.pipeline.provenance import overlap_caveats, unchanged_label_caveats
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.results import RunResult
from hardist.store.models import Model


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


def evaluate(session: Session, model: Model, dataset: Dataset, data: str) -> RunResult:
    """Score a model on every clip of a data set, whatever its split, and write what a run writes but for models."""
    known = [*model.card.classes, BACKGROUND_NAME] if model.card.background else list(model.card.classes)
    match = ClassMatch.of(dataset.clips, known)
    in_both_units, _ = locate([clip for clip in dataset.clips if clip.stretch.seconds])
    check_units_agree(session, list(in_both_units.values()), model.method.settings)
    counts = Counter[str]()
    answers = list(apply_model(session, model, dataset.clips, counts))
    session.leave_out(session.progress.failures, len(dataset.clips))
    files = [file for some_answers in answers for file in some_answers.files]
    clips = [file.clip for file in files]
    match.check_none_lost(clips)
    predictions = Predictions.concatenated([some_answers.predictions for some_answers in answers])

    # A class that the model lacks has a column of its own, which is never chosen.
    scores = predictions.scores
    padding = [(0, 0), (0, len(match.unknown))]
    groups, notes = _groups(session, dataset, files, model)
    truth = _truth(files, groups, match.classes, match.spelling, model)
    predicted = np.pad(predictions.chosen, padding)
    assessment = Assessment(
        truth,
        np.pad(scores, padding, constant_values=-np.inf),
        fold_names=[EVALUATED_FOLD],
        answered=predictions.answered,
        predicted=predicted,
        probabilities=np.pad(predictions.probabilities, padding),
    )
    label = model.method.name
    figures = assessment.figures()
    write_predictions(session, clips, known, {label: (assessment, scores)})
    caveats = overlap_caveats(session, model.provenance, files)
    caveats += unchanged_label_caveats(dataset, files, (predicted == truth.targets).all(axis=1).tolist())
    affected = truth.targets[:, len(known) :].any(axis=1).sum()
    caveats += match.caveats(f"{affected} of the {len(files)} clips count as wrong")

    def pictures() -> dict[str, object]:
        from hardist.report.pages.clips import mistake_loops

        return {f"entry:{label}": mistake_loops(session, figures, files, model.method.settings)}

    return publish_evaluation(
        session,
        data,
        model,
        measures=assessment.measures,
        figures=figures,
        clips=counts,
        classes={name: class_figures["clips"] for name, class_figures in figures["classes"].items()},
        pictures=pictures,
        notes=[*dataset.notes, *notes],
        caveats=caveats,
    )


def _groups(
    session: Session, dataset: Dataset, files: Sequence[ClipFile], model: Model
) -> tuple[np.ndarray, list[str]]:
    """Find each clip's group as a run would. Also return notes on what the interval rests on."""
    found = Survey(replace(dataset, folds=[]), dict(enumerate(files)), [], model.method.kind, [])
    grouping = group_related(found, session.pool, session.checkpoints(), session.timeout)
    notes = ["Every clip is scored, whatever its split or fold."] if dataset.folds else []
    if grouping.inferred:
        notes.append(f"By their names and pictures the clips fall into {grouping.groups.max() + 1:,} related groups.")
    return grouping.groups, notes


def _truth(
    files: Sequence[ClipFile], groups: np.ndarray, classes: Sequence[str], spelling: dict[str, str], model: Model
) -> Truth:
    columns = {name: column for column, name in enumerate(classes)}
    unlabelled = [BACKGROUND_NAME] if model.card.background else []
    targets = np.zeros((len(files), len(classes)), bool)
    for row, file in enumerate(files):
        targets[row, [columns[name] for name in [spelling[label] for label in file.clip.labels] or unlabelled]] = True
    multilabel = model.card.multilabel or bool((targets.sum(axis=1) != 1).any())
    return Truth(classes, targets, groups, [file.clip.name for file in files], multilabel)
