"""The command for long recordings."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command()
@options.together(options.model, options.inputs)
@click.option("--subtitles", metavar="FOLDER", help="Also write a WebVTT file for each recording there.")
@options.work
def segment(**given: Any) -> None:
    """Find what happened when in untrimmed recordings, as CSV."""
    options.print_table(hardist.segment(**given))


COMMANDS = [segment]
