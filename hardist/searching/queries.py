"""The clips that `search --like` is given."""

import re
from collections.abc import Sequence

from hardist.core.clips import Clip, Kind, Stretch
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.apply import find_inputs

_BRACKETS = re.compile(r"(.+)\[([^\[\]]*)\]")
_END = r"\s*(\d+\.?\d*|\.\d+)?\s*(s?)\s*"
_STRETCH = re.compile(f"{_END}:{_END}", re.IGNORECASE)


def find_examples(places: Sequence[str], kinds: Sequence[Kind]) -> list[ClipFile]:
    """Find the examples in files, folders, manifests, or stretches as `Clip.name` spells them: `a.mp4[2s:4.5s]`."""
    clips = []
    for place in places:
        match = _BRACKETS.fullmatch(place)
        url = storage.absolute(place)
        if match and not (storage.file_info(url) or storage.list_folder(url)):
            path, text = match.groups()
            clips.append(Clip(storage.public(path), storage.absolute(path), stretch=_stretch(text, place)))
        else:
            clips += find_inputs([place], kinds)
    found, missing = locate(clips)
    refuse_failed(missing)
    return list(found.values())


def refuse_failed(failures: Sequence[Failure]) -> None:
    """Raise if any example cannot be read."""
    if failures:
        clip, reason = failures[0]
        raise InputError(f"The example {clip.name} cannot be used: {reason.rstrip('.')}.")


def _stretch(text: str, place: str) -> Stretch:
    if match := _STRETCH.fullmatch(text):
        start = float(match[1] or 0)
        end = float(match[3]) if match[3] else None
        in_seconds = bool(match[2] or match[4])
        in_order = end is None or start < end
        if in_seconds and in_order:
            return Stretch(start, end, "seconds")
        if in_order and "." not in text:
            return Stretch(int(start), None if end is None else int(end), "frames")
    raise InputError(
        f"{storage.public(place)} is neither a file nor a stretch of one. "
        "Write a stretch as FILE[2s:4.5s] in seconds, or FILE[50:112] in frames, with its start before its end."
    )
