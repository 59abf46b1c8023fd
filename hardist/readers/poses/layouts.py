"""Skeleton layouts: which joint is which, and the bones between them."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hardist.errors import InputError, suggest

MOST_JOINTS = 150

Pair = tuple[int, int]


class Layout(BaseModel):
    """A tree of joints, or joints with no bones. They are given everywhere by their position in `joints`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    joints: tuple[str, ...]
    """The joints of a file in its order, then one for each of `midpoints`."""
    bones: tuple[Pair, ...]
    """(parent, child). Each parent is the root or the child of an earlier bone."""
    root: int
    hips: Pair | None
    """(left, right), if the layout has them."""
    mirror: tuple[int, ...]
    """Each joint's twin on the other side of the body; its own position if it lies in the middle."""
    midpoints: tuple[Pair, ...] = ()
    """Joints that files lack, such as COCO's neck, each halfway between two that they have."""

    @property
    def stored(self) -> int:
        """The number of joints in a file."""
        return len(self.joints) - len(self.midpoints)

    @model_validator(mode="after")
    def _check(self) -> Self:
        every = list(range(len(self.joints)))
        order = [self.root, *(child for _, child in self.bones)]
        parents_first = all(parent in order[: i + 1] for i, (parent, _) in enumerate(self.bones))
        if self.bones and (sorted(order) != every or not parents_first):
            raise ValueError("the bones must form one tree over all the joints, parents first")
        if sorted(self.mirror) != every:
            raise ValueError("a joint can have only one mirror twin")
        if not set(self.hips or ()) <= set(every) or any(not 0 <= j < self.stored for m in self.midpoints for j in m):
            raise ValueError("the hips and the ends of midpoints must be among the joints")
        return self


@cache
def built_in_layouts() -> dict[str, Layout]:
    """Load the built-in layouts, by name."""
    tables = tomllib.loads(files("hardist.readers.poses").joinpath("layouts.toml").read_text(encoding="utf-8"))
    return {name: _build(name, table) for name, table in tables.items()}


def load_layout(source: str) -> Layout:
    """Load the built-in layout of that name, or the one in the TOML file at that path."""
    if layout := built_in_layouts().get(source.strip().lower()):
        return layout
    path = Path(source).expanduser()
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise InputError(f"It is no known layout and no TOML file. {suggest(source, built_in_layouts())}")
    try:
        return _build(path.stem, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{key!r}: " for key in problem["loc"][:1])
        raise InputError(f"In that file, {where}{problem['msg'].removeprefix('Value error, ')}.") from None
    except UnicodeDecodeError:
        raise InputError("That file is not UTF-8. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"That file cannot be read: {error}.") from None


def boneless_layout(joints: Sequence[str]) -> Layout:
    """Make a layout for joints that fit no other. Names that differ only in left and right, or L and R, are twins."""
    spelt = [spelling(name) for name in joints]
    mirror = list(range(len(joints)))
    for position, name in enumerate(spelt):
        sides = (side for pattern in ("left", "l") for side in re.finditer(pattern, name))
        others = (name[: side.start()] + _OTHER_SIDE[side[0]] + name[side.end() :] for side in sides)
        twin = next((spelt.index(other) for other in others if other in spelt), position)
        if (mirror[position], mirror[twin]) == (position, twin):
            mirror[position], mirror[twin] = twin, position
    return Layout(name=f"{len(joints)} joints", joints=tuple(joints), bones=(), root=0, hips=None, mirror=tuple(mirror))


def find_joint(name: str, joints: Sequence[str]) -> int | None:
    """Find a joint however it is spelt: `left_hip`, `Left Hip`, `HipLeft` and `LHip` are one name."""
    return _spellings(tuple(joints)).get(spelling(name))


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """Reduce a joint's name to lower-case letters and digits."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    name = unicodedata.normalize("NFKC", name)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name).casefold())


_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


@cache
def _spellings(joints: tuple[str, ...]) -> dict[str, int]:
    spellings = {}
    for position, words in enumerate(map(_words, joints)):
        part = "".join(word for word in words if word not in _OTHER_SIDE)
        for side in (word for word in words if word in _OTHER_SIDE):
            for mark in ("left", "l") if side[0] == "l" else ("right", "r"):
                spellings[mark + part] = spellings[part + mark] = position
    return spellings | {spelling(name): position for position, name in enumerate(joints)}


class _LayoutFile(BaseModel):
    """A layout as people write it: a joint is its name, or its position from 0."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str | None = None
    joints: list[str]
    bones: list[list[str | int]]
    root: str | int | None = None
    hips: tuple[str | int, str | int] | None = None
    mirror: list[tuple[str | int, str | int]] = []
    midpoints: dict[str, tuple[str | int, str | int]] = {}


def _build(name: str, table: Mapping[str, Any]) -> Layout:
    written = _LayoutFile.model_validate({key.lower(): value for key, value in table.items()})
    joints = [joint.strip() for joint in (*written.joints, *written.midpoints)]
    if not 2 <= len(joints) <= MOST_JOINTS:
        raise InputError(f"A layout has from 2 to {MOST_JOINTS} joints, and this one has {len(joints)}.")
    if twice := [joint for position, joint in enumerate(joints) if find_joint(joint, joints) != position]:
        raise InputError(f"The joint {twice[0]!r} is named twice.")

    def position(joint: str | int) -> int:
        found = find_joint(joint, joints) if isinstance(joint, str) else joint
        if found is None:
            raise InputError(f"The joint {joint!r} is not among 'joints'. {suggest(str(joint), joints)}")
        if not 0 <= found < len(joints):
            raise InputError(f"There is no joint {joint}: they count from 0 to {len(joints) - 1}.")
        return found

    links = [link for chain in written.bones for link in pairwise(map(position, chain))]
    if not links:
        raise InputError("The layout has no bones. Give each as a list of two joints.")
    tops = [parent for parent, _ in links if all(parent != child for _, child in links)]
    root = position(written.root) if written.root is not None else [*tops, links[0][0]][0]
    left, right = map(position, written.hips) if written.hips else (find_joint(h, joints) for h in ("lhip", "rhip"))
    mirror = [_twin(joint, joints) for joint in joints]
    for a, b in written.mirror:
        mirror[position(a)], mirror[position(b)] = position(b), position(a)
    return Layout(
        name=written.name or name,
        joints=tuple(joints),
        bones=_tree(links, root, joints),
        root=root,
        hips=None if left is None or right is None else (left, right),
        mirror=tuple(mirror),
        midpoints=tuple((position(a), position(b)) for a, b in written.midpoints.values()),
    )


def _twin(joint: str, joints: list[str]) -> int:
    twin = find_joint(" ".join(_OTHER_SIDE.get(word, word) for word in _words(joint)), joints)
    return joints.index(joint) if twin is None else twin


def _tree(links: list[Pair], root: int, joints: list[str]) -> tuple[Pair, ...]:
    """Turn links into bones that point away from the root, keeping their order and dropping any that close a loop."""
    reached = {root}
    bones = []
    while len(reached) < len(joints):
        link = next(((a, b) for a, b in links if (a in reached) != (b in reached)), None)
        if link is None:
            loose = next(joint for position, joint in enumerate(joints) if position not in reached)
            raise InputError(f"No bones lead from {joints[root]!r} to {loose!r}. Join every joint to the rest.")
        bones.append(link if link[0] in reached else (link[1], link[0]))
        reached.update(link)
    return tuple(bones)
