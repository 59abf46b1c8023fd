"""BlazePose's two networks: where they come from, their digest, and their place in the machine's cache."""

import hashlib
import os
import re
import zipfile
import zlib
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hardist.errors import HardistError, InputError
from hardist.io import storage
from hardist.networks import runtime

PUBLISHER = (
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full/float16/1/"
    "pose_landmarker_full.task"
)
PUBLISHED = "babf28247ffed0a5"
"""The digest of the published networks, as Google's wheel has them."""
_PUBLISHED_TASK = "5134a3aad27a58b93da0088d431f366da362b44e3ccfbe3462b3827a839011b1"
"""SHA-256 of the file at `PUBLISHER`. It packs the same networks with other metadata, so it gets the same digest."""
VARIABLE = "HARDIST_POSE_WEIGHTS"
FROM_THE_WHEEL = (
    "The default networks are also in Google's wheel:\n"
    "  pip download --no-deps --python-version 3.11 mediapipe==0.10.21\n"
    "  hardist fetch-weights mediapipe-0.10.21-*.whl"
)

DETECTOR, LANDMARKS = "pose_detector.tflite", "pose_landmarks_detector.tflite"
_NETWORKS = DETECTOR, LANDMARKS
_NETWORK_OF = {
    DETECTOR: DETECTOR,
    LANDMARKS: LANDMARKS,
    "pose_detection.tflite": DETECTOR,
    "pose_landmark_full.tflite": LANDMARKS,
}
"""By its name in a `.task` file, or in the wheel."""
_ARCHIVE = re.compile(r"pose.*\.task|mediapipe.*\.whl")
_MOST_BYTES = 200 * 2**20


class Weights(NamedTuple):
    """A folder on this machine that holds `DETECTOR` and `LANDMARKS`, and the digest of the two."""

    folder: Path
    digest: str


def require_extra() -> None:
    """Explain how to install OpenVINO if it is absent."""
    if not find_spec("openvino"):
        raise InputError(
            'Finding people in video needs an extra. In your clone of hardist, run: pip install ".[poses]"'
        )


def find_weights(source: str = "", digest: str = "") -> Weights:
    """Find the networks in the machine's cache, and put them there if they are not.

    Parameters
    ----------
    source : str
        A path or URL of a `.task` file, of Google's wheel, or of a folder with either or with the two `.tflite` files.
        If empty: the variable `HARDIST_POSE_WEIGHTS`, or else the publisher's address.
    digest : str
        What the networks must be. If empty: whatever `source` holds, or without a source the published ones.

    Returns
    -------
    Weights

    Examples
    --------
    >>> find_weights("mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl").digest == PUBLISHED  # doctest: +SKIP
    True
    """
    if source and not digest:
        networks, digest = _read(source)
        return Weights(runtime.cached(f"blazepose-{digest}", lambda folder: _write(networks, folder)), digest)
    wanted = digest or PUBLISHED
    place = source or os.environ.get(VARIABLE) or PUBLISHER

    def fetch(folder: Path) -> None:
        networks, found = _read(place)
        if found != wanted:
            remedy = FROM_THE_WHEEL if wanted == PUBLISHED else "Name the right ones in tracking.weights."
            raise InputError(
                f"The pose networks in {storage.public(place)} have the digest {found}, and {wanted} is needed. "
                f"{remedy}"
            )
        _write(networks, folder)

    return Weights(runtime.cached(f"blazepose-{wanted}", fetch), wanted)


def digest_of(source: str) -> str:
    """Compute the digest of the networks at a path or URL. They are read once, unless a local file changes."""
    url = storage.absolute(source)
    return _digest_of(url, storage.file_info(url) if storage.is_local(url) else None)


@lru_cache(maxsize=8)
def _digest_of(url: str, _version: storage.FileInfo | None) -> str:
    return find_weights(url).digest


def _write(networks: dict[str, bytes], folder: Path) -> None:
    for name, content in networks.items():
        (folder / name).write_bytes(content)


def _read(source: str) -> tuple[dict[str, bytes], str]:
    """Read each network's bytes by name, and compute their digest."""
    url, shown = storage.absolute(source), storage.public(source)
    try:
        with TemporaryDirectory() as scratch, storage.using(storage.current_access().impatient()):
            files = _local_files(url, Path(scratch))
            networks = _networks(files, shown)
            is_published = any(path.suffix == ".task" and _sha256(path) == _PUBLISHED_TASK for path in files)
    except (HardistError, OSError) as error:
        if source == PUBLISHER:
            raise InputError(f"The pose networks cannot be fetched from {PUBLISHER}. {FROM_THE_WHEEL}") from None
        if isinstance(error, HardistError):
            raise
        raise InputError(
            f"The pose networks cannot be read from {shown}. Correct the path or URL, "
            "or put them on this machine with `hardist fetch-weights FILE`."
        ) from None
    return networks, PUBLISHED if is_published else hashlib.sha256(b"".join(networks.values())).hexdigest()[:16]


def _local_files(url: str, scratch: Path) -> list[Path]:
    """List the file at `url`, or those in its folder that may hold a network. Remote ones go to `scratch`."""
    if url.startswith(("http://", "https://")) or storage.file_info(url):
        urls = [url]
    else:
        names = sorted(storage.list_folder(url))
        if not names:
            raise FileNotFoundError(url)
        urls = [storage.join(url, name) for name in names if name in _NETWORK_OF or _ARCHIVE.fullmatch(name)]
    if storage.is_local(url):
        return [Path(each) for each in urls]
    copies = [scratch / (Path(storage.public(each)).name or "networks") for each in urls]
    for each, copy in zip(urls, copies, strict=True):
        storage.download(each, str(copy))
    return copies


def _networks(files: list[Path], shown: str) -> dict[str, bytes]:
    found = {_NETWORK_OF[path.name]: path.read_bytes() for path in files if path.name in _NETWORK_OF}
    archives = [path for path in files if zipfile.is_zipfile(path)] if len(found) < len(_NETWORKS) else []
    if len(archives) > 1:
        names = " and ".join(path.name for path in archives)
        raise InputError(f"{shown} holds {names}. Name the one file to take the pose networks from.")
    try:
        for path in archives:
            with zipfile.ZipFile(path) as archive:
                members = (member for member in archive.infolist() if member.file_size < _MOST_BYTES)
                named = {Path(member.filename).name: member for member in members}
                found |= {_NETWORK_OF[name]: archive.read(named[name]) for name in _NETWORK_OF if name in named}
    except (zipfile.BadZipFile, zlib.error):
        raise InputError(f"{shown} is damaged. Download it again.") from None
    if not all(found.get(network, b"")[4:8] == b"TFL3" for network in _NETWORKS):
        raise InputError(
            f"{shown} does not hold BlazePose's detector and landmark network. Name a whole pose_landmarker_*.task, "
            "the wheel of mediapipe 0.10.21 (later ones have no networks), or a folder with both .tflite files."
        )
    return {network: found[network] for network in _NETWORKS}


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
