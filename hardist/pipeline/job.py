"""What the user asked for: a job file, the options on top of it, and the entries that they come to."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar, Literal

from pydantic import Field

from hardist.core.clips import Kind
from hardist.core.settings import Section, Settings, flatten
from hardist.engine.cluster import ClusterSettings
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.tables import read_text
from hardist.methods.base import Method
from hardist.methods.registry import DEFAULTS, create_method, find_recipe, kinds_taken, method_names
from hardist.pipeline.papers import Paper, read_paper
from hardist.store.models import model_url
from hardist.timelines.head.settings import TimelineSettings

TASKS = ("classify", "segment")


class RunSettings(Section):
    section: ClassVar[str] = "run"

    max_failures: float = Field(0.05, ge=0, le=1, description="The job fails if a larger share of clips is unreadable.")
    features: str | None = Field(None, description="A feature store to share between runs, in place of OUT/features.")
    clip_timeout: float = Field(120, gt=0, description="Seconds without a new frame after which a clip counts as hung.")
    outage_timeout: float = Field(600, ge=0, description="Seconds for which a storage outage is waited out.")
    format: Literal["csv", "parquet"] = Field("csv", description="Of the tables in OUT; `--format` sets it too.")
    modifiers: bool = Field(False, description="BORIS's modifiers make actions of their own, such as `groom (head)`.")
    previews: bool = Field(
        True, description="Keep a small copy in OUT of each recording that the report could not play otherwise."
    )


@dataclass(frozen=True)
class Entry:
    """One line of a run's results: a method under one set of settings."""

    label: str
    method: Method
    optimistic: bool = False
    """Whether it chooses on the clips that score it, as one of the papers does."""
    varied: Mapping[str, Any] = field(default_factory=dict)
    """Its place in a sweep."""


@dataclass(frozen=True)
class Variant:
    label: str | None
    method: str | None
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    dataset: str | None
    task: str | None
    """None until it is inferred from the data, unless the user chose one."""
    variants: list[Variant]
    swept: bool
    from_file: Mapping[str, Any] = field(repr=False)
    overrides: Mapping[str, Any] = field(repr=False)
    access: storage.Access = field(default_factory=storage.Access)
    paper: Paper | None = None

    @property
    def settings(self) -> Settings:
        return Settings().updated(self.from_file).updated(self.overrides)

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of file that the first named method takes, the usual one first. With none named, all."""
        named = [variant.method for variant in self.variants if variant.method]
        return kinds_taken(named[0]) if named else list(DEFAULTS)

    @property
    def kind(self) -> Kind | None:
        """The kind of file that the named methods need, if they leave no choice."""
        return self.kinds[0] if len(self.kinds) == 1 else None

    def unused(self, entries: Iterable[Entry]) -> list[str]:
        """List the sections that the user set and that none of these entries reads."""
        used = _by_name(kind for entry in entries for kind in entry.method.sections)
        return [name for name in self.settings.sections if name not in used]

    def entries(self, kind: Kind, facts: Mapping[str, Any]) -> list[Entry]:
        """Create an entry for each variant. `facts` are the data set's own settings."""
        entries = []
        for variant in self.variants:
            settings = (
                Settings().updated(facts).updated(self.from_file).updated(variant.settings).updated(self.overrides)
            )
            method = create_method(variant.method or DEFAULTS[kind], settings, kind)
            check_settings(settings, method.sections)
            entries.append(Entry(variant.label or method.name, method, varied=variant.settings if self.swept else {}))
        files = [model_url("", entry.label).casefold() for entry in entries]
        if repeated := [entry.label for entry, file in zip(entries, files, strict=True) if files.count(file) > 1]:
            raise InputError(f"The job names {repeated[0]!r} twice. Give each method or variant a name of its own.")
        return entries


def read_job(
    file: str | None = None,
    settings: Mapping[str, Any] | None = None,
    method: str | None = None,
    dataset: str | None = None,
    task: str | None = None,
) -> Job:
    """Read the job in a TOML file, if there is one, with the other arguments on top."""
    overrides = dict(settings or {})
    content = {}
    if file is not None:
        with storage.using(_access({}, flatten(overrides))):
            content = {key.lower(): value for key, value in _read_toml(storage.absolute(file)).items()}
    named = {key: _text(content, key, file) for key in ("method", "dataset", "task")}
    paper = read_paper(content.pop("paper", None), file)
    sweep = content.pop("sweep", {})
    variants = _variants(content.pop("variant", []), sweep, method or named["method"], file)
    task = (task or named["task"] or "").lower() or None
    if task and task not in TASKS:
        raise InputError(f"Unknown task {task!r}. {suggest(task, TASKS)}")
    access = _access(flatten(content), flatten(overrides))
    from_file, overrides = ({k: v for k, v in flatten(s).items() if not _is_storage(k)} for s in (content, overrides))
    for variant in variants:
        varied = Settings().updated(variant.settings)
        if varied.updated(overrides).updated(variant.settings) != varied.updated(overrides):
            raise InputError(f"--set changes what {file} varies in {variant.label!r}. Change it in the file.")
    return Job(dataset or named["dataset"], task, variants, bool(sweep), from_file, overrides, access, paper)


def check_settings(settings: Settings, expected: Iterable[type[Section]]) -> None:
    """Raise for any unknown or invalid setting. Other methods are imported only if their sections appear."""
    known = _by_name(expected)
    if not settings.sections.keys() <= known.keys():
        known = all_sections() | known
    for name in settings.sections:
        if name not in known:
            raise InputError(f"Unknown section {name!r} in the settings. {suggest(name, [*known, 'storage'])}")
        settings[known[name]]


def all_sections() -> dict[str, type[Section]]:
    recipes = map(find_recipe, method_names())
    parts = [part for recipe in recipes for part in (*recipe.inputs.values(), recipe.head)]
    return _by_name(kind for part in parts for kind in part.sections)


def _by_name(sections: Iterable[type[Section]]) -> dict[str, type[Section]]:
    """Key by name these sections, and those that every job has."""
    common: list[type[Section]] = [RunSettings, ClusterSettings, TimelineSettings]
    return {kind.section: kind for kind in [*common, *sections]}


def _read_toml(url: str) -> dict[str, Any]:
    name = storage.public(url)
    if not storage.file_info(url):
        raise InputError(f"There is no job file {name}. Check the path.")
    try:
        return tomllib.loads(read_text(storage.read_bytes(url), name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{name} is not valid TOML: {error}. Text goes in straight quotes ('single' ones if it has backslashes), "
            "decimals take a point, and true and false are in lower case."
        ) from None


def _text(table: dict[str, Any], key: str, file: str | None) -> str | None:
    value = table.pop(key, None)
    if key == "method" and isinstance(value, list):
        value = ",".join(map(str, value))
    if not isinstance(value, str | None):
        raise InputError(f"{file}: {key} is {value!r}. Give a name in quotes.")
    return value.strip() if value else None


def _variants(tables: Any, sweep: Any, method: str | None, file: str | None) -> list[Variant]:
    methods: list[str | None] = [*dict.fromkeys(n.strip().lower() for n in (method or "").split(",") if n.strip())]
    methods = methods or [None]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{file}: write each variant under [[variant]], with two brackets.")
    if (tables and sweep) or ((tables or sweep) and len(methods) > 1):
        raise InputError(f"{file}: use only one of [[variant]], [sweep] and a list of methods.")
    if sweep:
        grid = flatten(sweep) if isinstance(sweep, dict) else {"sweep": sweep}
        if wrong := [key for key, values in grid.items() if not isinstance(values, list) or not values]:
            raise InputError(f"{file}: under [sweep], {wrong[0]} must be a list of values, such as [1, 2].")
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        return [Variant(" ".join(f"{k.rpartition('.')[2]}={v}" for k, v in p.items()), methods[0], p) for p in points]
    tables = [{key.lower(): value for key, value in table.items()} for table in tables]
    listed = [
        Variant(_text(table, "name", file), _text(table, "method", file) or methods[0], table) for table in tables
    ]
    return listed or [Variant(None, name) for name in methods]


def _is_storage(key: str) -> bool:
    return key.lower().startswith("storage.")


def _access(*layers: Mapping[str, Any]) -> storage.Access:
    """Collect `storage.*` for fsspec. It goes into no `Settings`, so that credentials cannot reach an output."""
    options: dict[str, Any] = {}
    settings = Settings()
    for key, value in (item for layer in layers for item in layer.items()):
        if _is_storage(key):
            *path, last = key.split(".")[1:]
            inner = options
            for name in path:
                inner = inner.setdefault(name, {})
            inner[last] = str(value) if last in ("key", "secret", "token") and isinstance(value, int | float) else value
        else:
            settings = settings.updated({key: value})
    return storage.Access(options, settings[RunSettings].outage_timeout)
