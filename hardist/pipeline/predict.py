"""`predict`: a row for each new clip."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from hardist.core.clips import Clip
from hardist.core.predictions import Predictions
from hardist.pipeline.apply import apply_model
from hardist.pipeline.session import Session
from hardist.pipeline.tables import ClipColumns, write_job_metrics, write_table
from hardist.readers.poses.settings import SkeletonSettings
from hardist.results import Table
from hardist.store.models import Model

if TYPE_CHECKING:
    from hardist.report.pages.clips import PredictPage

NOBODY = "nobody was found"
NO_JOINTS = "someone is seen, but no joints were found"


def predict(session: Session, model: Model, clips: Sequence[Clip]) -> Table:
    """Label the clips and, if the job has an OUT, write the table and its page there."""
    layout = PredictionColumns(model.card.classes, clips, people_used(model))
    counts = Counter[str]()
    page = predict_page(session)

    def pieces() -> Iterator[list[list[Any]]]:
        for files, predictions, people in apply_model(session, model, clips, counts):
            if page:
                page.add(files, predictions)
            yield layout.rows([file.clip for file in files], predictions, people)

    table = write_table(session, "predictions", layout.names, pieces())
    write_job_metrics(session, "predict", counts, method=model.method.name, calibrated=model.card.calibrated)
    if page:
        page.write(session, model)
    return table


def predict_page(session: Session) -> "PredictPage | None":
    """Start the page of a job that has an OUT. Other jobs need not import all that it takes."""
    if not session.keeps:
        return None
    from hardist.report.pages.clips import PredictPage

    return PredictPage()


def people_used(model: Model) -> int | None:
    """Return how many people of a clip the model takes, or None if it takes no poses."""
    return (model.method.settings[SkeletonSettings].people or 1) if SkeletonSettings in model.method.sections else None


class PredictionColumns:
    """The columns of `predict` for these classes and clips. A model that takes a number of `people` adds a remark."""

    def __init__(self, classes: Sequence[str], clips: Sequence[Clip], people: int | None = None) -> None:
        self._people = people
        self._classes = len(classes)
        self._clip_columns = ClipColumns(clips)
        scores = [f"score:{name}" for name in classes]
        self.names = ["path", "predicted", *scores, "probability", *self._clip_columns.names, "familiar"]
        if people:
            self.names.append("remark")

    def rows(
        self, clips: Sequence[Clip], predictions: Predictions, people: Sequence[int | None] = ()
    ) -> list[list[Any]]:
        rows = []
        for row, (clip, label) in enumerate(zip(clips, predictions.labels, strict=True)):
            scores = predictions.scores[row, : self._classes].tolist()
            probability = float(predictions.probability[row]) if predictions.answered[row] else None
            familiar = None if predictions.familiar is None else bool(predictions.familiar[row])
            rows.append([clip.path, label, *scores, probability, *self._clip_columns.cells(clip), familiar])
            if self._people:
                rows[-1].append(self._remark(people[row], bool(predictions.answered[row])))
        return rows

    def unanswered(self, clip: Clip) -> list[Any]:
        """Make the row of a clip that the model was not shown, without the remark."""
        return [clip.path, "", *[None] * self._classes, None, *self._clip_columns.cells(clip), None]

    def _remark(self, shown: int | None, answered: bool) -> str:
        if shown == 0:
            return NOBODY
        if shown and not answered:
            return NO_JOINTS
        if shown and self._people and shown > self._people:
            return f"{shown} people are in it, and the model uses {self._people}: see --each-person"
        return ""
