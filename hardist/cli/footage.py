"""The commands for footage without labels."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command("zero-shot")
@click.argument("classes", metavar="CLASS...", nargs=-1, required=True)
@click.option("--out", "-o", required=True, metavar="MODEL", help="A new folder or URL for the model.")
@options.work
def zero_shot(**given: Any) -> None:
    """Make a model from the names of its classes alone.

    Each CLASS is a name in English, such as "climb stairs", or NAME=WORDS where other words describe it better.
    The model takes video. Its probabilities are not calibrated.
    """
    options.print_table(hardist.zero_shot(**given))


@click.command()
@options.together(options.inputs, options.out)
@click.option("--text", multiple=True, metavar="WORDS", help="What to look for in video, in English. May be repeated.")
@click.option(
    "--like",
    multiple=True,
    metavar="CLIP",
    help="A file, or a stretch as 'a.mp4[12s:15s]'. May be repeated.",
)
@click.option("--top", type=click.IntRange(1), default=20, metavar="N", help="Hits for each query. Default: 20.")
@click.option("--method", "-m", metavar="M", help="For --like. Default: embed for video, pose for skeletons.")
@options.together(options.table_format, options.work)
def search(**given: Any) -> None:
    """Find the stretches that match some words or an example, as CSV.

    They play in OUT/report.html. Further searches with the same OUT are quick.
    """
    options.print_table(hardist.search(**given))


@click.command()
@options.together(options.model, options.inputs, options.out)
@click.option("--minutes", type=float, metavar="M", help="How many minutes of recordings to choose.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Or how many clips or stretches.")
@click.option(
    "--export",
    type=click.Choice(["boris", "elan", "label-studio"], False),
    help="Also write them to OUT/export as this tool's files.",
)
@options.together(options.table_format, options.work)
def suggest(**given: Any) -> None:
    """Choose the clips or stretches most worth labelling next, as a manifest.

    Its labels are the model's guesses. Correct them in OUT/report.html, save, and give that file to `run` as further
    DATA.
    """
    options.print_table(hardist.suggest(**given))


COMMANDS = [zero_shot, search, suggest]
