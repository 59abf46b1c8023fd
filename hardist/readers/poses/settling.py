"""What a set of pose files is. Workers make a `Sighting` of each file, and all of those together settle the settings.

Nothing here depends on the order of the files.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median, median_low, mode
from typing import Any, NamedTuple

import numpy as np

from hardist.core.tracks import Axis
from hardist.errors import InputError
from hardist.readers.poses import geometry, matching
from hardist.readers.poses.choosing import main_people, most_together
from hardist.readers.poses.layouts import MOST_JOINTS, Layout, boneless_layout, built_in_layouts, spelling
from hardist.readers.poses.reading import NobodyError, read_tracks, up_of
from hardist.readers.poses.settings import SkeletonSettings

_UNMISTAKABLE = "mediapipe33"
"""No other layout in use has as many joints."""


class Sighting(NamedTuple):
    """What one file shows. It is small, and survives JSON."""

    joints: int
    names: str
    """Those of the joints, a line each, if they have names that no layout knows."""
    named: str | None
    """The layout that was given, or the built-in one that the names show."""
    fits: dict[str, tuple[float | None, float, float]]
    """For that layout, or else for each built-in one of the right size: the `misfit`, and y and z of the `rise`."""
    dimensions: int
    third: str
    """For an array that does not say, what its `third_number` looks like."""
    up: Axis | None
    fps: float | None
    people: int
    """The most who are there together, ghosts and passers-by apart."""
    frames: int
    missing: float
    """The share of the first person's joints that were not found, in the frames that show them."""
    seen: int = 0
    """The frames that show the first person."""
    unused: int = 0
    """Named joints that the layout lacks."""


def sight(path: str, settings: SkeletonSettings) -> Sighting:
    """Look at a whole local file. Raises `ClipError` if it is at fault."""
    tracks = read_tracks(path, settings)
    if not len(tracks.frame):
        raise NobodyError("Nobody is in any frame.")
    first, names = main_people(tracks)[0], tracks.joint_names
    is_open = first.joints.shape[-1] == 3 and not (names or tracks.up or settings.dimensions)
    third = geometry.third_number(first.joints) if is_open else "depth"
    coordinates = first.joints if third == "depth" else first.joints[..., :2]
    if layout := settings.layout or matching.layout_by_names(names):
        joints, candidates = matching.in_layout(coordinates, names, layout), [layout]
    else:
        joints = matching.in_numbered_order(coordinates, names)
        names = () if matching.joint_numbers(names) else names
        sized = geometry.layouts_of_size(joints.shape[1])
        candidates = [each for each in sized if matching.agree_with_order(names, each)]
    misfits = [math.nan if layout else geometry.misfit(joints, each) for each in candidates]
    return Sighting(
        joints=joints.shape[1],
        names="" if layout else "\n".join(names),
        named=layout.name if layout else None,
        fits={
            each.name: (None if math.isnan(misfit) else round(misfit, 3), *geometry.rise(joints, each))
            for each, misfit in zip(candidates, misfits, strict=True)
        },
        dimensions=first.joints.shape[-1],
        third=third,
        up=tracks.up,
        fps=tracks.fps,
        people=most_together(tracks),
        frames=tracks.frames,
        missing=round(np.count_nonzero(np.isnan(joints)) / joints.size, 4),
        seen=len(first.frame),
        unused=matching.unused(names, layout) if layout else 0,
    )


def is_settled(settings: SkeletonSettings) -> bool:
    """Whether the settings leave nothing for the files to say."""
    return bool(
        settings.layout
        and settings.dimensions
        and settings.people
        and settings.up
        and (settings.model_fps or settings.fps)
    )


def settle(sightings: Sequence[Sighting], settings: SkeletonSettings) -> dict[str, Any]:
    """Values, as JSON, for the layout, dimensions, people, up and model_fps, where `settings` leave them open.

    Parameters
    ----------
    sightings
        Of all the files that can be read; at least one.
    settings
        What the user set, which stands.

    Returns
    -------
    dict
        To go on top of the `skeleton` section. Where the files allow two readings, `InputError` asks which is meant.

    Examples
    --------
    >>> settings = SkeletonSettings()
    >>> settle([sight(path, settings) for path in ("a.npy", "b.npy")], settings)["people"]  # doctest: +SKIP
    1
    """
    layout = settings.layout or _layout(sightings)
    fitting = [one for one in sightings if one.named or one.names or one.joints == layout.stored]
    found: dict[str, Any] = {
        "layout": layout.model_dump(mode="json"),
        "dimensions": settings.dimensions or _dimensions(fitting),
        "people": settings.people or min(max(one.people for one in fitting), 2),
    }
    if not settings.up and not layout.bones and (stated := sorted(one.up for one in fitting if one.up)):
        found["up"] = mode(stated)
    elif not settings.up and (free := [one for one in fitting if one.up is None]):
        rises = [one.fits[name][1:] for one in free if (name := one.named or layout.name) in one.fits] or [(0.0, 0.0)]
        found["up"] = geometry.up_axis(*(math.fsum(axis) / len(rises) for axis in zip(*rises, strict=True)))
    if not settings.model_fps and (rates := [one.fps for one in fitting if one.fps]):
        found["model_fps"] = float(f"{median_low(rates):.4g}")
    return found


def describe(sightings: Sequence[Sighting], settings: SkeletonSettings) -> dict[str, str]:
    """What the files were taken to be, in words, under the settled `settings`."""
    layout = settings.layout
    assert layout is not None
    lengths, crowds = [one.frames for one in sightings], Counter(one.people for one in sightings)
    flat = sum(one.dimensions == 2 for one in sightings)
    verbs = {people: "shows" if count == 1 else "show" for people, count in crowds.items()}
    shown = [f"{crowds[people]:,} {verbs[people]} {people}" for people in sorted(crowds)]
    rates = sorted({f"{one.fps:.3g}" for one in sightings if one.fps}, key=float)
    clock = " to ".join(dict.fromkeys(rates[:1] + rates[-1:]))
    joints = f"{layout.name}, {layout.stored} joints" if layout.bones else f"{layout.name} without bones"
    unused = max(one.unused for one in sightings)
    return {
        "layout": joints + f"; up to {unused} other joints in a file are passed over" * (unused > 0),
        "dimensions": f"{settings.dimensions}D" + f" ({flat:,} files have no depth)" * (0 < flat < len(sightings)),
        "up": ", ".join(sorted({str(up_of(one.up, settings)) for one in sightings})),
        "people": f"{settings.people} used; of the files, {', '.join(shown)}",
        "lengths": f"{min(lengths):,} to {max(lengths):,} frames, typically {median_low(lengths):,}",
        "clock": f"{clock} fps" if rates else "none, which cut clips do not need",
        "missing joints": f"{math.fsum(one.missing for one in sightings) / len(sightings):.1%}",
        "frames without the first person": f"{1 - sum(one.seen for one in sightings) / sum(lengths):.1%}",
    }


def _layout(sightings: Sequence[Sighting]) -> Layout:
    """That of most files: by their joints' names, or else by their bodies' proportions, or else without bones."""
    kinds = Counter((one.named or "", one.joints, one.names) for one in sightings)
    named, count, text = kind = min(kinds, key=lambda kind: (-kinds[kind], kind))
    if named:
        return built_in_layouts()[named]
    names = tuple(text.split("\n")) if text else ()
    if layout := _by_proportions([one for one in sightings if ("", one.joints, one.names) == kind and not one.named]):
        return layout.model_copy(update={"joints": names + layout.joints[len(names) :]})
    if names:  # A long table leaves out the joints that were never found.
        others = [tuple(other.split("\n")) for _, _, other in kinds]
        fuller = [other for other in others if set(map(spelling, names)) < set(map(spelling, other))]
        names = max(fuller, key=lambda other: (len(other), other), default=names)
    if not 2 <= count <= MOST_JOINTS:
        raise InputError(
            f"The poses have {count} joints, and from 2 to {MOST_JOINTS} are needed. "
            "To use some of many, name them in a TOML file and give it as skeleton.layout."
        )
    return boneless_layout(names or [str(joint) for joint in range(count)])


def _by_proportions(sightings: Sequence[Sighting]) -> Layout | None:
    """The built-in layout in which these clips, which all have the same joints, look like people."""
    if _UNMISTAKABLE in sightings[0].fits and not sightings[0].names:
        return built_in_layouts()[_UNMISTAKABLE]
    misfits = {name: [one.fits[name][0] for one in sightings] for name in sightings[0].fits}
    judged = {name: [value for value in values if value is not None] for name, values in misfits.items()}
    ranked = sorted((median(values), name) for name, values in judged.items() if values)
    if not ranked or ranked[0][0] > geometry.FITS:
        return None
    if len(close := [name for value, name in ranked if value < ranked[0][0] + geometry.CLEARLY]) > 1:
        count = sightings[0].joints
        raise InputError(f"The {count} joints fit {' and '.join(close)}. Say which: --set skeleton.layout=NAME.")
    return built_in_layouts()[ranked[0][1]]


def _dimensions(sightings: Sequence[Sighting]) -> int:
    thirds = Counter(one.third for one in sightings)
    if any(one.dimensions == 2 for one in sightings) or 2 * thirds["score"] > len(sightings):
        return 2
    if 2 * thirds["depth"] < len(sightings):
        raise InputError(
            "The third number of each joint lies from 0 to 1, and may be depth or a confidence. "
            "Say which: --set skeleton.dimensions=3 for depth, or 2 for a confidence."
        )
    return 3
