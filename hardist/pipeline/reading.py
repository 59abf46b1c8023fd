"""From one clip's file to its features, for any number of inputs. This runs on workers."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.features import Features
from hardist.datasets.files import ClipFile
from hardist.errors import ClipError
from hardist.io import storage
from hardist.io.groups import DamagedError
from hardist.methods.base import Input, Method, Source
from hardist.pipeline.clip_map import read_guarded
from hardist.store.features import folder_name, object_name, read_features, write_features


class Extracted(NamedTuple):
    features: Features
    seconds: float
    """The processor time that this input alone would have needed."""


def extract_features(path: str, stretch: Stretch, inputs: Iterable[Input]) -> list[Extracted]:
    """Each input's features of a local file. Inputs with equal sources share one decoding."""
    inputs = list(inputs)
    results: dict[Input, Extracted] = {}
    for source in dict.fromkeys(own.source for own in inputs):
        sharing = [own for own in inputs if own.source == source]
        results.update(zip(sharing, _feed(source, path, stretch, sharing), strict=True))
    return [results[own] for own in inputs]


def _feed(source: Source, path: str, stretch: Stretch, inputs: Sequence[Input]) -> list[Extracted]:
    extractors = [own.extractor() for own in inputs]
    spent, started = np.zeros(len(inputs)), time.process_time()
    frames, before, blank = 0, None, True
    for item in source.read(path, stretch):
        blank = blank and not source.shows_something(item, before)
        frames, before = frames + 1, item
        for position, extractor in enumerate(extractors):
            spent[position] -= time.process_time()
            extractor.push(item)
            spent[position] += time.process_time()
    spent += time.process_time() - started - spent.sum()  # Each would have had to decode.

    whole_clip = {"frames": np.array(frames)} | ({"blank": np.array(True)} if blank else {})
    results = []
    for extractor, seconds in zip(extractors, spent.tolist(), strict=True):
        started = time.process_time()
        features = Features(whole_clip | extractor.finish())
        results.append(Extracted(features, seconds + time.process_time() - started))
    return results


def extract_file(file: ClipFile, inputs: Iterable[Input], timeout: float | None) -> list[Extracted]:
    """`extract_features` for a clip wherever it lies."""
    return read_guarded(file, timeout, extract_features, file.clip.stretch, list(inputs))


@dataclass(frozen=True, slots=True)
class FreshFeatures:
    """A handle on features that are kept nowhere. Each `load` extracts them."""

    file: ClipFile
    method: Method
    timeout: float | None

    def load(self) -> Features:
        extracted = extract_file(self.file, self.method.inputs.values(), self.timeout)
        return self.method.fused(one.features for one in extracted)


@dataclass(frozen=True)
class FeatureStore:
    url: str
    timeout: float | None

    def object_url(self, file: ClipFile, folder: str) -> str:
        return storage.join(self.url, object_name(folder, file.identity))

    def fill(self, file: ClipFile, inputs: Mapping[str, Input]) -> dict[str, Extracted]:
        """Extract and store one clip's features, for inputs named by their folder in the store."""
        if not inputs:
            return {}
        results = dict(zip(inputs, extract_file(file, inputs.values(), self.timeout), strict=True))
        for folder, extracted in results.items():
            write_features(self.object_url(file, folder), extracted.features)
        return results

    def marker(self) -> str:
        """The URL of a file by which workers prove that they see the store."""
        storage.write_bytes(url := storage.join(self.url, "hardist-features.json"), b"{}")
        return url

    def handles(self, files: Sequence[ClipFile], method: Method) -> list["StoredFeatures"]:
        folders = [folder_name(own) for own in method.inputs.values()]
        return [StoredFeatures(self, file, method, folders) for file in files]


@dataclass(frozen=True, slots=True)
class StoredFeatures:
    """A handle on stored features. An object that turns out to be absent or damaged is made on the spot."""

    store: FeatureStore
    file: ClipFile
    method: Method
    folders: Sequence[str]

    def load(self) -> Features:
        return self.method.fused(map(self._load_part, self.folders, self.method.inputs.values()))

    def _load_part(self, folder: str, own: Input) -> Features:
        try:
            return read_features(self.store.object_url(self.file, folder))
        except DamagedError:
            try:
                return self.store.fill(self.file, {folder: own})[folder].features
            except ClipError as error:
                raise ClipError(f"The features of {self.file.clip.name} must be made again, and {error}") from None
