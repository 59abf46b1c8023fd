"""The drawn data set of `hardist demo`."""

from pathlib import Path

from hardist.core.clips import Kind
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.progress import Progress
from hardist.store.claims import mark


def demo_data(out: str, kind: Kind, task: str, progress: Progress) -> Path:
    """The manifest of a data set inside OUT, which is drawn unless it is there."""
    if not storage.is_local(out):
        raise InputError("The demo draws its data on this machine. Give --out a local folder.")
    mark(out)
    progress.tell("The demo's data is drawn, not recorded: its score says nothing about real footage.")
    manifest = Path(out, f"drawn-{kind}", "clips.csv")
    if not manifest.exists():
        with progress.stage("draw"):
            (draw_videos if kind == "video" else draw_skeletons)(manifest.parent)
    return manifest
