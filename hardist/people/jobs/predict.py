"""`predict --each-person`: a row for each track."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from hardist.core.clips import Clip, Stretch
from hardist.people.jobs.each import People, people_in
from hardist.pipeline.apply import apply_model
from hardist.pipeline.predict import NO_JOINTS, NOBODY, PredictionColumns, predict_page
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_job_metrics, write_table
from hardist.results import Table
from hardist.store.models import Model

_ROWS_AT_ONCE = 1024


def predict_each_person(session: Session, model: Model, clips: Sequence[Clip], *, video: bool) -> Table:
    """Judge each person on the frames in which they are there. A clip with nobody keeps a row, with no answer."""
    people = people_in(session, model.method, clips)
    scored = {people.while_present(clip): clip for clip in people.clips}
    empty = [replace(clip, person=None) for clip in people.nobody]
    # The person and their frames have columns even if nobody is found.
    layout = PredictionColumns(model.card.classes, [Clip("", "", stretch=Stretch(0, 1), person="0"), *empty])
    order = {url: position for position, url in enumerate(dict.fromkeys(clip.url for clip in clips))}
    counts, labels = Counter[str](), defaultdict[str, dict[str, str]](dict)
    page = predict_page(session)

    def answered() -> Iterator[tuple[int, list[Any]]]:
        for files, predictions, _ in apply_model(people.session, model, list(scored), counts):
            if page:
                page.add(files, predictions)
            batch = [file.clip for file in files]
            for position, (clip, row) in enumerate(zip(batch, layout.rows(batch, predictions), strict=True)):
                labels[clip.url][str(clip.person)] = predictions.labels[position]
                remark = "" if predictions.answered[position] else NO_JOINTS
                yield order[clip.url], [*row, *people.cells(scored[clip]), remark]
        session.record_failures([*people.failures, *session.progress.failures])

    unanswered = [
        (order[clip.url], [*layout.unanswered(clip), *[None] * len(People.columns), NOBODY]) for clip in empty
    ]
    rows = (row for _, row in heapq.merge(answered(), unanswered, key=lambda placed: placed[0]))
    pieces = iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])
    table = write_table(session, "predictions", [*layout.names, *People.columns, "remark"], pieces)
    if video:
        from hardist.people.jobs.drawing import write_people_videos

        write_people_videos(session, people.reader, people.files.values(), labels=labels)
    counts.update(total=len(people.failures) + len(empty), failed=len(people.failures), nobody=len(empty))
    write_job_metrics(session, "predict", counts, method=model.method.name, calibrated=model.card.calibrated)
    if page:
        page.write(session, model, people.reader)
    return table
