"""The commands for long recordings."""

from typing import Any

import click

import hardist
from hardist.cli import options
from hardist.errors import InputError


@click.command()
@options.together(options.model, options.inputs, options.optional_out)
@click.option(
    "--min-probability", type=float, metavar="P", help="Leave out less probable segments. By default the model chooses."
)
@click.option("--false-alarms", type=float, metavar="N", help="Find as much as N false alarms an hour allow.")
@click.option(
    "--export",
    type=click.Choice(["boris", "elan", "label-studio"], False),
    help="Also write files that this tool opens for correction, in OUT/export.",
)
@click.option("--video", is_flag=True, help="Also write each recording with its timeline drawn on it, in OUT/videos.")
@options.together(options.bin_seconds, options.by, options.media)
@click.option("--each-person", is_flag=True, help="Give each tracked person a timeline of their own.")
@click.option("--subtitles", metavar="FOLDER", help="Also write a WebVTT file for each recording there.")
@options.together(options.table_format, options.work)
def segment(**given: Any) -> None:
    """Find what happened when in untrimmed recordings, as CSV."""
    if given["by"] and not given["out"]:
        raise InputError("--by writes files, so it needs a place for them. Give one with --out.")
    options.print_table(hardist.segment(**given))


@click.command()
@click.argument("data", metavar="DATA...", nargs=-1, required=True)
@options.together(options.out, options.by, options.bin_seconds, options.media, options.table_format, options.work)
def totals(**given: Any) -> None:
    """Say how often and how long each action happens, and compare conditions.

    DATA is the OUT of segment, a manifest, or annotation files. Where two cover the same time, the later wins.
    """
    click.echo(repr(hardist.totals(**given)))


COMMANDS = [segment, totals]
