"""The commands that lead from labelled clips to a score and a model."""

from typing import Any

import click

import hardist
from hardist.cli import options
from hardist.errors import InputError

_data = options.together(
    click.argument("data", nargs=-1, required=True), options.method, options.dataset, options.media
)


@click.command()
@click.option("--out", "-o", default="runs/demo", show_default=True, metavar="OUT", help="For the data and results.")
@click.option("--kind", type=click.Choice(["video", "skeleton"]), default="video", show_default=True, help="To draw.")
@click.option(
    "--task", type=click.Choice(["classify", "segment"]), default="classify", help="Short clips, or long recordings."
)
@options.together(options.method, options.workers, options.quiet)
def demo(**given: Any) -> None:
    """Draw a small data set and run the main job on it."""
    click.echo(f"{hardist.demo(**given)!r}\nThe data is drawn, not recorded.")


@click.command()
@options.together(_data, options.task, options.work)
def check(**given: Any) -> None:
    """Show how the files are read, the folds and every problem."""
    result = hardist.check(**given)
    click.echo(repr(result))
    if not result.ok:
        raise InputError(" ".join([*result.errors, *(f"\n  {path}: {why}" for path, why in result.failures[:3])]))


@click.command()
@options.together(_data, options.out, options.task)
@click.option("--learning-curve", is_flag=True, help="Also train on parts of the labels, to see if more would help.")
@options.work
def run(**given: Any) -> None:
    """Extract, cross-validate, train a final model and report.

    Several DATA are one data set. Where two cover the same stretch, the later wins. If OUT has an earlier model, the
    run says whether the new one is better.
    """
    click.echo(repr(hardist.run(**given)))


@click.command()
@click.argument("data", metavar="INPUT...", nargs=-1, required=True)
@options.together(options.method, options.dataset, options.media, options.out, options.work)
def extract(**given: Any) -> None:
    """Extract features only, with or without labels."""
    click.echo(repr(hardist.extract(**given)))


@click.command()
@options.together(options.inputs, options.out, options.work)
def learn_filters(**given: Any) -> None:
    """Learn the filters of `isa` once, from unlabelled footage."""
    click.echo(f"Use them with: --method isa --set isa.filters={hardist.learn_filters(**given)}")


@click.command()
@options.together(click.argument("out"), options.settings)
def status(**given: Any) -> None:
    """Show the progress and failures of a running or stopped job."""
    click.echo(repr(hardist.status(**given)))


COMMANDS = [demo, check, run, extract, learn_filters, status]
