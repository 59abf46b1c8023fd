"""The commands for people in video."""

from typing import Any

import click

import hardist
from hardist.cli import options


@click.command()
@options.together(options.inputs, options.out)
@click.option("--video", is_flag=True, help="Also write a copy of each video with everyone drawn, to OUT/videos.")
@options.together(options.table_format, options.work)
def poses(**given: Any) -> None:
    """Track everyone in videos, and write their poses.

    OUT/poses gets a .npz file for each video, which hardist reads as a skeleton clip and NumPy as arrays.
    """
    options.print_table(hardist.poses(**given))


@click.command("fetch-weights")
@click.argument("source", required=False)
@click.option("--detector", is_flag=True, help="Also fetch the detector of whole people, from huggingface.co.")
def fetch_weights(source: str | None, detector: bool) -> None:
    """Put the pose networks in this machine's cache.

    SOURCE is a path or URL of pose_landmarker_full.task, of the wheel of mediapipe 0.10.21, or of a folder with the
    networks. Without it they come from their publisher, as they do on first use.
    """
    from hardist.people.tracking.weights import PUBLISHED

    folder = hardist.fetch_weights(source, detector=detector)
    click.echo(folder)
    if not folder.name.endswith(PUBLISHED):
        digest = folder.name.rpartition("-")[2]
        click.echo(f"These are not the default networks. To use them: --set 'tracking.digest=\"{digest}\"'", err=True)


COMMANDS = [poses, fetch_weights]
