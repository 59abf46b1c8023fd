"""`evaluate` on clips: a saved model's answers against new labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core.clips import Clip, Dataset
from hardist.core.predictions import BACKGROUND_NAME, Predictions
from hardist.datasets.files import ClipFile, locate
from hardist.evaluation.assessment import Assessment, Truth
from hardist.pipeline.apply import apply_model
from hardist.pipeline.class_match import ClassMatch
from hardist.pipeline.clocks import check_units_agree
from hardist.pipeline.held_out import write_predictions
from hardist.pipeline.outputs import EVALUATED_FOLD, publish_evaluation
from hardist.pipeline.planning import group_related
from hardist.pipeline.provenance import overlap_caveats, unchanged_label_caveats
from hardist.pipeline.session import Session
from hardist.results import RunResult
from hardist.store.models import Model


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
    groups, notes = evaluated_groups(session, dataset, files, model)
    truth = _truth(clips, groups, match, model)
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
    caveats += unchanged_label_caveats(dataset, clips, (predicted == truth.targets).all(axis=1).tolist())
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


def evaluated_groups(
    session: Session, dataset: Dataset, files: Sequence[ClipFile], model: Model
) -> tuple[np.ndarray, list[str]]:
    """Find each clip's group as a run would. Also return notes on what the interval rests on."""
    grouping = group_related(session, replace(dataset, folds=[]), files, model.method.kind)
    notes = ["Every clip is scored, whatever its split or fold."] if dataset.folds else []
    if grouping.inferred:
        notes.append(f"By their names and pictures the clips fall into {grouping.groups.max() + 1:,} related groups.")
    return grouping.groups, notes


def _truth(clips: Sequence[Clip], groups: np.ndarray, match: ClassMatch, model: Model) -> Truth:
    """Give the labels in the model's columns. A clip with none is background, if the model knows that."""
    columns = match.columns
    unlabelled = [len(model.card.classes)] if model.card.background else []
    targets = np.zeros((len(clips), len(match.classes)), bool)
    for row, clip in enumerate(clips):
        targets[row, [columns[label] for label in clip.labels] or unlabelled] = True
    multilabel = model.card.multilabel or bool((targets.sum(axis=1) != 1).any())
    return Truth(match.classes, targets, groups, [clip.name for clip in clips], multilabel)
