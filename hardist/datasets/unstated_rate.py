"""The rate at which Label Studio counted frames, where nothing that came with its export states it."""

import math
from collections.abc import Sequence

from hardist.core.clips import Dataset
from hardist.datasets.matching import Matched, measure_video
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.label_studio import DEFAULT_RATE, SAVE_CONFIG

_TYPED_RATES = (DEFAULT_RATE, 25, 30, 50, 60)
_MOST_MEASURED = 20


def convert_unstated_rates(found: Sequence[Matched], dataset: Dataset) -> None:
    """Put events that are counted at an unstated rate into seconds, or stop if the videos leave that rate in doubt.

    A project has one rate: the default, or one that somebody typed to suit the videos. A rate is ruled out if it would
    put an event past the end of its video.
    """
    by_source: dict[str, list[Matched]] = {}
    for matched in found:
        if matched.observation.unit == "unstated":
            by_source.setdefault(matched.source, []).append(matched)
    for source, project in by_source.items():
        rates = _possible_rates(project)
        if len(rates) != 1:
            choice = f"It could be {' or '.join(f'{rate:g}' for rate in rates)}. " if rates else ""
            raise InputError(
                f"{storage.public(source)} counts frames at the frameRate of its Label Studio project, which is "
                f"{DEFAULT_RATE} unless it was set, and which an export leaves out. {choice}{SAVE_CONFIG}"
            )
        (rate,) = rates
        dataset.reading.append(f"Label Studio's frames are counted at {rate:g} a second, the only rate that fits.")
        for observation in (matched.observation for matched in project):
            observation.unit = "seconds"
            observation.events = [e._replace(start=e.start / rate, end=e.end / rate) for e in observation.events]


def _possible_rates(project: Sequence[Matched]) -> list[float]:
    video_rates = []
    least = 0.0
    for matched in project[:: math.ceil(len(project) / _MOST_MEASURED)]:
        length, rate = measure_video(matched.urls[0])
        if not length:
            return []
        video_rates.append(rate)
        least = max([least, *((event.end - 1) / length for event in matched.observation.events)])
    typed = [rate for rate in _TYPED_RATES if rate <= max(*video_rates, DEFAULT_RATE) * 1.01]
    # Of rates that are nearly the same, such as 29.97 and 30, the videos' own is kept. The default is exact.
    distinct = {round(rate): rate for rate in (*typed, *video_rates, DEFAULT_RATE)}
    return sorted(rate for rate in distinct.values() if rate * 1.002 >= least)
