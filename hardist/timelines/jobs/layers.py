"""The DATA of `totals`: the OUT of `segment`, labels, and tables that describe recordings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from hardist.core.clips import Clip, Dataset, Kind
from hardist.datasets.folders import suffix
from hardist.datasets.manifest import read_manifest
from hardist.datasets.manifest_table import read_manifest_table
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.registry import format_of
from hardist.readers.suffixes import TABLE_SUFFIXES
from hardist.store.claims import MARKER
from hardist.store.results import edited_result
from hardist.timelines.jobs.saved_timelines import SavedTimelines, has_timelines, load_timelines

Loader = Callable[[Sequence[str], Kind | None], Dataset]
"""Loads manifests and annotation files as one data set, preferring recordings of the given kind."""


@dataclass(frozen=True)
class Segmented:
    """The OUT of `segment`."""

    saved: SavedTimelines
    corrections: Dataset | None
    """Its table of segments, if someone has edited that."""


@dataclass(frozen=True)
class Descriptions:
    """A table with no labels, which adds columns such as `diet` to the recordings of earlier DATA."""

    name: str
    clips: Sequence[Clip]


Layer = Segmented | Descriptions | Dataset


def read_layers(places: Sequence[str], load: Loader) -> list[Layer]:
    """Read each DATA, but no recording. Labels that follow one another become one data set."""
    layers: list[Layer] = []
    kind = None
    for reader, alike in groupby(map(_whole_out, places), lambda place: _reader_of(storage.absolute(place))):
        if reader is None:
            layers.append(load(list(alike), kind))
        else:
            layers += [reader(storage.absolute(place), load) for place in alike]
        if isinstance(layers[-1], Segmented):
            kind = layers[-1].saved.kind
    if all(isinstance(layer, Descriptions) for layer in layers):
        raise InputError(
            "DATA has no labels. Give the OUT of segment, annotation files, or a manifest with the columns path, "
            "label, start and end."
        )
    return layers


def datasets_of(layers: Sequence[Layer]) -> list[Dataset]:
    """List the labels whose recordings must be opened for their clocks."""
    labels = (layer.corrections if isinstance(layer, Segmented) else layer for layer in layers)
    return [dataset for dataset in labels if isinstance(dataset, Dataset)]


def _whole_out(place: str) -> str:
    """Take an OUT's own table of segments for that OUT, which also knows the recordings in which nothing was found."""
    url = storage.absolute(place)
    is_table = storage.basename(url) in ("segments.csv", "segments.parquet")
    return storage.parent(url) if is_table and has_timelines(storage.parent(url)) else place


def _reader_of(url: str) -> Callable[[str, Loader], Layer] | None:
    """Choose how to read a DATA. None stands for labels."""
    if storage.file_info(url):
        is_plain_table = suffix(url) in TABLE_SUFFIXES and not format_of(url)
        return _read_descriptions if is_plain_table and _only_describes(url) else None
    return _read_segmented if storage.file_info(storage.join(url, MARKER)) else None


def _only_describes(url: str) -> bool:
    """Tell whether a table lists whole files, and has no labels."""
    try:
        read_manifest_table(url, labelled=True, reading=[])
    except InputError:
        with suppress(InputError):
            return all(clip.stretch.is_whole for clip in read_manifest(url, labelled=False).clips)
    return False


def _read_descriptions(url: str, _load: Loader) -> Descriptions:
    return Descriptions(storage.public(url), read_manifest(url, labelled=False).clips)


def _read_segmented(out: str, load: Loader) -> Segmented:
    if not has_timelines(out):
        raise InputError(
            f"{storage.public(out)} holds no timelines that totals can read. Run segment with this folder as --out "
            "(again, if an earlier release wrote it), or give a table or an export within it."
        )
    saved, edited = load_timelines(out), edited_result(out, "segments.csv")
    return Segmented(saved, _read_corrections(edited, saved, load) if edited else None)


def _read_corrections(table: str, saved: SavedTimelines, load: Loader) -> Dataset:
    """Read an edited table of segments. Its paths are those of the input, so they lead to the files that were read."""
    urls_by_path: dict[str, set[str]] = {}
    for timeline in saved.timelines:
        urls_by_path.setdefault(timeline.path, set()).add(timeline.url)

    def as_segmented(clip: Clip) -> Clip:
        url, *others = urls_by_path.get(clip.path, {clip.url})
        if others:
            raise InputError(
                f"{storage.public(table)} has been edited, and its path {clip.path} stands for several recordings. "
                "Give those rows their full paths."
            )
        return replace(clip, url=url, fps=saved.frame_rates.get(url) if saved.kind == "skeleton" else None)

    dataset = load([table], saved.kind)
    return replace(dataset, clips=list(map(as_segmented, dataset.clips)))
