"""Timelines as WebVTT files, which any player shows over the recording."""

from collections.abc import Callable, Sequence
from html import escape

from hardist.core.segments import Timeline
from hardist.datasets.video_clocks import on_video_clocks
from hardist.io import storage
from hardist.io.names import file_stem, unique_names
from hardist.networks.runtime import cache_folder
from hardist.store.guarded import GuardedFolder
from hardist.store.results import tell_obstacles


def write_subtitles(timelines: Sequence[Timeline], folder: str, tell: Callable[[str], None]) -> None:
    """Write a file for each recording, named after it so that players find it. The user's own captions stay."""
    by_url: dict[str, list[Timeline]] = {}
    for timeline in on_video_clocks(timelines)[0]:
        by_url.setdefault(timeline.url, []).append(timeline)
    # The folder is the user's, so the receipts lie elsewhere.
    guarded = GuardedFolder(folder, storage.absolute(cache_folder() / "receipts"), "{stem}.hardist{suffix}")
    stems = unique_names([file_stem(url) for url in by_url])
    texts = map(web_vtt, by_url.values())
    placed = [
        guarded.write(f"{stem}.vtt", text.encode(errors="replace")) for stem, text in zip(stems, texts, strict=True)
    ]
    tell_obstacles(folder, placed, tell)


def web_vtt(timelines: Sequence[Timeline]) -> str:
    """Return the subtitles of one recording. A label stays one line of plain text, whatever it holds."""
    cues = sorted(
        (start, end, action if timeline.person is None else f"person {timeline.person}: {action}")
        for timeline in timelines
        for start, end, action in zip(timeline.starts, timeline.ends, timeline.actions, strict=True)
    )
    blocks = (f"{_stamp(a)} --> {_stamp(b)}\n{escape(' '.join(text.split()), False)}\n" for a, b, text in cues)
    return "\n".join(["WEBVTT\n", *blocks])


def _stamp(seconds: float) -> str:
    minutes, thousandths = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f}"
