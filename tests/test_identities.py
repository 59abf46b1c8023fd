"""The tracker by itself, a user's corrections of its numbers, and the lanes of a drawn video."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hardist.core.clips import Clip
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.core.tracks import Tracks
from hardist.datasets.files import locate
from hardist.datasets.folders import visible_files
from hardist.errors import ClipError, InputError
from hardist.people.tracking.corrections import corrected, read_corrections
from hardist.report.colours import colour, rgb
from hardist.report.timeline_strip import TimelineStrip
from hardist.vision import tracker
from hardist.vision.tracker import Detections, colour_distance, identify

HEADER = "action,person,other,time\n"


def boxes_at(x, y=0):
    centres = np.stack(np.broadcast_arrays(x, y), axis=-1)
    return centres[..., None, :] + np.array([[-0.2, -0.5], [0.2, 0.5]])


def test_a_shuffled_crowd_with_dropouts_is_sorted_out():
    random = np.random.default_rng(0)
    frame, truth = np.divmod(np.arange(600 * 20), 20)
    time = frame / 25
    x, y = truth % 5 * 3 + np.sin(time + truth), truth // 5 * 3 + np.cos(0.7 * time + truth)
    rows = random.permutation(len(time))[: int(0.8 * len(time))]
    boxes = boxes_at(x, y)[rows] + random.normal(0, 0.02, (len(rows), 2, 2))
    person = identify(Detections(time[rows], boxes), lost_seconds=1)

    assert len(set(zip(person, truth[rows], strict=True))) == len(set(person)) == 20


def test_two_who_cross_unseen_keep_their_headings():
    time = np.repeat(np.r_[0:20, 40:60] / 20, 2)
    heading = np.tile([1, -1], 40)
    person = identify(Detections(time, boxes_at(heading * (time - 1.5))), lost_seconds=2)

    assert person.tolist() == [0, 1] * 40


def test_nobody_is_linked_across_shots_or_a_long_loss_unless_they_were_hidden():
    time, boxes = np.array([0, 0.1, 5, 5.1]), boxes_at(np.zeros(4))

    assert identify(Detections(time, boxes), lost_seconds=3).tolist() == [0, 0, 1, 1]
    assert identify(Detections(time, boxes, shot=np.array([0, 1, 1, 1])), lost_seconds=6).tolist() == [0, 1, 1, 1]
    assert identify(Detections(time, boxes, hidden_seconds=np.array([0, 4, 0, 0])), lost_seconds=3).max() == 0


def test_colours_outweigh_a_hint_only_where_someone_else_fits_better():
    red, blue = np.eye(3)[[0, 2], None]
    time, hint = np.array([0, 0.1, 0, 0.1]), np.array([0, 0, 1, 1])
    both = Detections(time, boxes_at(np.array([0, 0, 0.1, 0.1])), hint, colours=np.array([red, blue, blue, red]))
    alone = Detections(time[:2], both.boxes[:2], hint[:2], colours=both.colours[:2])

    assert identify(both, lost_seconds=1).tolist() == [0, 1, 1, 0]
    assert identify(alone, lost_seconds=1).tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_links_gain_as_much_as_a_dense_assignment(seed, monkeypatch):
    monkeypatch.setattr(tracker, "_BATCH", 5)
    random = np.random.default_rng(seed)
    gains = random.random((40, 40)) * (random.random((40, 40)) < 0.03)
    earlier, later = tracker._best_links(*np.nonzero(gains), gains[gains > 0], 40)

    assert len(set(earlier)) == len(set(later)) == len(earlier)
    assert gains[earlier, later].sum() == pytest.approx(gains[linear_sum_assignment(gains, maximize=True)].sum())


def test_parts_outside_the_picture_do_not_count_against_likeness():
    half = np.array([[0.5, 0.5, 0.5], [0.5, 0.5, 0.5], [np.nan] * 3])
    assert colour_distance(half, np.full((3, 3), 0.6)) == pytest.approx(0.1 * 3**0.5)


def tracks_of(*people):
    """Ten frames a second of (first frame, frame after the last, x) for each person."""
    rows = sorted((frame, person, x) for person, (start, end, x) in enumerate(people) for frame in range(start, end))
    frame, person, x = np.array(rows).T
    boxes = np.column_stack([x, np.tile([0, 10, 30], (len(x), 1))])
    return Tracks(np.ones((len(x), 17, 2)), frame, 100, person, tuple("0123"[: len(people)]), fps=10, boxes=boxes)


def places_after(table, *people):
    tracks = corrected(tracks_of(*people), read_corrections(table.encode(), "a.people.csv"))
    return {name: person.boxes[:, 0].tolist() for name, person in tracks.each_person()}


def test_a_swap_holds_from_its_time_and_joins_leave_other_numbers_alone():
    people = (0, 40, 0), (0, 100, 50), (38, 70, 2), (70, 100, 4)
    found = places_after(HEADER + "join,0,2,\njoin,2,3,\nswap,0,1,0:09", *people)

    assert found == {"0": [0] * 40 + [2] * 30 + [4] * 20 + [50] * 10, "1": [50] * 90 + [4] * 10}
    assert list(places_after(HEADER + "join,0,2,", *people)) == ["0", "1", "3"]
    assert places_after(HEADER + "join,0,1,4", *people[:2]) == {"0": [0] * 40 + [50] * 60, "1": [50] * 40}


def test_a_table_as_a_spreadsheet_saves_it_reads_the_same():
    typed = "\ufeffMonday\r\nAction;Person;Other;Time;Note\r\n\r\n Swap ;person 1;2,0;62,5;door\r\n"
    assert read_corrections(typed.encode(), "a") == read_corrections(f"{HEADER}swap,1,2,1:02.5".encode(), "a")


@pytest.mark.parametrize(
    ("row", "error", "words"),
    [
        ("merge,0,1,", InputError, "line 2: 'merge' is not an action"),
        ("swap,0,1,", InputError, "needs a time"),
        ("swap,0,1,noon", InputError, "'noon' is not a time"),
        ("join,0,Ann,", InputError, "'Ann' is not a person's number"),
        ("join,1,1,", InputError, "one person twice"),
        ("join,0,7,", ClipError, "nobody has the number 7"),
        ("join,0,1,", ClipError, "seen apart for 10 s"),
        ("swap,0,1,99", ClipError, "not seen after 99 s"),
    ],
)
def test_a_wrong_correction_is_explained(row, error, words):
    with pytest.raises(error, match=words):
        places_after(HEADER + row, (0, 100, 0), (0, 100, 50))


def test_corrections_change_their_own_videos_identity_and_are_no_clip(tmp_path):
    for name in "a.mp4", "b.mp4":
        (tmp_path / name).write_bytes(b"video")

    def identities():
        clips = [Clip(name, str(tmp_path / name)) for name in ("a.mp4", "b.mp4")]
        return [file.identity for file in locate(clips)[0].values()]

    before = identities()
    (tmp_path / "a.people.csv").write_text(HEADER + "join,0,1,")

    assert [old == new for old, new in zip(before, identities(), strict=True)] == [False, True]
    assert sorted(visible_files(str(tmp_path))) == ["a.mp4", "b.mp4"]


def test_the_strip_has_rows_for_those_present_and_shows_absence_unlike_idleness():
    def timeline(person):
        stay = Segments.of([10 * person], [10 * person + 20])
        bout = Segments.of([10 * person], [10 * person + 15], [person % 3])
        return Timeline("a", "a", Clock(400, 10), ("a", "b", "c"), bout, str(person), stay)

    strip = TimelineStrip([timeline(person) for person in range(30)], 600, 20)
    picture = strip.picture(25.2)
    rows = [picture[2 + 18 * row + 1] for row in range(2)]

    assert len(picture) == len(TimelineStrip([timeline(0), timeline(1)], 600, 20).picture(0))
    assert [tuple(row[305]) for row in rows] == [rgb(colour(24 % 3)), rgb(colour(25 % 3))]
    idle, absent = rows[0][325], rows[0][500]
    assert tuple(idle) != tuple(absent) == tuple(picture[0, 500])
