"""The command line: options in, the verb of the same name, its result out."""

import io
import signal
import sys
from typing import Any

import click

import hardist
from hardist.cli import applying, evaluating, footage, people, timelines, training
from hardist.errors import RESUME, HardistError

_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """In the order in which people need them."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt as stop:
            # A session with an OUT leaves a note on its way out.
            click.echo(f"\nStopped. {RESUME}" if RESUME in getattr(stop, "__notes__", ()) else "\nStopped.", err=True)
            sys.exit(_INTERRUPTED)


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
    for stop in (signal.SIGINT, signal.SIGTERM):  # Batch systems stop a job as Ctrl-C does.
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label that the terminal cannot show stops nothing.
    try:
        cli(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(_INTERRUPTED)
    except HardistError as error:
        from hardist.io.storage import public

        click.echo(f"Error: {public(str(error))}", err=True)
        sys.exit(error.exit_status)
