"""What a user waits for: every verb, as a command and from Python, on an input and on ten times as much."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import hardist
from benchmarks.measure import Row, data_folder, seconds, timed_command
from hardist.datasets.drawn import draw_skeletons, draw_videos


class Call(NamedTuple):
    what: str
    verb: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def as_command(self) -> float:
        arguments = chain.from_iterable(own if isinstance(own, list) else [own] for own in self.arguments)
        options = (f"--{name}={value}" for name, value in self.options.items())
        return timed_command(self.verb.replace("_", "-"), *arguments, *options)[0]

    def from_python(self) -> float:
        quiet = {} if self.verb == "status" else {"quiet": True}
        return seconds(partial(getattr(hardist, self.verb), *self.arguments, **self.options, **quiet))


def measure() -> Iterator[Row]:
    yield Row("`hardist --help`", f"{min(timed_command('--help') for _ in range(3))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as name:
        small, large = (_draw(Path(name, str(scale)), scale) for scale in (1, 10))
        for call in _calls(small, "warm"):  # Compiles loops, converts networks, and imports what a program has.
            call.from_python()
        sides = [_calls(folder, way) for way in ("command", "python") for folder in (small, large)]
        for calls in zip(*sides, strict=True):
            times = *map(Call.as_command, calls[:2]), *map(Call.from_python, calls[2:])
            yield Row(
                calls[0].what, "{:.1f} s, and {:.1f} s for ten times; from Python {:.1f} and {:.1f}".format(*times)
            )


def _draw(folder: Path, scale: int) -> Path:
    draw_videos(folder / "clips", people=2, takes=scale)
    draw_skeletons(folder / "poses", people=2, takes=scale)
    draw_skeletons(folder / "recordings", people=2, takes=scale, untrimmed=True)
    draw_skeletons(folder / "new", people=2, takes=scale, untrimmed=True, seed=1)
    people = sorted(data_folder().glob("weizmann_colour/*/*"))[:: 30 // scale]
    (folder / "people.csv").write_text("\n".join(["path", *map(str, people)]))
    return folder


def _calls(folder: Path, way: str) -> Iterator[Call]:
    """Each has an OUT of its own, so that none finds the features of another."""
    clips, poses, recordings = (folder / name / "clips.csv" for name in ("clips", "poses", "recordings"))
    out = folder / way
    model, timelines, found = out / "model", out / "timelines", out / "segmented"
    yield Call("`check`, 12 videos", "check", (clips,), {})
    yield Call("`extract`, 12 videos", "extract", (clips,), {"out": out / "extracted"})
    yield Call("`run`, 12 videos", "run", (clips,), {"out": model})
    yield Call("`run` again, with nothing left to do", "run", (clips,), {"out": model})
    yield Call("`status`", "status", (model,), {})
    yield Call("`predict`, 12 videos", "predict", (model, clips), {})
    yield Call("`predict --out`", "predict", (model, clips), {"out": out / "predicted"})
    yield Call("`evaluate`", "evaluate", (model, clips), {"out": out / "evaluated"})
    yield Call("`suggest`", "suggest", (model, clips), {"out": out / "suggested", "count": 5})
    yield Call("`learn-filters`", "learn_filters", (clips,), {"out": out / "filters"})
    yield Call("`run`, 12 pose files", "run", (poses,), {"out": out / "pose"})
    yield Call("`run --task segment`, 2 pose recordings", "run", (recordings,), {"out": timelines, "task": "segment"})
    yield Call("`segment --out`", "segment", (timelines, recordings.parent), {"out": found})
    yield Call("`totals`", "totals", (found,), {"out": out / "summed"})
    yield Call("`evaluate` of labels", "evaluate", (found, recordings), {"out": out / "compared", "task": "segment"})
    yield Call("`suggest --minutes`", "suggest", (timelines, folder / "new"), {"out": out / "stretches", "minutes": 1})
    if find_spec("openvino"):
        yield Call("`poses`, 3 videos of people", "poses", (folder / "people.csv",), {"out": out / "tracks"})
    if find_spec("transformers"):
        classes = [f"a person does exercise {number}" for number in range(3 * int(folder.name))]
        yield Call("`zero-shot`, 3 classes", "zero_shot", (classes,), {"out": out / "named"})
        yield Call("`search`, 12 videos", "search", (clips,), {"out": out / "found", "text": "waving"})
        yield Call("a second `search`", "search", (clips,), {"out": out / "found", "text": "jumping"})
