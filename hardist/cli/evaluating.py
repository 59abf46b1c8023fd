"""The command that scores a saved model."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command()
@options.together(options.model, click.argument("data"), options.out, options.dataset, options.media)
@click.option(
    "--task", type=click.Choice(["classify", "segment"], False), help="Score clips, or timelines. Default: the model's."
)
@options.work
def evaluate(**given: Any) -> None:
    """Score a saved model on new labelled data, and report."""
    click.echo(repr(hardist.evaluate(**given)))


COMMANDS = [evaluate]
