"""The terms of the pages, each in a plain line."""

TERMS = {
    "accuracy": "The share of clips that got the right answer.",
    "balanced_accuracy": "Accuracy worked out for each class and then averaged, so a rare class counts as much as any.",
    "mean_average_precision": (
        "Sort the clips by how sure the model is of a class. Average precision (AP) is 100% if the clips of that class "
        "all come first. mAP is its mean over the classes."
    ),
    "f1_50": (
        "One score for misses and false alarms together: 100% means none of either. A bout, which is one unbroken "
        "spell of an action, counts as right only if it and its label overlap for half of the time that they cover."
    ),
    "f1_25": "The same, where a quarter is enough.",
    "f1_10": "The same, where a tenth is enough: was the bout noticed at all?",
    "recall": "Of the labelled bouts, the share that was found. The rest are misses.",
    "precision": "Of the bouts that were found, the share that is real. The rest are false alarms.",
    "false_alarms_per_hour": "Bouts that were found where the labels have none, for each hour of recording.",
    "count_error": "How far the number of bouts in a recording is off, as a share of those labelled. Lower is better.",
    "edit": (
        "How well the order of actions is matched, whatever their timing. "
        "Each bout that must be added, dropped or renamed lowers it."
    ),
    "frame_accuracy": "The share of frames that are named right, those with no action included.",
    "time_error": (
        "How far each action's total time in each recording is off, as a share of all the labelled time. "
        "Lower is better."
    ),
    "boundary_seconds": "How far the starts and ends of matched bouts lie from the labelled ones, on average.",
    "cut_accuracy": "How often an action is named right when its true start and end are given.",
    "kappa": "Agreement frame by frame, beyond what chance would give: 1 is perfect, and 0 is no better than chance.",
}
"""By the name of a measure in metrics.json."""

_METHODS = {
    "motion": "follows how the picture moves from frame to frame",
    "embed": "describes the video with a neural network that was trained on many other videos",
    "stip": "counts the kinds of small, sharp movements in the picture",
    "isa": "learns small patterns of movement from your own videos, and counts them",
    "mhi": "looks at the trace that a moving outline leaves, and needs a fixed camera",
    "zero-shot": "matches the video with the names of the classes, and learns nothing from your labels",
    "pose": "looks at where the joints of the body are and how they move",
    "jp": "compares the positions of the joints over time",
    "lie": "compares how the limbs are turned against each other over time",
    "jp-cso": "compares the positions over time of those joints that a search found most telling",
    "lie-cso": "compares how the limbs are turned, using the pairs that a search found most telling",
    "dbn-hmm": "learns the order in which the angles of the limbs change",
}


def method_in_words(name: str) -> str:
    """Say what a method does.

    Examples
    --------
    >>> method_in_words("motion")
    'Follows how the picture moves from frame to frame.'
    """
    parts = {part: _METHODS.get(part, "is a method of your own") for part in name.split("+")}
    if len(parts) > 1:
        return "Combines " + ", and ".join(f"{part}, which {words}" for part, words in parts.items()) + "."
    return f"{parts[name][0].upper()}{parts[name][1:]}."
