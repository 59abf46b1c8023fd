"""Stratified group cross-validation: folds that keep groups whole and spread every class evenly."""

import numpy as np


def assign_folds(targets: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Assign each clip to a fold, from (clips, classes) bool targets and (clips,) group numbers.

    Groups are dealt out, largest first, each to the fold that so far has the least of its classes. With fewer groups
    than `count` there are as many folds as groups.
    """
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    content = np.zeros((len(first), targets.shape[1]))
    np.add.at(content, members, targets / targets.sum(axis=0).clip(min=1))
    sizes = np.bincount(members)
    # Shuffled by first appearance, so that the groups' names do not matter.
    order = np.argsort(first)[np.random.default_rng(seed).permutation(len(first))]
    fold_content, fold_sizes = np.zeros((count, targets.shape[1])), np.zeros(count)
    folds = np.empty(len(first), int)
    for position, group in enumerate(order[np.argsort(-sizes[order], kind="stable")]):
        fold = position if position < count else np.lexsort((fold_sizes, (fold_content @ content[group]).round(12)))[0]
        folds[group] = fold
        fold_content[fold] += content[group]
        fold_sizes[fold] += sizes[group]
    return folds[members]


def inner_folds(targets: np.ndarray, groups: np.ndarray, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Make (train rows, test rows) splits for choosing settings inside the training clips.

    Clips of a single group are split one by one, as nothing better exists. A class may be missing from either side.
    """
    folds = assign_folds(targets, groups if len(np.unique(groups)) > 1 else np.arange(len(groups)), count, seed)
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
