"""Settings: a seed and named sections, each of which is declared beside the code that it steers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hardist.errors import InputError, suggest


class Section(BaseModel):
    """One `[section]` of a job file. Every field has a default and a `description`, which the manual prints."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    section: ClassVar[str]
    adjustable: ClassVar[frozenset[str]] = frozenset()
    """The keys that may be set anew when a saved model is used."""
    in_version_1: ClassVar[Mapping[str, Any]] = {}
    """For keys that models of format version 1 lack, the values under which those models were trained."""


S = TypeVar("S", bound=Section)

ONE_OR_SEVERAL = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Lets a setting that takes a list be given a single value."""


@dataclass(frozen=True)
class Settings:
    """What the user set. `settings[VideoSettings]` is that section, checked and with its defaults filled in."""

    seed: int = 0
    sections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __getitem__(self, kind: type[S]) -> S:
        try:
            return kind.model_validate(self.sections.get(kind.section, {}))
        except ValidationError as error:
            raise InputError(" ".join(_explain(kind, problem) for problem in error.errors())) from None

    def dump(self, sections: Iterable[type[Section]]) -> dict[str, Any]:
        """Return the seed and these sections, defaults included, as JSON."""
        return {"seed": self.seed, **{kind.section: self[kind].model_dump(mode="json") for kind in sections}}

    def updated(self, values: Mapping[str, Any]) -> Self:
        """Override settings with `values`, given as `{"video.fps": 10}` or as `{"video": {"fps": 10}}`."""
        seed = self.seed
        sections = {name: dict(section) for name, section in self.sections.items()}
        for name, value in flatten(values).items():
            section, _, key = name.strip().lower().replace("-", "_").partition(".")
            if key:
                sections.setdefault(section, {})[key] = value
            elif section == "seed":
                seed = _seed(value)
            else:
                options = "method", "dataset", "task"
                hint = f"Give it as --{section}." if section in options else "Write SECTION.KEY, as in 'video.fps'."
                if section not in options and get_close_matches(section, ("seed", *options)):
                    hint = suggest(section, ("seed", *options))
                raise InputError(f"Unknown setting {name!r}. {hint}")
        return type(self)(seed, sections)


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `{"video": {"fps": 10}}` into `{"video.fps": 10}`. A setting whose own value is a table stays whole."""
    flat = {}
    for name, value in values.items():
        is_section = isinstance(value, Mapping) and "." not in name
        flat.update({f"{name}.{key}": inner for key, inner in value.items()} if is_section else {name: value})
    return flat


def _seed(value: Any) -> int:
    if not str(value).isdecimal() or int(value) >= 2**32:
        raise InputError(f"Setting 'seed' is {value!r}. Give a whole number from 0 to {2**32 - 1}.")
    return int(value)


def _explain(kind: type[Section], problem: Mapping[str, Any]) -> str:
    name = ".".join([kind.section, *map(str, problem["loc"][:1])])
    if problem["loc"][:1] == ("seed",):
        return f"Unknown setting {name!r}. Write 'seed' by itself, above the first [section]."
    if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
        return f"Unknown setting {name!r}. {suggest(name, (f'{kind.section}.{key}' for key in kind.model_fields))}"
    reason = problem["msg"].removeprefix("Value error, ")
    reason += "" if reason.endswith((".", "?")) else "."
    return f"Setting {name!r} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}"
