"""Fingerprints of what a model was trained on, by which `evaluate` knows those clips again. They reveal no names."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Pool
from hardist.datasets.files import ClipFile, Failure
from hardist.io import storage
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.session import Session

_LITTLE = 200 << 20
"""Bytes that are read here sooner than a cluster starts."""


def provenance(session: Session, files: Sequence[ClipFile]) -> Arrays:
    """For `Model.provenance`: the distinct fingerprints of the `files`' contents and of their `groups`."""
    groups = (file.clip.group for file in files if file.clip.group is not None)
    return {"files": np.unique(_file_prints(session, files)), "groups": np.unique(_prints(groups))}


def overlap_caveats(session: Session, trained_on: Arrays, files: Sequence[ClipFile], unit: str = "clips") -> list[str]:
    """Sentences for the headline, if the model has met any of these files or their groups."""
    if not trained_on:
        return [f"This model does not record what it was trained on. The score is flattered if it met these {unit}."]
    caveats = []
    if met := np.isin(_file_prints(session, files), trained_on["files"]).sum():
        caveats.append(f"{met} of the {len(files)} {unit} are from files that the model was trained on")
    groups = {file.clip.group for file in files if file.clip.group is not None}
    if met := np.isin(_prints(groups), trained_on["groups"]).sum():
        caveats.append(f"{met} of the {len(groups)} groups have the name of one that the model was trained on")
    return [f"{caveat}, which flatters the score." for caveat in caveats]


def _file_prints(session: Session, files: Sequence[ClipFile]) -> np.ndarray:
    distinct = list({file.url: file for file in files}.values())

    def compute() -> list[str]:
        unread = sum(file.size for file in distinct if storage.is_local(file.url))
        sums = map_clips(Pool() if unread < _LITTLE else session.pool, _checksum, distinct)
        return ["" if isinstance(one, Failure) else one for one in sums]

    kept = session.checkpoints("checksums", [(file.url, file.size, file.version) for file in distinct])
    sums = dict(zip((file.url for file in distinct), kept.cached_json("checksums", compute), strict=True))
    return _prints(sums[file.url] for file in files)


def _checksum(file: ClipFile) -> str:
    """MD5, since that is what an object store's ETag holds: a copy there is known again without being read."""
    if storage.is_local(file.url) and not file.folder:
        with open(file.url, "rb") as opened:
            return hashlib.file_digest(opened, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    tag = file.version.strip('"')
    return tag if re.fullmatch(r"[0-9a-f]{32}(-\d+)?", tag) else f"{storage.public(file.url)} {file.size}"


def _prints(texts: Iterable[str]) -> np.ndarray:
    digests = (hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")
