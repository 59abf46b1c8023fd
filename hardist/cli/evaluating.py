"""The command that scores a saved model."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command()
@options.model
@click.argument("data", metavar="DATA...", nargs=-1, required=True)
@options.together(options.out, options.dataset, options.media)
@click.option(
    "--task", type=click.Choice(["classify", "segment"], False), help="Score clips, or timelines. Default: the model's."
)
@options.work
def evaluate(**given: Any) -> None:
    """Score a saved model on new labelled data, and report.

    In place of a MODEL, give another rater's labels to see how far the two agree.
    """
    click.echo(repr(hardist.evaluate(**given)))


COMMANDS = [evaluate]
