"""A saved model on long recordings."""

from typing import Unpack

from hardist.api.applying import applying
from hardist.api.options import Options, Place, Places
from hardist.io import storage
from hardist.pipeline.timelines.apply import segment as segment_recordings
from hardist.results import Table


def segment(model: Place, inputs: Places, *, subtitles: Place | None = None, **options: Unpack[Options]) -> Table:
    """A row for each action in untrimmed recordings. `subtitles` is a folder for a WebVTT file of each recording."""
    with applying(model, inputs, None, options) as (session, loaded, clips):
        return segment_recordings(session, loaded, clips, None if subtitles is None else storage.absolute(subtitles))
