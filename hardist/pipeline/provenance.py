"""Whether the data that scores a model is new to it: not what it was trained on, and not its own output.

A model keeps only hashes of its training files' contents and names, and of their groups.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Dataset
from hardist.core.pool import Pool
from hardist.core.segments import Timeline
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.fingerprints import Fingerprints, fingerprints
from hardist.datasets.pose_names import recording_name
from hardist.io import storage
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.session import Session

_LITTLE = 200 << 20
"""Bytes that are read here sooner than a cluster starts."""
_LEAST_MATCHES = 3


def provenance(session: Session, files: Sequence[ClipFile]) -> Arrays:
    """Make `Model.provenance` from the files that it is trained on."""
    known = _fingerprints_by_url(session, files, download=False)
    names = [storage.basename(url) for url, found in known.items() if not found.has_source]
    texts = {
        "files": [content for found in known.values() for content in found.contents],
        "groups": [file.clip.group for file in files if file.clip.group is not None],
        "file_names": names,
        "recording_names": list(map(recording_name, names)),
    }
    return {name: np.unique(_hashes(listed)) for name, listed in texts.items()}


def overlap_caveats(session: Session, trained_on: Arrays, files: Sequence[ClipFile], unit: str = "clips") -> list[str]:
    """Write sentences for the headline, if the model has met any of these recordings or their groups."""
    if not trained_on:
        return [f"This model does not record what it was trained on. The score is flattered if it met these {unit}."]
    hashes = {name: set(array.tolist()) for name, array in trained_on.items()}

    def has_met(what: str, *texts: str) -> bool:
        return not hashes.get(what, set()).isdisjoint(_hashes(texts).tolist())

    same, namesakes = set(), set()
    for url, found in _fingerprints_by_url(session, files, download=True).items():
        name = storage.basename(url)
        if has_met("files", *found.contents):
            same.add(url)
        # Contents cannot be compared between formats, such as a video and DeepLabCut's poses of it.
        elif (
            not found.has_source
            and has_met("recording_names", recording_name(name))
            and not has_met("file_names", name)
        ):
            namesakes.add(url)

    caveats = []
    if count := sum(file.url in same for file in files):
        caveats.append(f"{count} of the {len(files)} {unit} are from footage that the model was trained on")
    if count := sum(file.url in namesakes for file in files):
        caveats.append(f"{count} of the {len(files)} {unit} are named after footage that the model was trained on")
    groups = {file.clip.group for file in files if file.clip.group is not None}
    if count := sum(has_met("groups", group) for group in groups):
        caveats.append(f"{count} of the {len(groups)} groups have the name of one that the model was trained on")
    return [f"{caveat}, which flatters the score." for caveat in caveats]


def unchanged_label_caveats(dataset: Dataset, files: Sequence[ClipFile], is_same: Sequence[bool]) -> list[str]:
    """Write a sentence for the headline, if labels of clips began as hardist's answers and are still this model's."""
    count = sum(same and file.clip.url in dataset.model_labelled for file, same in zip(files, is_same, strict=True))
    return _own_output(count, len(files), "labels")


def unchanged_bout_caveats(dataset: Dataset, pairs: Iterable[tuple[Timeline, Timeline]]) -> list[str]:
    """Write a sentence for the headline, if labelled bouts are the very bouts that the model finds.

    `pairs` has each recording's truth and what was found. A person hardly ever picks the model's frames for both ends,
    so many such bouts are its own output even in a file that does not say so.
    """
    total = matches = exported = 0
    for truth, found in pairs:
        count = len(_bouts(truth) & _bouts(found))
        total += len(truth.segments)
        matches += count
        exported += count if truth.url in dataset.model_labelled else 0
    return _own_output(matches if matches >= max(total / 2, _LEAST_MATCHES) else exported, total, "labelled bouts")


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
        unread = sum(file.size for file in distinct if download or storage.is_local(file.url))
        outcomes = map_clips(Pool() if unread < _LITTLE else session.pool, fingerprints, distinct, download)
        return [Fingerprints([]) if isinstance(outcome, Failure) else outcome for outcome in outcomes]

    kept = session.checkpoints("fingerprints", download, [(file.url, file.size, file.version) for file in distinct])
    found = kept.cached_json("fingerprints", compute)
    return {file.url: Fingerprints(*fields) for file, fields in zip(distinct, found, strict=True)}


def _hashes(texts: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")
