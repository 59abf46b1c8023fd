"""Labels, groups and folds as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from hardist.core.clips import Fold
from hardist.io.tables import tidy

SIDES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "validation"),
}
GROUP_NAMES = {
    *("subject", "subject_id", "subj", "subj_id", "person_id", "actor", "actor_id", "participant", "participant_id"),
    *("patient", "patient_id", "athlete", "performer", "user", "user_id"),
    *("animal_id", "mouse_id", "rat_id", "group_id"),
}
"""Names of a column that says who was filmed."""
SCORER = re.compile(
    r"scorer|scored_by|(?<![a-z])(rater|coder|coded_by)|annotator|observer|experimenter|labell?er|reviewer",
    re.IGNORECASE,
)
"""In the name of a column or a tier, a word for the person who gave the labels."""


def split_fold(sides: Sequence[str]) -> tuple[Fold, str]:
    """Make a split's fold and its description. Where there are test clips, validation clips are trained on."""
    if "test" not in sides:
        renamed = [side.replace("validation", "test") for side in sides]
        return Fold.holding_out("test", renamed), "training and validation"
    words = "training and validation against test" if "validation" in sides else "training and test"
    return Fold.holding_out("test", sides), words


def unify(names: Iterable[str], what: str, notes: list[str]) -> dict[str, str]:
    """Map each name to the commonest spelling of those that differ only in case or spacing, and note each merger."""
    spellings: dict[str, list[str]] = {}
    for name, _ in Counter(names).most_common():
        spellings.setdefault(_spelling_key(name), []).append(name)
    chosen = {}
    for commonest, *others in spellings.values():
        chosen.update(dict.fromkeys([commonest, *others], tidy(commonest)))
        if visible := sorted({tidy(other) for other in others} - {tidy(commonest)}):
            notes.append(
                f"The {what} {tidy(commonest)!r} is also written {', '.join(map(repr, visible))}: read as one."
            )
    return chosen


def unified(cells: Sequence[str], what: str, notes: list[str]) -> list[str]:
    """Give each cell of a column the spelling that `unify` chooses."""
    spelling = unify(cells, what, notes)
    return [spelling[cell] for cell in cells]


def natural(name: str) -> list[tuple[int, str]]:
    """Give a sort key that puts "fold 2" before "fold 10"."""
    return [(int(run), run) if run.isdecimal() else (1 << 62, run) for run in re.findall(r"\d+|\D+", name)]


def some(names: Iterable[str], most: int = 5) -> str:
    """Join names for a message, cut short."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def some_lines(lines: Sequence[str], most: int = 10) -> str:
    """Join problems for a message, one a line, cut short."""
    return "\n".join(lines[:most]) + (f"\n... and {len(lines) - most} more." if len(lines) > most else "")


def _spelling_key(name: str) -> str:
    name = unicodedata.normalize("NFKC", tidy(name)).casefold().removesuffix(".")
    if whole := re.fullmatch(r"(-?\d+)(\.0+|,00?)", name):  # Spreadsheets write 3 as 3.0, but 3,000 may be thousands.
        name = whole[1]
    name = re.sub(r"(?<![\d.,])0+(?=\d)", "", name)  # They also drop the 0 of 03.
    # Spaces between digits matter, as "1 12" is not "11 2", and so does a sign, as "a-" is not "a".
    return re.sub(r"(?<!\d) | (?!\d)|(?<=[^\W\d])[_-](?=\w)|(?<=\d)[_-](?=[^\W\d])", "", name)
