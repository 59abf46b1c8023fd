"""The `Scorer` of clips. An answer is a clip's score for each class, all NaN if it gave the model nothing to go on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip
from hardist.datasets.files import ClipFile
from hardist.evaluation.assessment import Assessment, Truth
from hardist.evaluation.calibration import decide
from hardist.evaluation.intervals import Estimate
from hardist.pipeline.apply import apply_model
from hardist.pipeline.fitting import Examples, Fit
from hardist.pipeline.learning_curve import stratified_share
from hardist.pipeline.scorer import MISSING, Scorer, Subset
from hardist.pipeline.session import Session
from hardist.store.models import Model


@dataclass(frozen=True)
class ClipScorer(Scorer[np.ndarray]):
    examples: Examples

    noun, unit = "clip", "clips"

    @cached_property
    def truth(self) -> Truth:
        plan = self.plan
        return Truth(plan.classes, plan.targets, plan.groups, [clip.name for clip in plan.clips], plan.multilabel)

    def read(self, fit: Fit, outcome: Arrays) -> list[np.ndarray]:
        return _answers(outcome["scores"], outcome["answered"])

    def apply(self, session: Session, model: Model, files: Sequence[ClipFile]) -> dict[Clip, np.ndarray]:
        answers: dict[Clip, np.ndarray] = {}
        for said in apply_model(session, model, [file.clip for file in files], Counter()):
            rows = _answers(said.predictions.scores, said.predictions.answered)
            answers.update(zip((file.clip for file in said.files), rows, strict=True))
        return answers

    def pack(self, answers: Sequence[np.ndarray]) -> Arrays:
        return {"scores": np.array(answers)}

    def unpack(self, arrays: Arrays) -> list[np.ndarray]:
        return list(arrays["scores"])

    def estimate(
        self, answers: Sequence[np.ndarray], examples: np.ndarray, folds: np.ndarray, columns: np.ndarray | None = None
    ) -> Estimate:
        scores = np.array(answers)
        answered, chosen = ~np.isnan(scores).all(axis=1), decide(scores, self.plan.multilabel)
        if columns is not None:
            is_known = columns != MISSING
            scores, chosen = np.where(is_known, scores[:, columns], -np.inf), chosen[:, columns] & is_known
        return Assessment(self.truth, scores, clips=examples, folds=folds, answered=answered, predicted=chosen).estimate

    def subset(self, train: Sequence[int], share: float, seed: int) -> Subset:
        rows = np.array(train)[stratified_share(self.plan.targets[list(train)], share, seed)].tolist()
        return Subset(self.examples, rows, len(rows))


def _answers(scores: np.ndarray, answered: np.ndarray) -> list[np.ndarray]:
    return list(np.where(answered[:, None], scores, np.nan))
