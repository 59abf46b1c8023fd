"""Which files come from one source, one take or one person, as far as their names show."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardist.datasets.folders import recording_name

_GENERIC = "clip|video|vid|v|img|mvi|mov|dsc|dscf|gopr|pxl|dji|file|sample|seq|sequence|rec|recording"
_FILLER = re.compile(rf"({_GENERIC}|data|train|test|val|copy)s?")
_NUMBERED = re.compile(rf"(?:{_GENERIC})(\d+)")
_PERSON_MARKS = ("person|subject|subj|sub|participant|patient|actor|user|athlete|mouse|rat|animal", "p", "s")
_LARGEST_SHARE = 0.75


class Sources(NamedTuple):
    """A key for each file. Those with one key are related."""

    keys: list[str]
    basis: str
    """What the keys are, in words."""


def sources_by_name(paths: Sequence[str], classes: Sequence[str]) -> Sources | None:
    """The coarsest grouping that the names offer and that leaves each class something to be learnt from.

    Parameters
    ----------
    paths : sequence of str
        Of distinct files.
    classes : sequence of str
        Each file's class, or "" if it has none or several.

    Returns
    -------
    Sources or None
        None for names that only count, such as `wave/wave_017.mp4`.

    Examples
    --------
    >>> paths = [f"{action}/v_{action}_{take}.mp4" for action in ("dive", "ride") for take in ("01_1", "01_2", "02_1")]
    >>> sources_by_name(paths, [path[:4] for path in paths]).keys
    ['1', '1', '2', '1', '1', '2']
    """
    shared = posixpath.commonprefix([min(paths), max(paths)]).rfind("/") + 1
    paths, last_resort = [path[shared:] for path in paths], None
    for sources in _candidates(paths, classes):
        count = len(set(sources.keys))
        if count < len(paths) and _is_usable(sources.keys, classes):
            if count > 2 or sources.basis.startswith("the person"):
                return sources
            last_resort = last_resort or sources
    return last_resort


def _candidates(paths: Sequence[str], classes: Sequence[str]) -> Iterator[Sources]:
    for marks in _PERSON_MARKS:
        person = re.compile(rf"(?:(?<![a-z])|(?<=\d))({marks})[ _-]?0*(\d+)")
        found = [person.search(path.casefold()) for path in paths]
        if sum(map(bool, found)) >= 0.9 * len(paths):
            keys = [f"{match[1]}{match[2]}" if match else f"/{row}" for row, match in enumerate(found)]
            yield Sources(keys, "the person's number")
    words = _telling_words(paths, classes)
    for depth in range(1, min(max(map(len, words)), 8) + 1):
        # A number alone only counts, unless other names go on from it.
        stems = {own[:depth] for own in words if len(own) > depth or not all(map(str.isdecimal, own))}
        keys = [" ".join(own[:depth]) if own and own[:depth] in stems else f"/{row}" for row, own in enumerate(words)]
        yield Sources(keys, "the start of the name, apart from the class")


def _telling_words(paths: Sequence[str], classes: Sequence[str]) -> list[tuple[str, ...]]:
    """The words and numbers of each path, less those that only tell its class."""
    words = [_words(path, name) for path, name in zip(paths, classes, strict=True)]
    sizes = Counter(classes)
    # A number means something only in its place.
    placed = [[(word, place if word.isdecimal() else -1) for place, word in enumerate(own)] for own in words]
    uses = Counter((word, name) for own, name in zip(placed, classes, strict=True) for word in set(own))
    varying = {word for (word, name), count in uses.items() if count < sizes[name]}
    return [tuple(word for word, place in own if (word, place) in varying) for own in placed]


def _words(path: str, label: str) -> list[str]:
    folder, name = posixpath.split(path.replace("\\", "/"))
    text = f"{folder}/{recording_name(name)}".casefold()
    if parts := re.findall(r"[^\W_]+", label.casefold()) if not label.isdecimal() else None:
        text = re.sub(
            r"(?<![^\W\d_])" + r"[ _-]?".join(parts) + r"(?![^\W\d_])" + r"(?!\d)" * label[-1].isdigit(), " ", text
        )
    words = []
    for word in re.findall(r"[^\W_]+", text):
        word = numbered[1] if (numbered := _NUMBERED.fullmatch(word)) else word
        if not _FILLER.fullmatch(word):
            words.append(word.lstrip("0") or "0" if word.isdecimal() else word)
    if words and (counted := re.fullmatch(r"([^\W\d]{2,})0*(\d+)", words[-1])):  # ann1, ann2
        words[-1:] = counted.groups()
    return words


def _is_usable(keys: Sequence[str], classes: Sequence[str]) -> bool:
    """Whether no group holds most of the files, and most files have others of their class outside their group."""
    sizes, cells = Counter(classes), Counter(zip(keys, classes, strict=True))
    confined = {name: count for (_, name), count in cells.items() if count > max(_LARGEST_SHARE * sizes[name], 1)}
    can_learn = len(sizes) - len(confined) >= min(len(sizes), 2) and sum(confined.values()) <= 0.2 * len(keys)
    return can_learn and max(Counter(keys).values()) <= _LARGEST_SHARE * len(keys)
