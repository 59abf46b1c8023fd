"""From one clip's file to its features, for any number of methods. This runs on workers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Stretch
from hardist.datasets.files import ClipFile, local_path
from hardist.engine.sandbox import isolated
from hardist.errors import ClipError, HardistError
from hardist.io import storage
from hardist.methods.base import Method
from hardist.store.features import folder_name, object_name, read_features, write_features
from hardist.store.groups import DamagedError


def extract_arrays(methods: Sequence[Method], path: str, stretch: Stretch) -> list[tuple[Arrays, float]]:
    """Each method's features of a local file, with the processor time that it alone would have needed.

    Methods that read in the same way share one decoding.
    """
    results = {}
    readings = [method.reading() for method in methods]
    for reading in dict.fromkeys(readings):
        sharing = [position for position, own in enumerate(readings) if own == reading]
        extractors = {position: methods[position].extractor() for position in sharing}
        spent, frames, started = dict.fromkeys(sharing, 0.0), 0, time.process_time()
        for item in methods[sharing[0]].read(path, stretch):
            frames += 1
            for position, extractor in extractors.items():
                spent[position] -= time.process_time()
                extractor.push(item)
                spent[position] += time.process_time()
        decoding = time.process_time() - started - sum(spent.values())
        for position, extractor in extractors.items():
            started = time.process_time()
            arrays = {"frames": np.array(frames)} | extractor.finish()
            results[position] = arrays, decoding + spent[position] + time.process_time() - started
    return [results[position] for position in range(len(methods))]


def extract_file(
    methods: Sequence[Method], file: ClipFile, timeout: float | None, stretch: Stretch | None = None
) -> list[tuple[Arrays, float]]:
    """`extract_arrays` for a clip wherever it lies. With a `timeout`, a crash or a hang is caught as a `ClipError`."""
    return isolated(timeout, extract_arrays, methods, local_path(file), stretch or file.clip.stretch)


@dataclass(frozen=True)
class FeatureStore:
    url: str
    timeout: float | None

    def locate(self, file: ClipFile, folder: str) -> str:
        return storage.join(self.url, object_name(folder, file.identity))

    def fill(self, file: ClipFile, methods: dict[str, Method]) -> dict[str, tuple[Arrays, float]]:
        """Extract and store one clip's features, for methods named by their folder in the store."""
        if not methods:
            return {}
        results = dict(zip(methods, extract_file(list(methods.values()), file, self.timeout), strict=True))
        for folder, (arrays, _) in results.items():
            write_features(self.locate(file, folder), arrays)
        return results

    def marker(self) -> str:
        """The URL of a file by which workers prove that they see the store."""
        storage.write_bytes(url := storage.join(self.url, "hardist-features.json"), b"{}")
        return url

    def handles(self, files: Sequence[ClipFile], method: Method) -> list["StoredFeatures"]:
        folders = [folder_name(part) for part in method.parts()]
        return [StoredFeatures(self, file, method, folders) for file in files]


@dataclass(frozen=True, slots=True)
class StoredFeatures:
    """One clip's features. An object that turns out to be damaged or gone is made again on the spot."""

    store: FeatureStore
    file: ClipFile
    method: Method
    folders: Sequence[str]

    def load(self) -> Arrays:
        return self.method.joined(list(map(self._load_part, self.folders, self.method.parts())))

    def _load_part(self, folder: str, part: Method) -> Arrays:
        try:
            return read_features(self.store.locate(self.file, folder))
        except DamagedError:
            try:
                return self.store.fill(self.file, {folder: part})[folder][0]
            except ClipError as error:
                name = self.file.clip.name
                raise HardistError(f"The features of {name} are damaged, and now {error}. Then run again.") from None
