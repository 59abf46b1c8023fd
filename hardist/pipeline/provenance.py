"""Whether the data that scores a model is new to it: not what it was trained on, and not its own output.

A model keeps only hashes of its training files' contents and names and of their groups, and the times that were
annotated.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clips import WHOLE, Clip, Dataset, Stretch
from hardist.core.digest import digest
from hardist.core.pool import Pool
from hardist.core.segments import Timeline
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.fingerprints import Fingerprints, fingerprints
from hardist.datasets.pose_names import recording_name
from hardist.io import storage
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.session import QUICKLY_HASHED, Session

_LEAST_MATCHES = 3
_ANNOTATED = "annotated"
_EVERYONE = ""


def provenance(session: Session, files: Sequence[ClipFile], labelled: Sequence[Timeline] = ()) -> Arrays:
    """Make `Model.provenance` from the files that it is trained on, and any timelines that are `labelled` in them."""
    known = _fingerprints_by_url(session, files, download=False)
    names = [storage.basename(url) for url, found in known.items() if not found.has_source]
    texts = {
        "files": [content for found in known.values() for content in found.contents],
        "groups": [file.clip.group for file in files if file.clip.group is not None],
        "file_names": names,
        "recording_names": list(map(recording_name, names)),
    }
    rows = [
        (alias, timeline.person or _EVERYONE, span)
        for timeline in labelled
        if timeline.url in known
        for alias in [*known[timeline.url].contents, recording_name(storage.basename(timeline.url))]
        for span in _annotated_seconds(timeline)
    ]
    annotated = {
        "recordings": _hashes(alias for alias, _, _ in rows),
        "people": _hashes(person for _, person, _ in rows),
        "seconds": np.array([span for _, _, span in rows]),
    }
    hashes = {name: np.unique(_hashes(listed)) for name, listed in texts.items()}
    return hashes | nest(**{_ANNOTATED: annotated if rows else {}})


def trained_stretches(session: Session, trained_on: Arrays, files: Sequence[ClipFile]) -> list[list[Stretch]]:
    """Give for each file the stretches that a model has learnt from: all of it, if the model does not say which."""
    annotated = part(trained_on, _ANNOTATED)
    everyone = _hashes([_EVERYONE])

    def stretches(aliases: Sequence[str], person: str | None) -> list[Stretch]:
        if not aliases or not annotated:
            return [WHOLE] if aliases else []
        rows = np.isin(annotated["recordings"], _hashes(aliases))
        if person is not None:
            rows &= np.isin(annotated["people"], [*everyone, *_hashes([person])])
        spans = np.unique(annotated["seconds"][rows], axis=0).tolist()
        return [Stretch(start, None if end == math.inf else end, "seconds") for start, end in spans]

    met = {url: aliases for url, _, aliases in _met_files(session, trained_on, files)}
    return [stretches(met.get(file.url, ()), file.clip.person) for file in files]


def is_new_to(session: Session, trained_on: Arrays, files: Sequence[ClipFile]) -> np.ndarray:
    """Mark the files of which a model surely met neither the footage nor the group."""
    if not trained_on:
        return np.zeros(len(files), bool)
    met = {url for url, _, _ in _met_files(session, trained_on, files)}
    groups = _met_groups(trained_on, files)
    return np.array([file.url not in met and file.clip.group not in groups for file in files], bool)


def content_keys(session: Session, files: Sequence[ClipFile]) -> np.ndarray:
    """Give each clip a hash of its file's content, its stretch and its person, which stays when the file is moved."""
    known = _fingerprints_by_url(session, files, download=False)
    return _hashes(digest(known[file.url].contents[:1] or file.url, replace(file.clip, path="").name) for file in files)


def overlap_caveats(session: Session, trained_on: Arrays, files: Sequence[ClipFile], unit: str = "clips") -> list[str]:
    """Write sentences for the headline, if the model has met any of these recordings or their groups."""
    if not trained_on:
        return [f"This model does not record what it was trained on. The score is flattered if it met these {unit}."]
    known_by = {url: how for url, how, _ in _met_files(session, trained_on, files)}
    caveats = []
    if count := sum(known_by.get(file.url) == "content" for file in files):
        caveats.append(f"{count} of the {len(files)} {unit} are from footage that the model was trained on")
    if count := sum(known_by.get(file.url) == "name" for file in files):
        caveats.append(f"{count} of the {len(files)} {unit} are named after footage that the model was trained on")
    groups = {file.clip.group for file in files if file.clip.group is not None}
    if count := len(_met_groups(trained_on, files)):
        caveats.append(f"{count} of the {len(groups)} groups have the name of one that the model was trained on")
    return [f"{caveat}, which flatters the score." for caveat in caveats]


def unchanged_label_caveats(dataset: Dataset, clips: Sequence[Clip], is_same: Sequence[bool]) -> list[str]:
    """Write a sentence for the headline, if labels of clips began as hardist's answers and are still this model's."""
    count = sum(same and clip.url in dataset.model_labelled for clip, same in zip(clips, is_same, strict=True))
    return _own_output(count, len(clips), "labels")


def unchanged_bout_caveats(dataset: Dataset, pairs: Iterable[tuple[Timeline, Timeline]]) -> list[str]:
    """Write a sentence for the headline, if labelled bouts are the very bouts that the model finds.

    `pairs` has each recording's truth and what was found. A person hardly ever picks the model's frames for both ends,
    so many such bouts are its own output even in a file that does not say so. A bout that fills its file is no sign.
    """
    total = matches = exported = 0
    for truth, found in pairs:
        same = _bouts(truth) & _bouts(found)
        total += len(truth.segments)
        matches += sum(end - start < truth.clock.frames for _, start, end in same)
        exported += len(same) if truth.url in dataset.model_labelled else 0
    are_many = matches >= max(total / 2, _LEAST_MATCHES)
    return _own_output(max(matches, exported) if are_many else exported, total, "labelled bouts")


def _annotated_seconds(timeline: Timeline) -> list[list[float]]:
    """Give the start and end of each annotated part. A whole recording goes from 0 to infinity."""
    parts = timeline.seen
    clock = timeline.clock
    if parts is None or parts.lengths.sum() == clock.frames:
        return [[0, math.inf]]
    return list(clock.seconds(np.column_stack([parts.start, parts.end])).tolist())


def _met_files(
    session: Session, trained_on: Arrays, files: Sequence[ClipFile]
) -> Iterator[tuple[str, Literal["content", "name"], list[str]]]:
    """Find the files that a model has met. Each comes as its URL, how it is known, and the texts it is known by."""
    hashes = {name: set(trained_on[name].tolist()) for name in trained_on if not name.startswith(_ANNOTATED)}

    def has_met(what: str, *texts: str) -> bool:
        return not hashes.get(what, set()).isdisjoint(_hashes(texts).tolist())

    for url, found in _fingerprints_by_url(session, files, download=True).items() if hashes else ():
        name = storage.basename(url)
        if has_met("files", *found.contents):
            yield url, "content", found.contents
        # Contents cannot be compared between formats, such as a video and DeepLabCut's poses of it.
        elif (
            not found.has_source
            and has_met("recording_names", recording_name(name))
            and not has_met("file_names", name)
        ):
            yield url, "name", [recording_name(name)]


def _met_groups(trained_on: Arrays, files: Sequence[ClipFile]) -> set[str]:
    groups = list({file.clip.group for file in files if file.clip.group is not None})
    return set(compress(groups, np.isin(_hashes(groups), trained_on.get("groups", ()))))


def _bouts(timeline: Timeline) -> set[tuple[str, int, int]]:
    return set(zip(timeline.actions, timeline.segments.start.tolist(), timeline.segments.end.tolist(), strict=True))


def _own_output(count: int, total: int, unit: str) -> list[str]:
    if not count:
        return []
    return [
        f"{count} of the {total} {unit} ({count / total:.0%}) are the model's own output, untouched, which flatters "
        "the score. Score it on labels that were made without it."
    ]


def _fingerprints_by_url(session: Session, files: Sequence[ClipFile], download: bool) -> dict[str, Fingerprints]:
    distinct = list({file.url: file for file in files}.values())

    def compute() -> list[Fingerprints]:
        size = sum(file.size for file in distinct if download or storage.is_local(file.url))
        outcomes = map_clips(Pool() if size < QUICKLY_HASHED else session.pool, fingerprints, distinct, download)
        return [Fingerprints([]) if isinstance(outcome, Failure) else outcome for outcome in outcomes]

    kept = session.checkpoints("fingerprints", download, [(file.url, file.size, file.version) for file in distinct])
    found = kept.cached_json("fingerprints", compute)
    return {file.url: Fingerprints(*fields) for file, fields in zip(distinct, found, strict=True)}


def _hashes(texts: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")
