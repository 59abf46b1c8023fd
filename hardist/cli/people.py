"""The commands for people."""

import click

COMMANDS: list[click.Command] = []
