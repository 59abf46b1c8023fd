"""Recognise the columns of a table of poses by their names."""

import re
from dataclasses import dataclass
from functools import lru_cache

_NUMBERED = "(?:_?(?:id|idx|index|no|nr|num|number))?"
_NAMED = f"(?:_?(?:name|path|file|filename)|{_NUMBERED})"
_UNITS = {
    60.0: "mins?|minutes?",
    1.0: "s|secs?|seconds?",
    1e-3: "ms|msecs?|millis|milliseconds?",
    1e-6: "us|usecs?|microseconds?",
    1e-9: "ns",
}
_UNIT = "|".join(_UNITS.values())

_FRAMES = f"frames?{_NUMBERED}", f"image{_NUMBERED}", "fnum"
_TIME = (
    f"(?:t|(?:frame_?|video_?|elapsed_?)?time(?:_?stamp)?s?|elapsed)(?:_?(?:{_UNIT}))?|secs?|seconds|ms|milliseconds"
)
_TRACK = f"(?:track|tracking|tracker|individual|identity){_NAMED}"
_PERSON = f"(?:person|body|instance|skeleton|subject|actor|player|animal){_NAMED}"
_SUBJECT = f"(?:subject|participant|patient|actor|performer|user){_NAMED}"
_LABEL = f"(?:class|label|action|activity|behaviou?r|exercise|gesture)(?:_?label|{_NAMED})"
_RECORDING = f"(?:video|vid|clip|recording|sequence|seq|trial|take|session|camera|cam|source|file|sample){_NAMED}|path"
_JOINT = f"(?:joint|landmark|lm|key_?point|kp|body_?part|part|node|point|marker)(?:_?name|{_NUMBERED})"
_SCORE = "score|confidence|conf|visibility|vis|likelihood|probability|prob|c|v"
_OWNED = re.compile(
    r"((?:p|person|body|skeleton|subject|actor|player|animal|mouse|inst|instance|ind|individual|track)_?\d+)_(.+)"
)
"""A joint of one of several people in a row."""

Parts = dict[str, int]
"""The columns of a joint's `x` and `y`, and maybe its `z` and `score`."""


@dataclass(frozen=True)
class Columns:
    """Positions in the header. A wide table has `joints`; a long one has `joint`, and one entry in `joints`."""

    joints: dict[str, Parts]
    joint: int | None
    frame: int | None
    time: int | None
    time_unit: float | None
    """In seconds, if the column's name says."""
    track: int | None
    """Identities that a tracker gave."""
    person: int | None
    """Identities, or only places in each frame's list."""
    bare_id: int | None
    recordings: list[int]
    joint_set: int | None
    """In a long table of MediaPipe Holistic, the column that says pose, face, left_hand or right_hand."""
    label: int | None
    subject: int | None
    """Who was filmed. It may also be the `person` column."""

    @property
    def numeric(self) -> list[int]:
        """The columns of coordinates and scores."""
        return sorted({column for parts in self.joints.values() for column in parts.values()})

    @property
    def textual(self) -> list[int]:
        """The other columns that are read."""
        whose = self.track, self.person, self.bare_id, self.subject
        columns = self.joint, self.joint_set, self.frame, self.time, self.label, *whose, *self.recordings
        return sorted({column for column in columns if column is not None})


@lru_cache(maxsize=16)
def find_columns(header: tuple[str, ...]) -> Columns | None:
    """Interpret these folded column names, or give None if they are not those of a table of poses."""
    header = tuple(re.sub(r"^time_?[(\[]frames?[)\]]$", "frame", name) for name in header)
    without_units = (re.sub(r"[(\[][a-zµμ]{1,12}[)\]]$", "", name) if len(name) > 3 else name for name in header)
    names = [re.sub(r"[\W_]+", "_", name).strip("_") for name in without_units]

    def find(*patterns: str) -> int | None:
        return next((at for pattern in patterns for at, name in enumerate(names) if re.fullmatch(pattern, name)), None)

    wide = _wide_columns(names)
    plain = {
        part: at for part in ("x", "y", "z", "score") if (at := find(_SCORE if part == "score" else part)) is not None
    }
    joint = find(_JOINT) if len(wide) > 1 else find(_JOINT, "name", "id")
    if joint is not None and {"x", "y"} <= set(plain):  # Other coordinates beside these, such as x_px, are passed over.
        joints = {"": plain}
    elif joint is not None and len(wide) == 1:
        joints = {"": plain | wide.popitem()[1]}
    elif len(wide) > 1:
        joints = wide
        joint = None
    else:
        return None
    time, bare_id = find(_TIME), find("id")
    return Columns(
        joints=joints,
        joint=joint,
        frame=find(*_FRAMES),
        time=time,
        time_unit=None if time is None else _time_unit(header[time]),
        track=find(_TRACK),
        person=find(_PERSON),
        bare_id=None if bare_id == joint else bare_id,
        recordings=[at for at, name in enumerate(names) if re.fullmatch(_RECORDING, name)],
        joint_set=None if joint is None else find("(?:landmark_)?type"),
        label=find(_LABEL),
        subject=find(_SUBJECT),
    )


def people_side_by_side(joints: list[str]) -> tuple[list[str], list[str], list[list[int]]] | None:
    """Split names such as `p1_nose` and `p2_nose` into the people, their joints, and (people, joints) positions."""
    positions: dict[str, dict[str, int]] = {}
    for position, name in enumerate(joints):
        if not (match := _OWNED.fullmatch(name)):
            return None
        positions.setdefault(match[1], {})[match[2]] = position
    first, *others = positions.values()
    if not others or len(first) < 2 or any(other.keys() != first.keys() for other in others):
        return None
    return list(positions), list(first), [[columns[joint] for joint in first] for columns in positions.values()]


def _time_unit(name: str) -> float | None:
    word = re.sub(r"^.*time(?:stamps?)?(?=[mun]s$)", "", re.findall(r"[a-z]+", re.sub("[µμ]", "u", name))[-1])
    return next((unit for unit, pattern in _UNITS.items() if re.fullmatch(pattern, word)), None)


def _wide_columns(names: list[str]) -> dict[str, Parts]:
    """Find each joint's columns, whether they are named `nose_x` or `x_nose`. A bounding box is no joint."""
    part = f"(?P<part>x|y|z|p|{_SCORE})"
    styles = []
    for pattern in (f"(?P<joint>.+?)_?{part}", f"{part}_?(?P<joint>.+)"):
        joints: dict[str, Parts] = {}
        for position, name in enumerate(names):
            if (match := re.fullmatch(pattern, name)) and not re.match("(b|bounding_?)?box|(min|max)$", match["joint"]):
                kind = match["part"] if match["part"] in "xyz" else "score"
                joints.setdefault(match["joint"], {})[kind] = position
        styles.append({name: parts for name, parts in joints.items() if {"x", "y"} <= set(parts)})
    return max(styles, key=len)
