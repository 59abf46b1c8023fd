"""The command line: options in, the verb of the same name, its result out."""

import io
import signal
import sys
import tomllib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import hardist
from hardist.errors import HardistError, InputError

if TYPE_CHECKING:
    from hardist.results import Table

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
_INTERRUPTED = 130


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


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_out = click.option(
    "--out", "-o", required=True, metavar="OUT", help="A new folder or URL, or that of a job to resume."
)
_method = click.option(
    "--method",
    "-m",
    metavar="M",
    help="For video: motion (default), embed, stip, isa, mhi. For skeletons: pose (default), jp, lie, jp-cso, lie-cso, "
    "dbn-hmm. 'a,b' compares methods, and 'a+b' fuses them.",
)
_data = _together(
    click.argument("data"),
    _method,
    click.option(
        "--dataset",
        metavar="NAME",
        help="DATA is this public set as its authors ship it: kth, weizmann, hollywood2, ucf, utkinect, florence3d, "
        "msr-action3d or ntu.",
    ),
)
_task = click.option(
    "--task", type=click.Choice(["classify", "segment"], False), help="Score clips (default), or timelines."
)
_settings = _together(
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
_workers = click.option("--workers", type=click.IntRange(1), metavar="N", help="Local workers. Default: one a core.")
_quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster in place of local workers.")
_work = _together(_settings, _workers, _scheduler, _quiet)
_inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(hardist.__version__, message="hardist %(version)s")
def cli() -> None:
    """Human action recognition: from labelled videos or skeletons to an honest score, a report and a model.

    DATA is a folder of class folders, or a CSV manifest with the columns path and label. DATA, OUT, MODEL and INPUT
    are local paths, or URLs such as s3://bucket/clips.csv. Start with `hardist demo`.
    """


@cli.command()
@click.option(
    "--out", "-o", default="runs/demo", show_default=True, metavar="OUT", help="Where the data and results go."
)
@click.option(
    "--kind", type=click.Choice(["video", "skeleton"]), default="video", show_default=True, help="What to draw."
)
@_together(_method, _workers, _quiet)
def demo(**options: Any) -> None:
    """Draw a small data set and run the main job on it."""
    click.echo(f"{hardist.demo(**options)!r}\nThe data is drawn, not recorded.")


@cli.command()
@_together(_data, _out, _task, _work)
def run(**options: Any) -> None:
    """Extract, cross-validate, train a final model and report."""
    click.echo(repr(hardist.run(**options)))


@cli.command()
@_together(_data, _out, _work)
def extract(**options: Any) -> None:
    """Extract features only."""
    click.echo(repr(hardist.extract(**options)))


@cli.command()
@_together(click.argument("model"), _inputs, _work)
def predict(**options: Any) -> None:
    """Label files, folders or a manifest, as CSV.

    MODEL is a saved model, or a run's OUT for its best one.
    """
    _print_table(hardist.predict(**options))


@cli.command()
@_together(click.argument("model"), _inputs)
@click.option("--subtitles", metavar="FOLDER", help="Also write a WebVTT file for each recording there.")
@_work
def segment(**options: Any) -> None:
    """Find what happened when in untrimmed recordings, as CSV."""
    _print_table(hardist.segment(**options))


@cli.command()
@_together(_data, _task, _work)
def check(**options: Any) -> None:
    """Show the clips, the folds and every problem, before any long work."""
    result = hardist.check(**options)
    click.echo(repr(result))
    if not result.ok:
        raise InputError(" ".join([*result.errors, *(f"\n  {path}: {why}" for path, why in result.failures[:3])]))


@cli.command()
@_together(click.argument("out"), _settings)
def status(**options: Any) -> None:
    """Show the progress and failures of a running or stopped job."""
    click.echo(repr(hardist.status(**options)))


@cli.command()
@_together(_inputs, _out, _work)
def learn_filters(**options: Any) -> None:
    """Learn the filters of `isa` once, from unlabelled footage."""
    click.echo(f"Use them with: --method isa --set isa.filters={hardist.learn_filters(**options)}")


def _print_table(table: "Table") -> None:
    click.echo(table.to_csv().encode(errors="surrogateescape"), nl=False)
    if table.failures:
        raise InputError("\n  ".join(["These could not be read:", *(f"{path}: {why}" for path, why in table.failures)]))


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):  # Batch systems stop a job as Ctrl-C does.
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label that the terminal cannot show stops nothing.
    try:
        cli(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Stopped. Finished work is kept: run the same command again to resume.", err=True)
        sys.exit(_INTERRUPTED)
    except HardistError as error:
        from hardist.io.storage import public

        click.echo(f"Error: {public(str(error))}", err=True)
        sys.exit(error.exit_status)
