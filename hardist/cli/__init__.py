"""The command line: options in, the verb of the same name, its result out."""

import io
import os
import sys

import click

import hardist
from hardist.cli import applying, evaluating, footage, people, timelines, training
from hardist.cli.interrupts import exiting_on_interrupt
from hardist.errors import HardistError


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """List them in the order in which people need them."""
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        command for topic in (training, applying, timelines, evaluating, people, footage) for command in topic.COMMANDS
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(hardist.__version__, message="hardist %(version)s")
def cli() -> None:
    """Human action recognition: from videos or skeletons to an honest score, a model and answers about new footage.

    DATA is a folder of class folders, a CSV manifest with the columns path and label, or a file of BORIS, ELAN or
    Label Studio. DATA, OUT, MODEL and INPUT are local paths, or URLs such as s3://bucket/clips.csv. Start with
    `hardist demo`.
    """


def main() -> None:
    try:
        with exiting_on_interrupt():
            _set_up_text_output()
            cli(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except HardistError as error:
        from hardist.io.storage import public

        click.echo(f"Error: {public(str(error))}", err=True)
        sys.exit(error.exit_status)


def _set_up_text_output() -> None:
    """Make redirected text UTF-8 on Windows too, and escape what a terminal cannot show."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=stream.encoding if is_chosen else "utf-8", errors="backslashreplace")
