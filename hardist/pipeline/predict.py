"""`predict`: a row for each new clip."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from hardist.core.clips import Clip
from hardist.core.predictions import Predictions
from hardist.pipeline.apply import apply_model
from hardist.pipeline.session import Session
from hardist.pipeline.tables import ClipColumns, write_job_metrics, write_table
from hardist.results import Table
from hardist.store.models import Model


def predict(session: Session, model: Model, clips: Sequence[Clip]) -> Table:
    layout, counts = PredictionColumns(model.card.classes, clips), Counter[str]()
    answers = apply_model(session, model, clips, counts)
    pieces = (layout.rows([file.clip for file in files], predictions) for files, predictions in answers)
    table = write_table(session, "predictions", layout.names, pieces)
    write_job_metrics(session, "predict", counts, method=model.method.name, calibrated=model.card.calibrated)
    return table


class PredictionColumns:
    """The columns of `predict` for these classes and clips."""

    def __init__(self, classes: Sequence[str], clips: Sequence[Clip]) -> None:
        self._classes, self._clip_columns = len(classes), ClipColumns(clips)
        scores = [f"score:{name}" for name in classes]
        self.names = ["path", "predicted", *scores, "probability", *self._clip_columns.names, "familiar"]

    def rows(self, clips: Sequence[Clip], predictions: Predictions) -> list[list[Any]]:
        rows = []
        for row, (clip, label) in enumerate(zip(clips, predictions.labels, strict=True)):
            scores = predictions.scores[row, : self._classes].tolist()
            probability = float(predictions.probability[row]) if predictions.answered[row] else None
            familiar = None if predictions.familiar is None else bool(predictions.familiar[row])
            rows.append([clip.path, label, *scores, probability, *self._clip_columns.cells(clip), familiar])
        return rows
