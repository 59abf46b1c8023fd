"""predictions.csv of a run or an evaluation: a row for each method, fold and scored clip."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hardist.core.clips import Clip
from hardist.core.predictions import joined
from hardist.evaluation.assessment import Assessment
from hardist.pipeline.session import Session
from hardist.pipeline.tables import ClipColumns, write_table


def write_predictions(
    session: Session, clips: Sequence[Clip], classes: Sequence[str], scored: Mapping[str, tuple[Assessment, np.ndarray]]
) -> None:
    """Write predictions.csv. `scored` has, by label, an assessment and the model's raw (rows, classes) scores."""
    columns = ClipColumns(clips)

    def rows(label: str, assessment: Assessment, scores: np.ndarray) -> Iterator[list[Any]]:
        for row, position in enumerate(assessment.clips.tolist()):
            clip = clips[position]
            fold = assessment.fold_names[assessment.folds[row]]
            answers = "|".join(clip.labels), joined(assessment.truth.classes, assessment.predicted[row])
            yield [label, clip.path, fold, *answers, *columns.cells(clip), *scores[row].tolist()]

    names = ["method", "path", "fold", "label", "predicted", *columns.names, *(f"score:{name}" for name in classes)]
    write_table(session, "predictions", names, (list(rows(label, *entry)) for label, entry in scored.items()))
    session.results.retire_table("segments")
