"""What a set of pose files is. Workers make a `Sighting` of each clip, and all of those together settle the settings.

Nothing here depends on the order of the clips.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median, median_low
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hardist.core.clips import WHOLE, Stretch
from hardist.core.tracks import Axis
from hardist.errors import InputError
from hardist.readers.poses import geometry, matching
from hardist.readers.poses.layouts import MOST_JOINTS, Layout, boneless_layout, built_in_layouts, spelling
from hardist.readers.poses.reading import people_of, read_tracks
from hardist.readers.poses.settings import SkeletonSettings
from hardist.readers.poses.tracking import together

T = TypeVar("T", int, str, tuple[str, ...])

_UNMISTAKABLE = "mediapipe33"
"""No other layout in use has as many joints."""


class Fit(NamedTuple):
    """How a clip's first person looks in one layout."""

    misfit: float
    rise: tuple[float, float]


class Sighting(NamedTuple):
    """What one clip shows."""

    joints: tuple[str, ...]
    """Their names, or their numbers from 0."""
    named: str | None
    """The layout that was given, or the built-in one that the names show."""
    fits: dict[str, Fit]
    """For that layout, or else for each built-in one of the right size."""
    dimensions: int
    doubtful_depth: bool
    """Whether the third number of an array may as well be a score."""
    up: Axis | None
    fps: float | None
    people: int
    """How many are there at the same time as the first, who counts too."""
    frames: int
    missing: float
    """The share of the first person's joints that were not found, in the frames that show them."""


def sight(path: str, settings: SkeletonSettings, stretch: Stretch = WHOLE, person: str | None = None) -> Sighting:
    """Look at one clip of a local file. Raises `ClipError` if the file is at fault."""
    tracks = read_tracks(path, settings)
    start, end, (first, *others) = people_of(tracks, settings, stretch, person)
    names = tracks.joint_names
    layout = settings.layout or matching.layout_by_names(names)
    if layout:
        joints = matching.in_layout(first.joints, names, layout)
        fits = {layout.name: Fit(0.0, geometry.rise(joints, layout))}
    else:
        joints = matching.in_numbered_order(first.joints, names)
        names = () if matching.joint_numbers(names) else names
        sized = [each for each in geometry.layouts_of_size(joints.shape[1]) if matching.agree_with_order(names, each)]
        fits = {each.name: Fit(geometry.misfit(joints, each), geometry.rise(joints, each)) for each in sized}
    unlabelled = joints.shape[-1] == 3 and not (tracks.joint_names or tracks.up or settings.dimensions)
    doubtful = unlabelled and geometry.could_be_scores(joints[..., 2]) and geometry.unsteadiness(joints) >= 1
    return Sighting(
        joints=names or _numbers(joints.shape[1]),
        named=layout and layout.name,
        fits=fits,
        dimensions=joints.shape[-1],
        doubtful_depth=doubtful,
        up=tracks.up,
        fps=tracks.fps,
        people=1 + sum(together(first, other) for other in others if person is None),
        frames=end - start,
        missing=float(np.isnan(joints[..., 0]).mean()),
    )


def is_settled(settings: SkeletonSettings) -> bool:
    """Whether the settings leave nothing for the files to say."""
    return bool(settings.layout and settings.dimensions and settings.people and settings.up)


def settle(sightings: Sequence[Sighting], settings: SkeletonSettings) -> dict[str, Any]:
    """Values, as JSON, for the layout, dimensions, people, up and fps, where `settings` leave them open.

    Parameters
    ----------
    sightings
        Of all the clips that can be read; at least one.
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
    fitting = [one for one in sightings if one.named or _may_be(one, layout)]
    found: dict[str, Any] = {
        "layout": layout.model_dump(mode="json"),
        "dimensions": settings.dimensions or _dimensions(fitting),
        "people": settings.people or min(max(one.people for one in fitting), 2),
    }
    if not settings.up and (free := [one for one in fitting if one.up is None]):
        rises = [one.fits[name].rise for one in free if (name := one.named or layout.name) in one.fits] or [(0.0, 0.0)]
        found["up"] = geometry.up_axis(*(math.fsum(axis) / len(rises) for axis in zip(*rises, strict=True)))
    if "fps" not in settings.model_fields_set and (rates := [one.fps for one in fitting if one.fps]):
        found["fps"] = float(f"{median_low(rates):.4g}")
    return found


def describe(sightings: Sequence[Sighting], settings: SkeletonSettings) -> dict[str, str]:
    """What the clips were taken to be, in words, under the settled `settings`."""
    layout = settings.layout
    assert layout is not None
    lengths, crowds = [one.frames for one in sightings], Counter(one.people for one in sightings)
    flat = sum(one.dimensions == 2 for one in sightings)
    rates = sorted({f"{one.fps:.3g}" for one in sightings if one.fps}, key=float)
    clock = " to ".join(dict.fromkeys(rates[:1] + rates[-1:]))
    return {
        "layout": f"{layout.name}, {layout.stored} joints" if layout.bones else f"{layout.name} without bones",
        "dimensions": f"{settings.dimensions}D" + f" ({flat:,} clips have no depth)" * (0 < flat < len(sightings)),
        "up": ", ".join(sorted({str(one.up or settings.up) for one in sightings})),
        "people": f"{settings.people} used; "
        + ", ".join(f"{count:,} clips show {people}" for people, count in sorted(crowds.items())),
        "lengths": f"{min(lengths):,} to {max(lengths):,} frames, typically {median_low(lengths):,}",
        "clock": f"{clock} fps, by the files' own times" if rates else f"{settings.fps:g} fps, by skeleton.fps",
        "missing joints": f"{math.fsum(one.missing for one in sightings) / len(sightings):.1%}",
    }


def _numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _commonest(values: Iterable[T]) -> T:
    counts = Counter(values)
    return min(counts, key=lambda value: (-counts[value], value))


def _may_be(sighting: Sighting, layout: Layout) -> bool:
    return len(sighting.joints) == layout.stored or set(sighting.joints) <= set(layout.joints)


def _layout(sightings: Sequence[Sighting]) -> Layout:
    """That of most clips: by their joints' names, or else by their bodies' proportions, or else without bones."""
    known = built_in_layouts()
    named = [one.named for one in sightings if one.named]
    if 2 * len(named) >= len(sightings):
        return known[_commonest(named)]
    unnamed = [one for one in sightings if not one.named]
    joints = _commonest(one.joints for one in unnamed)
    numbered = joints == _numbers(len(joints))
    if layout := _by_proportions([one for one in unnamed if one.joints == joints]):
        return layout if numbered else layout.model_copy(update={"joints": joints + layout.joints[layout.stored :]})
    if not numbered:  # A long table leaves out the joints that were never found.
        own = set(map(spelling, joints))
        fuller = [other for other in {one.joints for one in unnamed} if own < set(map(spelling, other))]
        joints = max(fuller, key=lambda other: (len(other), other), default=joints)
    if not 2 <= len(joints) <= MOST_JOINTS:
        raise InputError(
            f"The poses have {len(joints)} joints, and from 2 to {MOST_JOINTS} are needed. "
            "To use some of many, name them in a TOML file and give it as skeleton.layout."
        )
    return boneless_layout(joints)


def _by_proportions(sightings: Sequence[Sighting]) -> Layout | None:
    """The built-in layout in which these clips, which all have the same joints, look like people."""
    if _UNMISTAKABLE in sightings[0].fits:
        return built_in_layouts()[_UNMISTAKABLE]
    misfits = {name: [one.fits[name].misfit for one in sightings] for name in sightings[0].fits}
    judged = {name: [value for value in values if not math.isnan(value)] for name, values in misfits.items()}
    ranked = sorted((median(values), name) for name, values in judged.items() if values)
    if not ranked or ranked[0][0] > geometry.FITS:
        return None
    if len(close := [name for value, name in ranked if value < ranked[0][0] + geometry.CLEARLY]) > 1:
        count = len(sightings[0].joints)
        raise InputError(f"The {count} joints fit {' and '.join(close)}. Say which: --set skeleton.layout=NAME.")
    return built_in_layouts()[ranked[0][1]]


def _dimensions(sightings: Sequence[Sighting]) -> int:
    if any(one.dimensions == 2 for one in sightings):
        return 2
    if 2 * sum(one.doubtful_depth for one in sightings) > len(sightings):
        raise InputError(
            "The third number of each joint lies from 0 to 1, and may be depth or a confidence. "
            "Say which: --set skeleton.dimensions=3 for depth, or 2 for a confidence."
        )
    return 3
