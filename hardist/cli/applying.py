"""The commands that use a saved model on new clips."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command()
@options.together(options.model, options.inputs, options.optional_out)
@click.option("--each-person", is_flag=True, help="A row for each tracked person, in video or in a pose file.")
@click.option(
    "--video", is_flag=True, help="With --each-person and --out: draw everyone and their label, in OUT/videos."
)
@options.together(options.table_format, options.work)
def predict(**given: Any) -> None:
    """Label files, folders or a manifest, as CSV.

    MODEL is a saved model, or a run's OUT for its best one.
    """
    options.print_table(hardist.predict(**given))


COMMANDS = [predict]
