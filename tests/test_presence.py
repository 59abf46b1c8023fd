"""The time in which a person is seen, for a method whose features are crops of video and so do not say."""

import pytest

import hardist
from hardist.people.tracking.settings import TrackingSettings
from tests.scripted_people import FPS, RED, Block, picture, registered, write_colour_video
from tests.support import write_csv


def test_time_out_of_the_picture_is_not_seen(tmp_path, monkeypatch):
    pytest.importorskip("openvino")
    for action, (across, down) in {"walk": (3, 0), "rise": (0, -2)}.items():
        (tmp_path / "clips" / action).mkdir(parents=True)
        for x in (60, 100):
            scenes = [picture([Block(RED, x + across * frame, 110 + down * frame)]) for frame in range(16)]
            write_colour_video(tmp_path / "clips" / action / f"{x}.mkv", scenes)
    leaving = [picture([Block(RED, 230 + 4 * frame)]) for frame in range(FPS)]
    scenes = [*leaving, *[picture([])] * (2 * FPS), *reversed(leaving)]
    video = write_colour_video(tmp_path / "away.mkv", scenes)
    named = write_csv(tmp_path / "named.csv", [{"path": video, "person": 0}])

    model = hardist.run(tmp_path / "clips", out=tmp_path / "model", quiet=True)
    # Training reads its clips in a child process, which would not know the scripted estimator.
    monkeypatch.setattr(TrackingSettings, "adjustable", TrackingSettings.adjustable | {"estimator"})
    options = {"settings": {"tracking": {"estimator": "blocks", "detector": "none"}}, "quiet": True}
    with registered():
        for inputs, each_person in (video, True), (named, False):
            found = hardist.segment(model, inputs, each_person=each_person, min_probability=1, **options)
            assert {row["person"] for row in found.summary} == {"0"}
            assert found.summary[0]["seconds_seen"] == pytest.approx(2, abs=0.3)
