"""The options that several commands share, and how a command prints its rows."""

import sys
import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from hardist.errors import InputError

if TYPE_CHECKING:
    from hardist.results import Table

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
_FAILURES_SHOWN = 50


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def print_table(table: "Table") -> None:
    """Print a table as CSV. Inputs that could not be read then end the command as bad input."""
    sys.stdout.flush()
    table.write_csv(sys.stdout.buffer)
    sys.stdout.buffer.flush()
    if table.failures:
        lines = [f"{path}: {why}" for path, why in table.failures[:_FAILURES_SHOWN]]
        if len(table.failures) > len(lines):
            lines.append(f"and {len(table.failures) - len(lines)} more.")
        raise InputError("\n  ".join(["These could not be read:", *lines]))


def _parse_settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter("write it as SECTION.KEY=VALUE, with no spaces, such as video.fps=10.")
        try:
            settings[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = text
    return settings


model = click.argument("model")
inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
out = click.option("--out", "-o", required=True, metavar="OUT", help="A new folder or URL, or that of a job to resume.")
optional_out = click.option(
    "--out", "-o", metavar="OUT", help="Keep the features and the results there. The job can then be resumed."
)
table_format = click.option(
    "--format", type=click.Choice(["csv", "parquet"], False), help="Of the tables in OUT. Default: csv."
)
bin_seconds = click.option(
    "--bin", type=float, metavar="SECONDS", help="Also give the totals for each bin of this length."
)
by = click.option("--by", metavar="COLUMN", help="Compare the conditions that this column of the input names.")
method = click.option(
    "--method",
    "-m",
    metavar="M",
    multiple=True,
    callback=lambda _context, _option, names: ",".join(names) or None,
    help="For video: motion (default), embed, stip, isa, mhi. For skeletons, or people in video: pose (default for "
    "skeletons), jp, lie, jp-cso, lie-cso, dbn-hmm. 'a,b' compares methods, and 'a+b' fuses them.",
)
dataset = click.option(
    "--dataset",
    metavar="NAME",
    help="DATA is this public set as its authors ship it: kth, weizmann, hollywood2, ucf, utkinect, florence3d, "
    "msr-action3d or ntu.",
)
media = click.option("--media", metavar="FOLDER", help="Where an annotation file's recordings are, if not beside it.")
task = click.option(
    "--task",
    type=click.Choice(["classify", "segment"], False),
    help="Score clips, or timelines. Default: timelines for annotation files, otherwise clips.",
)
settings = together(
    click.option("--job", metavar="FILE.toml", help="A file of settings."),
    click.option(
        "--set",
        "settings",
        multiple=True,
        callback=_parse_settings,
        metavar="KEY=VALUE",
        help="A setting; wins over --job.",
    ),
)
workers = click.option("--workers", type=click.IntRange(1), metavar="N", help="Local workers. Default: one a core.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster in place of local workers.")
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
work = together(settings, workers, scheduler, quiet)
