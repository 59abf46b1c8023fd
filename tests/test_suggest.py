"""Which stretches `suggest` chooses for a model of timelines, and how they come back as labels."""

import shutil
from itertools import islice

import numpy as np
import pytest

import hardist
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.loading import load_dataset
from hardist.errors import InputError
from hardist.searching.stretches import Candidates, best_first, within_minutes
from tests.support import metrics, read_csv, write_csv

NOTHING = Segments.of()


def timeline(seconds, bouts=(), **fields):
    """A recording at 10 frames a second, with bouts as (start, end, label, probability) in frames."""
    return Timeline("a", "a", Clock(10 * seconds, 10), ["common", "rare"], Segments.of(*np.transpose(bouts)), **fields)


def first_picks(timelines, count):
    candidates = [Candidates.of(each, NOTHING, 10) for each in timelines]
    return list(islice(best_first(candidates, 10), count))


def test_stretches_cover_all_that_is_open_and_cut_no_short_bout():
    random = np.random.default_rng(0)
    starts = 40 * np.arange(75) + random.integers(15, size=75)
    found = timeline(300, [(start, start + 20, 0, 0.5) for start in starts], seen=Segments.of([0], [2800]))
    stretches = Candidates.of(found, Segments.of([1000], [1200]), 10).stretches
    assert np.flatnonzero(stretches.covered(3000)).tolist() == [*range(1000), *range(1200, 2800)]
    assert stretches.lengths.sum() == 2600 and stretches.lengths.min() >= 50 and stretches.lengths.max() <= 150
    assert not any(start < cut < start + 20 for start in starts for cut in stretches.start)


def test_doubt_comes_first_and_a_rejected_candidate_counts():
    unsure = Segments.of([440], [460], 0, 0.3)
    picks = first_picks([timeline(60, [(40, 60, 0, 0.99), (240, 260, 0, 0.5)], rejected=unsure)], 3)
    assert all(pick.start < middle < pick.end for pick, middle in zip(picks, (250, 450, 50), strict=True))


def test_picks_lean_to_the_rare_action_and_spread_over_recordings():
    bouts = [(start, start + 20, int(start == 740), 0.5) for start in range(40, 1000, 100)]
    (pick,) = first_picks([timeline(100, bouts)], 1)
    assert pick.start < 750 < pick.end
    assert {pick.recording for pick in first_picks([timeline(100, bouts[:5])] * 4, 4)} == {0, 1, 2, 3}
    assert {pick.recording for pick in first_picks([timeline(100)] * 4, 4)} == {0, 1, 2, 3}


@pytest.mark.parametrize("minutes", [0.01, 1, 2.5, 99])
def test_the_minutes_are_met_within_half_a_stretch(minutes):
    picks = within_minutes(best_first([Candidates.of(timeline(300), NOTHING, 10)], 10), minutes)
    assert picks and len(set(picks)) == len(picks)
    assert sum(pick.seconds for pick in picks) == pytest.approx(np.clip(60 * minutes, 10, 300), abs=7.5)


def marks(rows):
    return [row for row in rows if row["label"] == "annotated"]


def test_what_the_model_learnt_from_is_not_suggested_even_after_a_move(first_round, tmp_path):
    moved = [shutil.copy(path, tmp_path / f"copy{number}.npy") for number, path in enumerate(first_round.recordings)]
    asked = marks(hardist.suggest(first_round.out, moved, minutes=99, out=tmp_path / "next", **first_round.options))
    for path in moved:
        spans = sorted((row["start"], row["end"]) for row in asked if row["path"] == str(path))
        assert spans[0][0] == first_round.seconds and spans[-1][1] == pytest.approx(len(np.load(path)) / 30, abs=0.001)


def test_a_manifest_s_marks_are_left_out_and_its_columns_are_kept(first_round, tmp_path):
    first, second, third = first_round.recordings
    parts = [(first, "annotated", 0, 12.01), (second, "annotated", "", ""), (third, "", "", "")]
    rows = [dict(zip(("path", "label", "start", "end"), part, strict=True)) | {"diet": "lean"} for part in parts]
    inputs = write_csv(tmp_path / "inputs.csv", rows)
    table = hardist.suggest(first_round.out, inputs, count=99, out=tmp_path / "next", **first_round.options)
    assert {(row["path"], row["diet"]) for row in table} == {(str(first), "lean"), (str(third), "lean")}
    assert 12.01 <= min(row["start"] for row in table if row["path"] == str(first)) < 12.1


@pytest.mark.parametrize("tool", ["boris", "elan", "label-studio"])
def test_the_table_and_the_export_have_the_model_s_bouts_within_marked_stretches(first_round, tool, tmp_path):
    model, recordings, options = first_round.out, first_round.recordings, first_round.options
    table = hardist.suggest(model, recordings, count=2, export=tool, out=tmp_path, **options)
    assert table[0]["label"] == "annotated" and len(marks(table)) == metrics(tmp_path)["stretches"] == 2
    found = list(hardist.segment(model, recordings, **options))
    expected = [
        (bout["path"], bout["predicted"], max(bout["start"], mark["start"]), min(bout["end"], mark["end"]))
        for mark in marks(table)
        for bout in found
        if bout["path"] == mark["path"] and bout["start"] < mark["end"] and mark["start"] < bout["end"]
    ]
    listed = [(row["path"], row["label"], row["start"], row["end"]) for row in table if row["label"] != "annotated"]
    assert listed == expected != []

    def in_frames(place):
        dataset, times = load_dataset(str(place)), np.arange(9999) / 30
        parts = {(url, part.frames(times)) for (url, _), each in dataset.annotated_parts.items() for part in each}
        return dataset.task, parts, {(clip.url, clip.labels, clip.stretch.frames(times)) for clip in dataset.clips}

    task, parts, bouts = in_frames(tmp_path / "suggestions.csv")
    assert (task, len(parts)) == ("segment", 2) and in_frames(tmp_path / "export") == (task, parts, bouts)


def test_the_command_says_when_nothing_is_left(cli, first_round, tmp_path):
    inputs = write_csv(tmp_path / "inputs.csv", [{"path": first_round.recordings[0], "label": "annotated"}])
    done = cli("suggest", first_round.out, inputs, "--minutes", 1, "--out", tmp_path / "next")
    assert "Nothing is left to suggest" in done.stderr and read_csv(tmp_path / "next/suggestions.csv") == []


@pytest.mark.parametrize("amount", [{}, {"count": 1, "minutes": 1}, {"minutes": 0}, {"minutes": float("nan")}])
def test_one_amount_above_zero_is_needed(amount, tmp_path):
    with pytest.raises(InputError, match="minutes"):
        hardist.suggest("model", "footage", out=tmp_path, **amount)
