"""Which files come from one source, one take or one person, as far as their names show."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardist.datasets.pose_names import recording_name

_GENERIC = "clip|video|vid|v|img|mvi|mov|dsc|dscf|gopr|gx|gh|pxl|dji|file|sample|seq|sequence|rec|recording|take|trial"
_TECHNICAL = r"\d{3,4}p\d*|\d+fps|\d{3,4}x\d{3,4}|[hx]26[45]|[uf]?hd|4k|\d+s"
_FILLER = re.compile(rf"({_GENERIC}|data|train|test|val|copy|the|whatsapp|pexels|pixabay)s?|{_TECHNICAL}")
_NUMBERED = re.compile(rf"(?:{_GENERIC})(\d+)")
_VERSION = re.compile(
    r"left|right|front|back|side|top|(cam|camera|view)\d+|aug(mented)?|flip(ped)?|mirror(ed)?|crop(ped)?|trim(med)?"
)
"""Words for one view or one copy of a take. Wherever they stand in a name, they say less than the rest."""
_CONDITION = re.compile(
    r"adult|young|old(er)?|aged|juvenile|adolescent|pup|infant|child(ren)?|elderly|senior|(fe)?male|(wo)?m[ae]n"
    r"|control|ctrl?|treat(ed|ment)|untreated|experimental|sham|lesion(ed)?|placebo|vehicle|veh|saline|drug"
    r"|wt|ko|het|tg|wildtype|knockout|mutant|healthy|patient|sick|injured|stroke|stress(ed)?|naive|lean|obese"
    r"|pre|post|before|after|baseline|followup|novice|beginner|amateur|expert|pro|high|low|fast|slow"
    r"|day|night|dark|light|morning|evening|indoors?|outdoors?|summer|winter"
    r"|(ab)?normal|a?typical|(un)?affected|impaired|intact|diseased?|case|mild|moderate|severe|(un)?trained|elite"
    r"|fed|fasted|chow|hfd|enriched|isolated|housed|sedentary|rested|fatigued?|boy|girl|kid|teen|middle"
    r"|cno|lps|pbs|dmso|ethanol|etoh|cocaine|morphine|ketamine|caffeine|nicotine|amphetamine|asd"
    r"|group[ab]|(cond(ition)?|strain|genotype|diet|dose)[\da-d]?"
)
"""Words for a condition of a study. Many people share one, and one person may be in several."""
_GOPRO_CHAPTER = re.compile(r"(?i)(?<![a-z\d])(?:G[HXLPS]\d\d|GOPR)(\d{4})(?!\d)")
_PERSON_MARKS = ("person|subject|subj|sub|participant|patient|actor|user|athlete|mouse|rat|animal", "p", "s")
_BY_PERSON = "the person's number"
_LARGEST_SHARE = 0.75
_MOST_COHORTS = 4


class Sources(NamedTuple):
    """A key for each file. Those with one key are related."""

    keys: list[str]
    basis: str
    """What the keys are, in words."""
    freed: Sequence[str] = ()
    """Classes whose files would all have had one key, and have one each instead."""


def whole_recording(url: str) -> tuple[str, str]:
    """Give a key that a GoPro's chapters of one recording share, and so do the pose files that were made from them.

    Examples
    --------
    >>> whole_recording("cam/GH020008.MP4") == whole_recording("cam/GH010008DLC_resnet50_xshuffle1_5.h5")
    True
    """
    folder, name = posixpath.split(url)
    return folder, _GOPRO_CHAPTER.sub(r"GoPro \1", recording_name(name)) if _GOPRO_CHAPTER.search(name) else name


def is_condition(name: str) -> bool:
    """Tell whether a name is a word for a condition of a study, such as `control`."""
    return bool(_CONDITION.fullmatch(name.casefold()))


def sources_by_name(paths: Sequence[str], classes: Sequence[str]) -> Sources | None:
    """Find the coarsest grouping that the names offer and that leaves each class something to be learnt from.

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
    paths = [path[shared:] for path in paths]
    in_two = None
    for sources in _candidates(paths, classes):
        count = len(set(sources.keys))
        if count == len(paths) or not _is_usable(sources.keys, classes):
            continue
        if count == 2 and sources.basis != _BY_PERSON:
            in_two = in_two or sources
        # More groups are better than two, unless they only pair the first clip of each class, the second, and so on.
        elif not in_two or len(set(zip(sources.keys, classes, strict=True))) < len(paths):
            return _with_classes_freed(sources, classes)
    return in_two and _with_classes_freed(in_two, classes)


def _with_classes_freed(sources: Sources, classes: Sequence[str]) -> Sources:
    """Ungroup each class that lies in one group. It could never be learnt, and names are too little to go on."""
    spread, sizes = Counter(name for _, name in set(zip(sources.keys, classes, strict=True))), Counter(classes)
    freed = [name for name in sizes if name and spread[name] == 1 < sizes[name]]
    keys = [f"/{row}" if classes[row] in freed else key for row, key in enumerate(sources.keys)]
    return Sources(keys, sources.basis, freed)


def _candidates(paths: Sequence[str], classes: Sequence[str]) -> Iterator[Sources]:
    for marks in _PERSON_MARKS:
        # At the start of a word, or after another field as in C001P003. The p of 720p30 is neither.
        person = re.compile(rf"(?:(?<![a-z\d])|(?<=[a-z]\d)|(?<=[a-z]\d\d)|(?<=[a-z]\d{{3}}))({marks})[ _-]?0*(\d+)")
        found = [person.search(path.casefold()) for path in paths]
        if sum(map(bool, found)) >= 0.9 * len(paths):
            keys = [f"{match[1]}{match[2]}" if match else f"/{row}" for row, match in enumerate(found)]
            yield Sources(keys, _BY_PERSON)
    words = _telling_words(paths, classes)
    for depth in range(1, min(max(map(len, words)), 8) + 1):
        # A number alone only counts, unless other names go on from it.
        stems = {name[:depth] for name in words if len(name) > depth or not all(map(str.isdecimal, name))}
        stems = {stem for stem in stems if not all(map(_CONDITION.fullmatch, stem))}
        if not _are_cohorts(words, depth):
            keys = [" ".join(name[:depth]) if name[:depth] in stems else f"/{row}" for row, name in enumerate(words)]
            yield Sources(keys, "the start of the name, apart from the class")


def _are_cohorts(words: Sequence[tuple[str, ...]], depth: int) -> bool:
    """Tell whether a few words start the names, each before the numbers of individuals, as in `strain_6112`.

    One person's takes are counted from 1, or by a camera. The numbers of animals and patients are long and scattered.
    """
    numbers: dict[tuple[str, ...], set[int]] = {}
    for name in words:
        if len(name) <= depth or name[depth - 1].isdecimal() or not re.fullmatch(r"\d{3,5}", name[depth]):
            return False
        numbers.setdefault(name[:depth], set()).add(int(name[depth]))
    is_scattered = all(max(listed) - min(listed) >= 3 * len(listed) for listed in numbers.values())
    return len(numbers) <= _MOST_COHORTS and is_scattered


def _telling_words(paths: Sequence[str], classes: Sequence[str]) -> list[tuple[str, ...]]:
    """Give the words and numbers of each path, less those that only tell its class."""
    words = [_words(path, name) for path, name in zip(paths, classes, strict=True)]
    sizes = Counter(classes)
    # A number means something only in its place.
    placed = [[(word, place if word.isdecimal() else -1) for place, word in enumerate(listed)] for listed in words]
    uses = Counter((word, name) for listed, name in zip(placed, classes, strict=True) for word in set(listed))
    varying = {word for (word, name), count in uses.items() if count < sizes[name]}
    return [tuple(word for word, place in listed if (word, place) in varying) for listed in placed]


def _words(path: str, label: str) -> list[str]:
    folder, name = posixpath.split(path.replace("\\", "/"))
    text = f"{folder}/{recording_name(name)}".casefold()
    words, versions = [], []
    for word in re.findall(r"[^\W_]+", _without_label(text, label)):
        if numbered := _NUMBERED.fullmatch(word):
            word = numbered[1]
        if _VERSION.fullmatch(word) or _CONDITION.fullmatch(word):
            versions.append(word)
        elif not _FILLER.fullmatch(word):
            words.append(word.lstrip("0") or "0" if word.isdecimal() else word)
    if words and (counted := re.fullmatch(r"([^\W\d]{2,})0*(\d+)", words[-1])):  # ann1, ann2
        words[-1:] = counted.groups()
    return words + versions


def _without_label(text: str, label: str) -> str:
    """Remove the label where it is a word of its own, however it is spaced: from `wave3`, but not from `waves`."""
    parts = re.findall(r"[^\W_]+", label.casefold())
    if not parts or label.isdecimal():
        return text
    letter = r"[^\W\d_]"
    following = r"[^\W_]" if label[-1].isdigit() else letter
    return re.sub(f"(?<!{letter}){'[ _-]?'.join(parts)}(?!{following})", " ", text)


def _is_usable(keys: Sequence[str], classes: Sequence[str]) -> bool:
    """Tell whether no group holds most of the files, and most files have others of their class outside their group."""
    sizes, cells = Counter(classes), Counter(zip(keys, classes, strict=True))
    share = _LARGEST_SHARE if len(set(keys)) > 2 else 2 / 3  # Of two groups, each is all that a fold trains on.
    confined = {name: count for (_, name), count in cells.items() if count > max(share * sizes[name], 1)}
    can_learn = len(sizes) - len(confined) >= min(len(sizes), 2) and sum(confined.values()) <= 0.2 * len(keys)
    return can_learn and max(Counter(keys).values()) <= _LARGEST_SHARE * len(keys)
