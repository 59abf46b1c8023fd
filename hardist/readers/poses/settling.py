"""Infer the skeleton settings of a data set. Workers summarise each file, and all summaries together decide.

Nothing here depends on the order of the files.
"""

import math
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from statistics import median, median_low, mode
from typing import Any, NamedTuple

import numpy as np

from hardist.core.tracks import Axis, Tracks
from hardist.errors import ClipError, InputError
from hardist.readers.poses import geometry, matching
from hardist.readers.poses.choosing import main_people, most_together
from hardist.readers.poses.layouts import MOST_JOINTS, Layout, boneless_layout, built_in_layouts, spelling
from hardist.readers.poses.reading import NobodyError, read_excerpt, read_tracks, up_of
from hardist.readers.poses.settings import SkeletonSettings

_UNMISTAKABLE = "mediapipe33"
"""No other layout in use has as many joints."""


class FileSummary(NamedTuple):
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


def summarise(path: str, settings: SkeletonSettings) -> FileSummary:
    """Summarise a local file for `infer_settings`, from an excerpt if that shows enough. A fault raises `ClipError`."""
    with suppress(ClipError):  # The whole file will show whether the fault is real, and on which line.
        if excerpt := read_excerpt(path, settings):
            summary = _summarise_tracks(excerpt, settings)
            if summary.people >= min(len(excerpt.people), 2):  # Otherwise two may be together somewhere else.
                return summary
    return _summarise_tracks(read_tracks(path, settings), settings)


def summarise_whole(path: str, settings: SkeletonSettings) -> FileSummary:
    """Summarise all of a local file, for `describe`."""
    return _summarise_version(path, os.stat(path).st_mtime_ns, settings)


@lru_cache(maxsize=1)  # Many clips in a row are often stretches of one file.
def _summarise_version(path: str, version: int, settings: SkeletonSettings) -> FileSummary:
    return _summarise_tracks(read_tracks(path, settings), settings)


def _summarise_tracks(tracks: Tracks, settings: SkeletonSettings) -> FileSummary:
    if not len(tracks.frame):
        raise NobodyError("Nobody is in any frame.")
    first = main_people(tracks)[0]
    names = tracks.joint_names
    is_open = first.joints.shape[-1] == 3 and not (names or tracks.up or settings.dimensions)
    third = geometry.third_number(first.joints) if is_open else "depth"
    coordinates = first.joints if third == "depth" else first.joints[..., :2]
    if layout := settings.layout or matching.layout_by_names(names):
        joints = matching.in_layout(coordinates, names, layout)
        candidates = [layout]
    else:
        joints = matching.in_numbered_order(coordinates, names)
        names = () if matching.joint_numbers(names) else names
        sized = geometry.layouts_of_size(joints.shape[1])
        candidates = [candidate for candidate in sized if matching.agree_with_order(names, candidate)]
    misfits = [math.nan if layout else geometry.misfit(joints, candidate) for candidate in candidates]
    return FileSummary(
        joints=joints.shape[1],
        names="" if layout else "\n".join(names),
        named=layout.name if layout else None,
        fits={
            candidate.name: (None if math.isnan(misfit) else round(misfit, 3), *geometry.rise(joints, candidate))
            for candidate, misfit in zip(candidates, misfits, strict=True)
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


def is_complete(settings: SkeletonSettings) -> bool:
    """Tell whether the settings leave nothing to infer from the files."""
    return bool(
        settings.layout
        and settings.dimensions
        and settings.people
        and settings.up
        and (settings.model_fps or settings.fps)
    )


def infer_settings(summaries: Sequence[FileSummary], settings: SkeletonSettings) -> dict[str, Any]:
    """Infer the layout, dimensions, people, up and model_fps, as JSON, where `settings` leave them open.

    Parameters
    ----------
    summaries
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
    >>> infer_settings([summarise(path, settings) for path in ("a.npy", "b.npy")], settings)["people"]  # doctest: +SKIP
    1
    """
    layout = settings.layout or _layout(summaries)
    fitting = [file for file in summaries if file.named or file.names or file.joints == layout.stored]
    found: dict[str, Any] = {
        "layout": layout.model_dump(mode="json"),
        "dimensions": settings.dimensions or _dimensions(fitting),
        "people": settings.people or min(max(file.people for file in fitting), 2),
    }
    if not settings.up and not layout.bones and (stated := sorted(file.up for file in fitting if file.up)):
        found["up"] = mode(stated)
    elif not settings.up and (free := [file for file in fitting if file.up is None]):
        rises = [file.fits[name][1:] for file in free if (name := file.named or layout.name) in file.fits] or [
            (0.0, 0.0)
        ]
        found["up"] = geometry.up_axis(*(math.fsum(axis) / len(rises) for axis in zip(*rises, strict=True)))
    if not settings.model_fps and (rates := [file.fps for file in fitting if file.fps]):
        found["model_fps"] = float(f"{median_low(rates):.4g}")
    return found


def describe(summaries: Sequence[FileSummary], settings: SkeletonSettings) -> dict[str, str]:
    """Say in words what the files were taken to be, under the inferred `settings`."""
    layout = settings.layout
    assert layout is not None
    lengths = [file.frames for file in summaries]
    crowds = Counter(file.people for file in summaries)
    flat = sum(file.dimensions == 2 for file in summaries)
    verbs = {people: "shows" if count == 1 else "show" for people, count in crowds.items()}
    shown = [f"{crowds[people]:,} {verbs[people]} {people}" for people in sorted(crowds)]
    rates = sorted({f"{file.fps:.3g}" for file in summaries if file.fps}, key=float)
    clock = " to ".join(dict.fromkeys(rates[:1] + rates[-1:]))
    joints = f"{layout.name}, {layout.stored} joints" if layout.bones else f"{layout.name} without bones"
    if unused := max(file.unused for file in summaries):
        joints += f"; up to {unused} other joints in a file are passed over"
    dimensions = f"{settings.dimensions}D"
    if 0 < flat < len(summaries):
        dimensions += f" ({flat:,} files have no depth)"
    return {
        "layout": joints,
        "dimensions": dimensions,
        "up": ", ".join(sorted({str(up_of(file.up, settings)) for file in summaries})),
        "people": f"{settings.people} used; of the files, {', '.join(shown)}",
        "lengths": f"{min(lengths):,} to {max(lengths):,} frames, typically {median_low(lengths):,}",
        "clock": f"{clock} fps" if rates else "none, which cut clips do not need",
        "missing joints": f"{math.fsum(file.missing for file in summaries) / len(summaries):.1%}",
        "frames without the first person": f"{1 - sum(file.seen for file in summaries) / sum(lengths):.1%}",
    }


def _layout(summaries: Sequence[FileSummary]) -> Layout:
    """Infer the layout of most files: by their joints' names, or else by their proportions, or else without bones."""
    kinds = Counter((file.named or "", file.joints, file.names) for file in summaries)
    kind = min(kinds, key=lambda kind: (-kinds[kind], kind))
    named, count, text = kind
    if named:
        return built_in_layouts()[named]
    names = tuple(text.split("\n")) if text else ()
    if layout := _by_proportions(
        [file for file in summaries if ("", file.joints, file.names) == kind and not file.named]
    ):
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


def _by_proportions(summaries: Sequence[FileSummary]) -> Layout | None:
    """Find the built-in layout in which these clips, which all have the same joints, look like people."""
    if _UNMISTAKABLE in summaries[0].fits and not summaries[0].names:
        return built_in_layouts()[_UNMISTAKABLE]
    misfits = {name: [file.fits[name][0] for file in summaries] for name in summaries[0].fits}
    judged = {name: [value for value in values if value is not None] for name, values in misfits.items()}
    ranked = sorted((median(values), name) for name, values in judged.items() if values)
    if not ranked or ranked[0][0] > geometry.FITS:
        return None
    if len(close := [name for value, name in ranked if value < ranked[0][0] + geometry.CLEARLY]) > 1:
        count = summaries[0].joints
        raise InputError(f"The {count} joints fit {' and '.join(close)}. Say which: --set skeleton.layout=NAME.")
    return built_in_layouts()[ranked[0][1]]


def _dimensions(summaries: Sequence[FileSummary]) -> int:
    """Choose 2D or 3D by what the third number looks like in most files."""
    thirds = Counter(file.third for file in summaries)
    if any(file.dimensions == 2 for file in summaries) or 2 * thirds["score"] > len(summaries):
        return 2
    if 2 * thirds["depth"] < len(summaries):
        raise InputError(
            "The third number of each joint lies from 0 to 1, and may be depth or a confidence. "
            "Say which: --set skeleton.dimensions=3 for depth, or 2 for a confidence."
        )
    return 3
