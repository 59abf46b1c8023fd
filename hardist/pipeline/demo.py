"""The drawn data set of `hardist demo`."""

from pathlib import Path

from hardist.core.clips import Kind
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.progress import Progress
from hardist.store.claims import mark

NEW_RECORDINGS = "new"
"""Beside the manifest of recordings: a folder of others, of people whom it does not show."""


def demo_data(out: str, kind: Kind, task: str, progress: Progress) -> Path:
    """Draw a data set inside OUT, unless it is there already, and return its manifest."""
    if not storage.is_local(out):
        raise InputError("The demo draws its data on this machine. Give --out a local folder.")
    mark(out)
    progress.tell("The demo's data is drawn, not recorded: its score says nothing about real footage.")
    draw = draw_videos if kind == "video" else draw_skeletons
    manifest = Path(out, f"drawn-{kind}{'-recordings' if task == 'segment' else ''}", "clips.csv")
    if not manifest.exists():
        with progress.stage("draw"):
            if task == "segment":
                draw(manifest.parent / NEW_RECORDINGS, people=2, takes=1, untrimmed=True, seed=1)
                draw(manifest.parent, people=3, takes=3, untrimmed=True)
            else:
                draw(manifest.parent)
    return manifest
