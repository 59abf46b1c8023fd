"""Label noise: confident disagreements with a label that the model's own weaknesses do not explain."""

import numpy as np

_SURE = 0.8
"""The probability that another answer needs."""
_UNLIKELY = 0.02
"""The most that may be left for the label."""
_TYPICAL = 0.25
"""The share of a class's own clips that must look less like it than this clip does."""
_OFTEN = 0.1
"""Two classes are confused if a larger share of one's clips is taken for the other."""


def doubtful_labels(
    scores: np.ndarray, probabilities: np.ndarray, targets: np.ndarray, groups: np.ndarray, *, multilabel: bool = False
) -> np.ndarray:
    """Find the held-out rows that are more likely mislabelled than misclassified.

    A model is often confident and wrong, but then seldom about one clip alone: it fails on a person's way of doing
    something, or on two classes that are alike. A labelling error stands alone, and looks like any clip of its true
    class.

    Parameters
    ----------
    scores, probabilities, targets
        (rows, classes). The targets are bool.
    groups
        (rows,) the person or source of each row.
    multilabel
        Whether each class is a question of its own, with the answers yes and no.

    Returns
    -------
    ndarray
        (rows,) bool

    Examples
    --------
    >>> seen = np.eye(2)[[0] * 20 + [1] * 20]
    >>> labels = np.eye(2, dtype=bool)[[1] + [0] * 19 + [1] * 20]
    >>> np.flatnonzero(doubtful_labels(seen, seen, labels, np.arange(40))).tolist()
    [0]
    """
    if not multilabel:
        return _doubtful(scores, probabilities, targets.argmax(axis=1), groups)
    questions = zip(scores.T, probabilities.T, targets.T, strict=True)
    doubts = [
        _doubtful(np.column_stack([-score, score]), np.column_stack([1 - yes, yes]), labelled.astype(int), groups)
        for score, yes, labelled in questions
    ]
    return np.any(doubts, axis=0)


def _doubtful(scores: np.ndarray, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    rows = np.arange(len(labels))
    answers = probabilities.argmax(axis=1)
    doubtful = (probabilities[rows, answers] >= _SURE) & (probabilities[rows, labels] <= _UNLIKELY)
    for row in np.flatnonzero(doubtful):
        label, answer = labels[row], answers[row]
        labelled_alike = (labels == label) & (rows != row)
        taken_alike = labelled_alike & (answers == answer)
        leads = scores[labels == answer, answer] - scores[labels == answer, label]
        typical = (leads <= scores[row, answer] - scores[row, label]).sum() >= max(_TYPICAL * len(leads), 1)
        alone = not (groups[taken_alike] == groups[row]).any()
        confused = taken_alike.sum() > _OFTEN * labelled_alike.sum()
        doubtful[row] = typical and alone and not confused
    return np.asarray(doubtful)
