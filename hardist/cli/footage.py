"""The commands for footage."""

import click

COMMANDS: list[click.Command] = []
