"""One recording gives the same seconds in every command, whatever its frame rate and wherever its clock comes from."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest

import hardist
from hardist.core.clock import Clock
from hardist.core.features import Features
from hardist.core.segments import Segments, Timeline
from hardist.core.tracks import Tracks
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.datasets.loading import load_dataset
from hardist.datasets.video_clocks import on_video_clocks
from hardist.errors import InputError
from hardist.io.annotations.registry import TOOLS, format_of, read_annotations
from hardist.methods.skeleton_input import PoseFileSource
from hardist.pipeline.clocks import read_clock
from hardist.readers.poses.formats.npz import as_arrays
from hardist.readers.poses.settings import SkeletonSettings
from tests.input_files import observation, project
from tests.support import absolute_rows, write_csv, write_video

QUICK = {"timeline.updates": 60, "svm.c": 10}
FEW_GAUSSIANS = {"motion.components": 8, "motion.dimensions": 12}
TOLERANCE = 0.25
"""Seconds: a few frames at the slowest rate."""
TIMINGS = {
    "15": lambda length: np.arange(0, length, 1 / 15),
    "25": lambda length: np.arange(0, length, 1 / 25),
    "29.97": lambda length: np.arange(0, length, 1001 / 30000),
    "60": lambda length: np.arange(0, length, 1 / 60),
    "uneven": lambda length: np.r_[np.arange(0, 3, 1 / 60), np.arange(3, length, 1 / 15)],
    "late": lambda length: np.arange(0, length, 1 / 25),
}


class Study:
    """A trained model, and one of its recordings that can be saved again on any clock."""

    def __init__(self, manifest, out, client, **options):
        self.rows, self.method = absolute_rows(manifest), options.get("method")
        self.model = hardist.run(manifest, task="segment", out=out, client=client, quiet=True, **options)
        self.path, self.fps = self.rows[0]["path"], float(self.rows[0]["fps"])
        self.bouts = [
            (row["label"], int(row["start_frame"]) / self.fps, int(row["end_frame"]) / self.fps)
            for row in self.rows
            if row["path"] == self.path
        ]

    def frames_at(self, timing):
        """Give the recording's frames at other times, and those times."""
        if self.path.endswith(".npy"):
            frames = np.load(self.path)
        else:
            with av.open(self.path) as container:
                frames = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)])
        times = TIMINGS[timing](len(frames) / self.fps - 1e-6)
        return frames[(times * self.fps + 1e-6).astype(int)], times

    def save(self, folder, timing):
        """Write the recording on another clock. Returns its path, and the second at which it starts."""
        (frames, times), late = self.frames_at(timing), timing == "late"
        if not self.path.endswith(".npy"):
            # A player's clock starts with the file, whatever its first time stamp is.
            return write_video(folder / "a.mkv", frames, rate=60, times=times + 7 * late), 0
        tracks = replace(Tracks.of_array(frames, fps=len(times) / times[-1]), times=times + 100 * late)
        np.savez(folder / "a.npz", **as_arrays(tracks))
        return folder / "a.npz", 100 * late


@pytest.fixture(scope="module")
def poses(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("poses")
    manifest = draw_skeletons(folder / "data", people=3, takes=2, actions=3, untrimmed=True)
    return Study(manifest, folder / "out", client, settings=QUICK)


@pytest.fixture(scope="module")
def video(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    manifest = draw_videos(folder / "data", people=2, takes=3, actions=3, size=(128, 96), untrimmed=True)
    return Study(manifest, folder / "out", client, settings=QUICK | FEW_GAUSSIANS, method="motion")


def assert_same_bouts(rows, expected, start=0):
    assert [row["predicted"] for row in rows] == [label for label, *_ in expected]
    found = [[row["start"] - start, row["end"] - start] for row in rows]
    np.testing.assert_allclose(found, [seconds for _, *seconds in expected], atol=TOLERANCE)


def manifest_of(path, bouts, start=0, **columns):
    rows = [{"path": path, "label": label, "start": a + start, "end": b + start, **columns} for label, a, b in bouts]
    return write_csv(path.with_name("labels.csv"), rows)


@pytest.mark.parametrize(
    ("kind", "timing"),
    [
        pytest.param(kind, timing, marks=[pytest.mark.slow] if kind == "video" and timing != "uneven" else [])
        for kind in ("poses", "video")
        for timing in TIMINGS
    ],
)
def test_every_command_gives_the_same_seconds(kind, timing, request, tmp_path):
    study = request.getfixturevalue(kind)
    path, start = study.save(tmp_path, timing)
    options = {"quiet": True, "settings": {"run.previews": False}}
    labels = manifest_of(path, study.bouts, start)

    assert_same_bouts(hardist.segment(study.model, path, **options), study.bouts, start)
    assert_same_bouts(hardist.load(study.model).segment(path), study.bouts, start)
    assert hardist.evaluate(study.model, labels, out=tmp_path / "scored", **options).score == 1
    assert [row["predicted"] for row in hardist.predict(study.model, labels, **options)] == [b[0] for b in study.bouts]

    _, first, last = study.bouts[-1]
    example = f"{study.path}[{round(first * study.fps)}:{round(last * study.fps)}]"
    settings = {"skeleton.fps": study.fps} if kind == "poses" else {}
    (hit,) = hardist.search(path, like=example, top=1, method=study.method, out=tmp_path / "hits", settings=settings)
    assert first < (hit["start"] + hit["end"]) / 2 - start < last

    length = len(study.frames_at("25")[0]) / 25
    picks = hardist.suggest(study.model, path, count=99, out=tmp_path / "next", **options)
    assert max(row["end"] for row in picks) - start == pytest.approx(length, abs=TOLERANCE)


def test_a_pose_file_takes_its_clock_from_its_video_then_its_manifest_then_the_user(poses, tmp_path):
    joints, times = poses.frames_at("uneven")
    np.save(path := tmp_path / "aDLC_resnet50_cageMay1shuffle1_500.npy", joints)
    write_video(tmp_path / "a.mkv", np.zeros((len(times), 16, 16), np.uint8), rate=15, times=times)
    wrong = {"settings": {"skeleton.fps": 7}, "quiet": True}
    assert_same_bouts(hardist.segment(poses.model, manifest_of(path, poses.bouts, fps=9), **wrong), poses.bouts)

    np.save(path := tmp_path / "b.npy", joints := poses.frames_at("60")[0])
    assert_same_bouts(hardist.segment(poses.model, manifest_of(path, poses.bouts, fps=60), **wrong), poses.bouts)
    assert_same_bouts(hardist.segment(poses.model, path, settings={"skeleton.fps": 60}, quiet=True), poses.bouts)
    assert_same_bouts(hardist.load(poses.model).segment(joints, fps=60), poses.bouts)


def test_a_frame_rate_is_never_guessed(poses, cli, tmp_path):
    np.save(path := tmp_path / "a.npy", joints := poses.frames_at("60")[0])
    assert "skeleton.fps" in cli("segment", poses.model.out, path, status=2).stderr
    for ask in (
        lambda: hardist.predict(poses.model, manifest_of(path, poses.bouts), quiet=True),
        lambda: hardist.search(path, like=path, out=tmp_path / "hits", quiet=True),
        lambda: hardist.load(poses.model).segment(joints),
        lambda: hardist.load(poses.model).segment(list(joints)),
    ):
        with pytest.raises(InputError, match="how many frames it has a second"):
            ask()
    assert len(hardist.predict(poses.model, path, quiet=True)) == 1  # A cut clip needs no clock.


def test_a_pose_file_that_does_not_fit_its_video_is_refused_with_both_lengths(poses, tmp_path):
    np.save(path := tmp_path / "a.npy", poses.frames_at("15")[0][:60])
    write_video(tmp_path / "a.mkv", np.zeros((120, 16, 16), np.uint8), rate=30)
    with pytest.raises(InputError, match=r"a\.npy: it has 60 frames, and its video a\.mkv has 120 in 4\.00 s"):
        hardist.segment(poses.model, path, quiet=True)
    found = hardist.segment(poses.model, path, settings={"skeleton.fps": 15}, quiet=True)
    assert len(found) and hardist.segment(poses.model, manifest_of(path, [("a", 0, 1)], fps=15)).rows == found.rows
    with pytest.raises(InputError, match="it has 60 frames"):
        hardist.segment(poses.model, manifest_of(path, [("a", 0, 1)], fps=30), quiet=True)


def test_labels_before_a_late_clock_are_refused(poses, tmp_path):
    path, _ = poses.save(tmp_path, "late")
    with pytest.raises(InputError, match="before the file's times begin, at 100 s"):
        hardist.evaluate(poses.model, manifest_of(path, poses.bouts), out=tmp_path / "out", quiet=True)


def test_a_model_of_cut_clips_sees_every_file_at_its_own_rate(skeletons, client, tmp_path):
    settings = {"skeleton.fps": 30, "svm.c": 10}
    model = hardist.run(skeletons, method="jp", out=tmp_path / "out", settings=settings, client=client, quiet=True)
    joints = np.load(absolute_rows(skeletons)[0]["path"])
    doubled = hardist.load(model, settings={"skeleton.fps": 60}).predict_proba(joints.repeat(2, axis=0))
    np.testing.assert_allclose(doubled, hardist.load(model).predict_proba(joints), atol=1e-4)


def test_segments_move_between_clocks():
    uneven = Clock.of_times(np.array([0, 0.1, 0.2, 1.0, 1.1, 1.2]))
    steady = uneven.resampled(25)
    assert [segment[:2] for segment in Segments.of([2], [3]).on_clock(uneven, steady)] == [(5, 25)]
    back = Segments.of([0, 5, 25], [5, 8, 30]).on_clock(steady, uneven)
    assert [segment[:2] for segment in back] == [(0, 2), (3, 5)]


@pytest.mark.parametrize(("rows", "expected"), [(4, [0.5, 2.5]), (0, [])], ids=["somebody", "nobody"])
def test_poses_are_resampled_between_their_frames(rows, expected):
    stored = Features(joints=np.arange(rows).reshape(-1, 1, 1, 1), time=np.arange(rows), frames=np.array(4))
    halved = PoseFileSource(SkeletonSettings(model_fps=10)).for_model(Features(stored | Clock(4, 20).to_arrays()))
    assert (halved["joints"].ravel().tolist(), halved.frames, halved.clock.frames) == (expected, 2, 4)


def late_poses_beside_a_video(poses, folder, extra_frames=0):
    path, _ = poses.save(folder, "late")
    frames = len(poses.frames_at("25")[0]) + extra_frames
    write_video(folder / "a.mp4", np.zeros((frames, 16, 16), np.uint8), rate=25, codec="libx264", pixels="yuv420p")
    return path


@pytest.mark.parametrize(("tool", "extra_frames", "start"), [*((tool, 0, 100) for tool in TOOLS), ("elan", 2500, 0)])
def test_what_links_the_video_of_late_poses_keeps_its_time(poses, tmp_path, tool, extra_frames, start):
    path, out = late_poses_beside_a_video(poses, tmp_path, extra_frames), tmp_path / "out"
    found = hardist.segment(poses.model, path, export=tool, subtitles=tmp_path / "subtitles", out=out, quiet=True)
    assert_same_bouts(found, poses.bouts, 100)
    in_video = found[0]["start"] - start

    (exported,) = (url for url in map(str, (out / "export").iterdir()) if format_of(url))
    (observed,) = read_annotations(exported, format_of(exported)).observations
    assert observed.views[0].files[0].name.endswith("a.mp4")
    assert min(event.start for event in observed.events) == pytest.approx(in_video, abs=0.002)
    assert f"00:{in_video // 60:02.0f}:{in_video % 60:06.3f} -->" in (tmp_path / "subtitles/a.vtt").read_text()

    times = read_clock(str(path), SkeletonSettings()).times
    back = [clip.stretch.frames(times) for clip in load_dataset(out / "export").clips]
    assert sorted(back) == [(row["start_frame"], row["end_frame"]) for row in found]


def test_a_video_that_late_poses_cannot_be_aligned_with_is_not_linked(poses, tmp_path):
    path = late_poses_beside_a_video(poses, tmp_path, extra_frames=50)
    hardist.segment(poses.model, path, export="boris", out=tmp_path / "out", quiet=True)
    assert not any(
        b"a.mp4" in (tmp_path / "out" / name).read_bytes() for name in ("report.html", "export/hardist.boris")
    )


def test_a_table_whose_times_start_late_starts_with_its_video(tmp_path):
    joints = {f"{joint}_{axis}": 1 + len(joint) for joint in ("nose", "neck", "left_hip") for axis in "xy"}
    path = str(write_csv(tmp_path / "a.csv", [{"time": 500 + row / 2, **joints} for row in range(200)]))
    (tmp_path / "p.boris").write_text(json.dumps(project(observation([(1, "sit"), (3, "sit")]))))
    (clip,) = load_dataset(tmp_path / "p.boris").clips  # Its video is lost, and BORIS says that it lasts 100 s.
    assert (clip.stretch.start, clip.stretch.end) == (501, 503)

    write_video(tmp_path / "a.mkv", np.zeros((200, 16, 16), np.uint8), rate=2)
    found = Timeline("a", path, read_clock(path, SkeletonSettings()), ["sit"], Segments.of([1002], [1006], [0]))
    (moved,), _ = on_video_clocks([found])
    assert (*moved.starts, *moved.ends, moved.clock.start, moved.clock.end) == (1, 3, 0, 100)
