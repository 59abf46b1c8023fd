"""Cells that hold several labels, whatever joins them."""

import re
from collections import Counter
from collections.abc import Iterable

from hardist.errors import InputError

_LIST_SEPARATORS = (";", ",")
_OTHER_JOINS = ("+", "/", "&", " ")
_BRACKETED = re.compile(r"""[\[({]\s*((['"])[^'"]*\2\s*,?\s*)+[\])}]|\[[\d,\s]*\]""")
_UNQUOTED = re.compile(r"""\[[^\[\]'"]*\]""")


def split_labels(cells: Iterable[str], name: str, notes: list[str]) -> dict[str, list[str]]:
    """Split each distinct cell into its labels.

    `|` always joins labels, and so do the brackets of a Python or JSON list. A semicolon or a comma may be part of a
    name, so it joins labels only where the other cells prove it.

    Examples
    --------
    >>> split_labels(["sit", "drink", "sit; drink"], "clips.csv", [])["sit; drink"]
    ['sit', 'drink']
    """
    labels = {cell: _parts(cell, "|") for cell in dict.fromkeys(cells)}
    for cell in filter(_BRACKETED.fullmatch, labels):
        labels[cell] = [label.strip("'\"") for label in re.findall(r"'[^']*'|\"[^\"]*\"|\d+", cell)]
    if any("," in cell for cell in labels) and all(_UNQUOTED.fullmatch(cell) for cell in labels if cell):
        labels = {cell: _parts(cell[1:-1], ",") for cell in labels}
    for separator in (*_LIST_SEPARATORS, *_OTHER_JOINS):
        names = {label for listed in labels.values() for label in listed}
        lists = {label: [part.casefold() for part in _parts(label, separator)] for label in names if separator in label}
        alone = {label.casefold() for label in names}
        orders = Counter(frozenset(order) for order in set(map(tuple, lists.values())))
        reordered = sorted(label for label, parts in lists.items() if orders[frozenset(parts)] > 1)
        known = sorted(label for label, parts in lists.items() if len(parts) > 1 and alone.issuperset(parts))
        if separator in _LIST_SEPARATORS and (reordered or known):
            notes.append(f"{separator!r} is read as joining labels, as in {(reordered or known)[0]!r}.")
            labels = {
                cell: [p for label in listed for p in _parts(label, separator)] for cell, listed in labels.items()
            }
        elif doubtful := _doubtful(separator, lists, reordered, known, alone):
            raise InputError(
                f"{name}: in the label {doubtful[0]!r}, {separator!r} may join several labels. Join them with '|', "
                "or give the class a name without it."
            )
    return labels


def _doubtful(
    separator: str, lists: dict[str, list[str]], reordered: list[str], known: list[str], alone: set[str]
) -> list[str]:
    if separator == ";":
        uses = Counter(part for parts in lists.values() for part in set(parts))
        return sorted(label for label, parts in lists.items() if any(uses[p] > 1 or p in alone for p in parts))
    # "left right" beside "right left" may be two gestures, but hardly if "left" and "right" are classes too.
    if separator == " ":
        return [label for label in known if label in reordered or label.replace(" ", "").isdecimal()]
    return known or (reordered if separator in "+&" else [])


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]
