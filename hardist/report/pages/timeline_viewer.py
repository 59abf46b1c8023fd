"""The viewer of a page of timelines. It is built a timeline at a time, and holds none of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import numpy as np

from hardist.core.clips import Clip, Stretch
from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.io import storage
from hardist.pipeline.session import Session
from hardist.report.excerpts import Framing
from hardist.report.pages import playback
from hardist.report.pages.playback import Playback, ReadTracks, holds_poses
from hardist.report.pages.side_files import SideFiles
from hardist.report.pages.stored_poses import StoredPoses
from hardist.report.pages.videos import video_names
from hardist.report.viewer import Card, Entry, ReviewMode, short_names, timeline_data, viewer_data

_LOOP = Framing(context=0.3, most_seconds=6)


class TimelineViewer:
    """Call `add` for each timeline, `add_card` for each loop, and then `finish`. `settings` say how to read poses."""

    def __init__(self, session: Session, settings: Settings, stored: StoredPoses | None = None) -> None:
        self._session = session
        self._playback = Playback.of(session, settings, stored)
        self.side_files = SideFiles(session.out)
        self.actions: list[str] = []
        self.entries: list[Entry] = []
        self._clips: list[Clip] = []
        self._cards: list[Card] = []

    def add(
        self,
        found: Timeline,
        truth: Timeline | None = None,
        *,
        agreement: float | None = None,
        intervals: Mapping[str, np.ndarray] | None = None,
    ) -> int:
        """Add a timeline, and return its position. All have the same classes."""
        bouts, clock, seen = found.segments, found.clock, (truth or found).seen_parts
        content = timeline_data(found, truth, intervals or {})
        self.actions = list(found.classes)
        clip = playback.recording_clip(found)
        if found.person is not None and found.seen is not None and len(found.seen):
            # A person's figure is made for the time that they are there, or a crowd would cost people times length.
            clip = replace(clip, stretch=Stretch(int(found.seen.start.min()), int(found.seen.end.max())))
        self._clips.append(clip)
        seconds_seen = (clock.seconds(seen.end) - clock.seconds(seen.start)).sum()
        self.entries.append(
            {
                "key": digest(storage.unsigned(found.url) or found.path, found.person, self.actions, content["found"]),
                "name": found.path,
                "path": storage.public(found.url),
                "person": found.person,
                "columns": list(found.columns.items()),
                "start": round(clock.start, 3),
                "end": round(clock.end, 3),
                "fps": clock.fps,
                "secondsSeen": round(float(seconds_seen), 3),
                "count": len(bouts),
                "leastSure": min(content["found"][3::5], default=100),
                "agreement": agreement,
                "data": self.side_files.place(content),
                "sources": [],
            }
        )
        return len(self.entries) - 1

    def add_card(self, card: Card) -> int:
        """Add a loop, and return its position."""
        self._cards.append(card)
        return len(self._cards) - 1

    def finish(
        self,
        *,
        review: ReviewMode | None = None,
        exclusive: bool = False,
        tracks: ReadTracks | None = None,
        videos: bool = False,
    ) -> dict[str, Any]:
        """Make the previews and the loops on the workers, and give the viewer's data.

        Parameters
        ----------
        exclusive
            Whether the model's actions exclude one another, so that a bout that the user adds trims all others.
        tracks
            Gives the people of a video, whose boxes the player then draws.
        videos
            Whether the job writes OUT/videos, on which the player then falls back.
        """
        files = playback.locate_recordings(self._clips)
        for entry, name in zip(self.entries, short_names([clip.path for clip in self._clips]), strict=True):
            entry["name"] = name
        self._add_sources(files)
        self._add_loops(files)
        if tracks:
            playback.add_boxes(self._session, self.entries, files, tracks, self.side_files)
        if videos:
            self._add_drawn_copies(files, show_everyone=tracks is not None)
        self.side_files.flush()
        out = self._session.out
        return viewer_data(self.actions, self.entries, self._cards, out, review, exclusive=exclusive)

    def _add_sources(self, files: list[ClipFile | None]) -> None:
        outcomes = playback.whole_sources(self._session, self._playback, filter(None, files), self.side_files)
        for entry, file in zip(self.entries, files, strict=True):
            if file is None:
                entry["reason"] = "The file has gone." if entry["path"] else "These clips were joined in memory."
                continue
            outcome = outcomes[file]
            if isinstance(outcome, Failure):
                entry["reason"] = f"It could not be read for the report: {outcome.reason}"
            elif not outcome:
                entry["reason"] = "The page cannot play this file, and run.previews is false."
            else:
                entry["sources"] = list(outcome)
            if holds_poses(file):
                entry["columns"] = playback.with_frame_rate(entry["columns"], entry["fps"])

    def _add_loops(self, files: list[ClipFile | None]) -> None:
        cards, clips = [], []
        for card in self._cards:
            if file := files[card["timeline"]]:
                link = self._playback.preview_link(file)
                if link in self.side_files.used and holds_poses(file):
                    continue  # The loop plays from the preview.
                if link in self.side_files.used:
                    # One can seek in a preview. An AVI would be decoded from its start for each loop.
                    file = locate([Clip(link, storage.join(self._session.out, link))])[0][0]
                stretch = Stretch(card["start"], card["end"], "seconds")
                cards.append(card)
                clips.append(replace(file, clip=replace(file.clip, stretch=stretch)))
        for card, excerpt in zip(cards, playback.excerpts(self._session, self._playback, clips, _LOOP), strict=True):
            if excerpt and excerpt.source:
                card["loop"] = excerpt.source

    def _add_drawn_copies(self, files: list[ClipFile | None], *, show_everyone: bool) -> None:
        """Link to OUT/videos. Unless its copies `show_everyone`, each person of a pose file has their own."""
        copies = [file and (file.url, None if show_everyone else file.clip.person) for file in files]
        paths = {copy: file.clip.path for copy, file in zip(copies, files, strict=True) if file}
        names = dict(zip(paths, video_names(list(paths.values())), strict=True))
        for entry, copy in zip(self.entries, copies, strict=True):
            if copy:
                entry["sources"].append({"video": quote(names[copy]), "drawn": True})
