"""What a manifest's `person` column means: one track in a file, or who was filmed."""

from collections.abc import Sequence

from hardist.datasets.folders import kind_of
from hardist.errors import InputError
from hardist.io.tables import TextTable

_MOST_TRACKS = 4
"""More numbers than this, with one to a file, count people and not tracks."""


def resolve_people(cells: dict[str, list[str]], table: TextTable, reading: list[str]) -> None:
    """Leave `person` among the columns only if it can name tracks, and make it the `group` if it says who was filmed.

    It names tracks if some file has several people, or if there are boxes, as in the output of `--each-person`.
    """
    people = cells.get("person")
    if not people:
        return
    paths = cells["path"]
    names = set(people) - {""}
    is_video = kind_of(paths[0]) == "video"
    are_numbers = all(map(str.isdecimal, names))
    is_shared = not _one_each(paths, people)
    if {"x", "y", "width", "height"} <= {*table.header} or (is_shared and (are_numbers or not is_video)):
        return

    sides = cells.get("split") or cells.get("fold")
    several = len(names) > 1 and all(people)
    if "group" in cells:
        is_filmed = several and (_one_each(people, cells["group"]) or _one_each(cells["group"], people))
    elif sides and _one_each(people, [side.casefold() for side in sides]):
        is_filmed = several
    else:
        is_filmed = several and (not are_numbers or len(names) > _MOST_TRACKS)
        if sides and (is_filmed or (is_video and not are_numbers and all(people))):
            raise InputError(
                f"{table.name} has a person on both sides of a fold. If the column 'person' says who was filmed: "
                "Rename it to 'group', and put each on one side. If it names tracks, add a column 'group' for who was "
                "filmed. To have it ignored, rename it to 'note_person'."
            )
        if is_filmed and not any(table.column("group")):
            cells["group"] = people
            reading.append("The column 'person' says who was filmed, so it is the group.")
        if is_filmed and not is_video and not are_numbers:
            return  # It may name a track as well, and a file with one person takes any name.
    if is_filmed or (is_video and not are_numbers):
        del cells["person"]
        reading.append("The column 'person' names no tracks, so each label is about the whole clip.")


def _one_each(keys: Sequence[str], values: Sequence[str]) -> bool:
    """Tell whether each key always has the same value."""
    return len(set(zip(keys, values, strict=True))) == len(set(keys))
