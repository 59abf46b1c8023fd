"""`evaluate LABELS DATA` for clips: how far one rater's labels agree with another's."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from hardist.core.clips import Clip, Dataset
from hardist.core.predictions import joined
from hardist.datasets.names import natural, unify
from hardist.errors import InputError
from hardist.evaluation.agreement import cohens_kappa
from hardist.evaluation.intervals import Estimate
from hardist.io import storage
from hardist.pipeline.outputs import publish_agreement
from hardist.pipeline.provenance import unchanged_label_caveats
from hardist.pipeline.session import Session
from hardist.pipeline.tables import ClipColumns, write_table
from hardist.results import RunResult

_MOST_LISTED = 200


def evaluate_clip_labels(session: Session, scored: Dataset, truth: Dataset, names: tuple[str, str]) -> RunResult:
    """Score the labels of the clips that both data sets have. `names` are LABELS and DATA as the user gave them."""
    spelling = unify((label for clip in (*truth.clips, *scored.clips) for label in clip.labels), "label", notes=[])
    classes = sorted(set(spelling.values()), key=natural)
    others = {_key(clip): clip for clip in scored.clips}
    clips = [clip for clip in truth.clips if _key(clip) in others]
    caveats = unshared_caveats(len(clips), len(scored.clips), len(truth.clips), "clips", names)

    def targets(clip: Clip) -> np.ndarray:
        return np.isin(classes, [spelling[label] for label in clip.labels])

    true, said = np.array([targets(clip) for clip in clips]), np.array([targets(others[_key(clip)]) for clip in clips])
    if scored.model_labelled:
        caveats += unchanged_label_caveats(truth, clips, (true == said).all(axis=1).tolist())
    answers = [(joined(classes, first), joined(classes, second)) for first, second in zip(true, said, strict=True)]
    groups = np.unique([clip.group or clip.url for clip in clips], return_inverse=True)[1]
    accuracy = Estimate.of_ratio((true == said).all(axis=1), np.ones(len(clips)), groups, trials=len(clips))
    differing = [[clip.name, *answer] for clip, answer in zip(clips, answers, strict=True) if answer[0] != answer[1]]
    figures = accuracy.figures() | {
        "accuracy": accuracy.score,
        "kappa": cohens_kappa(Counter[tuple[Hashable, Hashable]](answers)),
        "confusion": (true.T.astype(int) @ said).tolist(),
        "disagreements": {"count": len(differing), "first": differing[:_MOST_LISTED]},
    }

    columns = ClipColumns(clips)
    rows = [[clip.path, *columns.cells(clip), *answer] for clip, answer in zip(clips, answers, strict=True)]
    write_table(session, "predictions", ["path", *columns.names, "label", "predicted"], [rows])
    session.results.retire_table("segments")
    return publish_agreement(
        session,
        names,
        task="classify",
        measures={"accuracy": "Accuracy", "kappa": "Cohen's kappa"},
        figures=figures,
        scored=len(clips),
        classes=dict(zip(classes, true.sum(axis=0).tolist(), strict=True)),
        pictures=dict,
        caveats=caveats,
    )


def unshared_caveats(shared: int, scored: int, truth: int, noun: str, names: tuple[str, str]) -> list[str]:
    """Say what only one of two raters has labelled. Raise if they have nothing in common."""
    if not shared:
        raise InputError(f"{names[0]} and {names[1]} label none of the same {noun}. Check the paths in both.")
    return [
        f"Left out, since only {name} labels them: {count - shared} of its {count} {noun}."
        for name, count in zip(names, (scored, truth), strict=True)
        if count > shared
    ]


def _key(clip: Clip) -> Hashable:
    return storage.public(clip.url), clip.person, clip.stretch
