"""`totals`, `segment --by` and `evaluate LABELS DATA`, from files to files."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import hardist
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.drawn import draw_skeletons
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations import TOOLS, export
from hardist.timelines.jobs import resuming
from tests.input_files import observation, project
from tests.support import absolute_rows, metrics, read_csv, write_csv


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """The rows of six recordings with a bout each of three actions, in two folds and two diets."""
    manifest = draw_skeletons(tmp_path_factory.mktemp("study"), people=6, takes=1, actions=3, untrimmed=True)
    numbered = [(int(row["group"][-1]), row) for row in absolute_rows(manifest)]
    return [row | {"fold": number % 2, "diet": "lean" if number < 4 else "fat"} for number, row in numbered]


@pytest.fixture(scope="module")
def model(labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    options = {"task": "segment", "settings": {"timeline.updates": 100}, "quiet": True}
    return hardist.run(write_csv(folder / "clips.csv", labels), out=folder / "out", **options)


@pytest.fixture(scope="module")
def unlabelled(labels, tmp_path_factory):
    rows = [{name: row[name] for name in ("path", "group", "diet", "fps")} for row in labels[::3]]
    return write_csv(tmp_path_factory.mktemp("new") / "new.csv", rows)


@pytest.fixture(scope="module")
def segmented(model, unlabelled):
    return hardist.segment(model, unlabelled, by="diet", export="elan", out=unlabelled.parent / "out", quiet=True)


@pytest.fixture
def out(segmented, tmp_path):
    return shutil.copytree(segmented, tmp_path / "out")


def total(data, tmp_path, **options):
    return hardist.totals(data, out=tmp_path / "totals", settings={"skeleton.fps": 30}, quiet=True, **options)


def test_a_boris_project_gives_segment_its_recordings_and_conditions(cli, model, labels, tmp_path):
    unscored = [observation([], [row["path"]], independent_variables={"Diet": row["diet"]}) for row in labels[::3]]
    for entry in unscored:
        entry["media_info"] = {"fps": dict.fromkeys(entry["file"]["1"], 30)}
    (tmp_path / "p.boris").write_text(json.dumps(project(*unscored)))
    media = Path(labels[0]["path"]).parent
    cli("segment", Path(model), tmp_path / "p.boris", "--media", media, "--by", "diet", "-o", tmp_path / "o")
    compared = read_csv(tmp_path / "o/comparison.csv")[0]
    assert [compared[name] for name in ("first", "second", "units_first", "units_second")] == ["fat", "lean", "3", "3"]


def test_files_that_an_observation_plays_in_sequence_add_up(model, labels, tmp_path):
    paths, entries = [row["path"] for row in labels[::3]], []
    for diet, files in ("lean", paths[:3]), ("fat", paths[3:]):
        entry = observation([(1, "sit"), (2, "sit")], files, independent_variables={"Diet": diet})
        lengths = {path: len(np.load(path)) / 30 for path in files}
        entries.append(entry | {"media_info": {"fps": dict.fromkeys(files, 30), "length": lengths}})
    (path := tmp_path / "p.boris").write_text(json.dumps(project(*entries)))
    assert total(path, tmp_path, by="diet").comparison[0]["mean_first"] == 1

    segmented = hardist.segment(model, path, by="diet", out=tmp_path / "out", quiet=True)
    for result in segmented, total(segmented, tmp_path, by="diet"):
        row = result.comparison[0]
        fat = [each["bouts"] for each in result.summary if (each["diet"], each["action"]) == ("fat", row["action"])]
        assert (row["units_first"], row["mean_first"]) == (1, sum(fat)) and sum(fat) > 1


def test_labels_are_totalled_and_compared(cli, labels, tmp_path):
    watched = labels[0] | {"label": "annotated", "start_frame": 0, "end_frame": int(labels[2]["end_frame"])}
    rows = [watched, *labels[:-1]]
    printed = cli("totals", write_csv(tmp_path / "study.csv", rows), "--by", "diet", "--bin", 5, "-o", tmp_path / "o")
    assert "17 bouts" in printed.stdout and "Nothing differs clearly by diet (fat and lean)" in printed.stdout

    summary = {(row["path"], row["action"]): row for row in read_csv(tmp_path / "o/summary.csv")}
    first, absent = (summary[row["path"], row["label"]] for row in (labels[0], labels[-1]))
    frames = int(labels[0]["end_frame"]) - int(labels[0]["start_frame"])
    assert float(first["share"]) == pytest.approx(frames / watched["end_frame"], abs=1e-6)
    assert (len(summary), first["diet"], first["group"], absent["bouts"]) == (18, "lean", "person1", "0")
    assert "bouts_low" not in first and len(read_csv(tmp_path / "o/summary-bins.csv")) > 18
    (row,) = [
        row
        for row in read_csv(tmp_path / "o/comparison.csv")
        if (row["action"], row["measure"]) == (labels[-1]["label"], "bouts")
    ]
    assert (row["first"], row["second"], float(row["difference"])) == ("fat", "lean", pytest.approx(1 / 3, abs=1e-6))

    hardist.totals(tmp_path / "study.csv", out=tmp_path / "o", quiet=True)
    assert not (tmp_path / "o/comparison.csv").exists() and not (tmp_path / "o/summary-bins.csv").exists()


def test_segment_gives_intervals_that_totals_repeats_without_the_model(segmented, out, labels, tmp_path):
    summary = {(row["path"], row["action"]): row for row in segmented.summary}
    held = [
        (row := summary[bout["path"], bout["label"]])["bouts_low"] <= 1 <= row["bouts_high"]
        and row["seconds_low"] <= (int(bout["end_frame"]) - int(bout["start_frame"])) / 30 <= row["seconds_high"]
        for bout in labels
    ]
    assert np.mean(held) > 0.85 and "is not covered" in (out / "report.html").read_text(encoding="utf-8")
    assert segmented.page._repr_html_().startswith("<iframe") and len(segmented.comparison) == 15

    again = total(out, tmp_path, by="diet")
    assert (again.summary.to_csv(), again.comparison.to_csv()) == (
        (out / "summary.csv").read_text(),
        (out / "comparison.csv").read_text(),
    )
    assert again.findings == segmented.findings


def test_a_link_among_the_inputs_columns_loses_its_signature(model, unlabelled, tmp_path):
    row = read_csv(unlabelled)[0] | {"still": "https://ann:hunter2@host/a.png?X-Amz-Signature=hunter2"}
    result = hardist.segment(model, write_csv(tmp_path / "new.csv", [row]), out=tmp_path / "out", quiet=True)
    assert result.summary[0]["still"] == "https://host/a.png"
    assert not [path for path in (tmp_path / "out").glob("*.*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_intervals_are_left_out_when_the_operating_point_moves(model, unlabelled):
    moved = hardist.segment(model, unlabelled, settings={"timeline.penalty": 3}, quiet=True)
    assert {row["bouts_low"] for row in moved.summary} == {None} and "timeline.penalty" in moved.findings[-1]
    with pytest.raises(InputError, match="no column 'cage'"):
        hardist.segment(model, unlabelled, by="cage", quiet=True)


def test_a_rerun_segments_only_the_files_that_were_added(model, segmented, unlabelled, tmp_path, monkeypatch):
    rows, find, asked = read_csv(unlabelled), resuming.find_timelines, []
    monkeypatch.setattr(resuming, "_TIMELINES_A_CHECKPOINT", 3)
    monkeypatch.setattr(resuming, "find_timelines", lambda *given: asked.append(len(given[2])) or find(*given))
    for listed in rows[1:5], rows, rows:
        result = hardist.segment(model, write_csv(tmp_path / "new.csv", listed), out=tmp_path / "out", quiet=True)
    assert asked == [4, 2, 0] and metrics(tmp_path / "out")["clips"]["reused"] == 6
    assert (result.rows, result.summary.rows) == (segmented.rows, segmented.summary.rows)


def test_corrections_win_over_the_model(segmented, out, labels, tmp_path):
    assert total([out, out / "export"], tmp_path).summary.rows == segmented.summary.rows

    # A rater watches the first recording up to the middle of its second bout, and agrees only with that one.
    _, second, third = (row for row in segmented if row["path"] == labels[0]["path"])
    middle = (second["start_frame"] + second["end_frame"]) // 2
    spans = [("annotated", 0, middle), (second["predicted"].upper(), second["start_frame"], middle), ("new", 0, 6)]
    rows = [{"path": second["path"], "label": name, "start_frame": a, "end_frame": b} for name, a, b in spans]
    summary = list(total([out, write_csv(tmp_path / "checked.csv", rows)], tmp_path).summary)
    happening = {row["action"]: row for row in summary[:4] if row["bouts"]}
    assert happening.keys() == {"new", second["predicted"], third["predicted"]}
    joined = happening[second["predicted"]]
    assert (joined["bouts"], joined["seconds"]) == (1, pytest.approx(second["end"] - second["start"], abs=0.002))
    assert (joined["bouts_low"], joined["diet"]) == (None, "lean") and summary[-1]["bouts_low"] is not None
    assert joined["seconds_unfamiliar"] is not None


def test_a_round_that_finds_no_bout_still_adds_its_watched_time(labels, tmp_path):
    path = labels[0]["path"]
    spans = [("annotated", 0, 1), ("wave", 0, 0.5), ("annotated", 2, 3)]
    rows = [{"path": path, "label": label, "start": start, "end": end} for label, start, end in spans]
    tables = {"first": rows[:2], "diets": [{"path": path, "diet": "lean"}], "second": rows[2:]}
    (row,) = total([write_csv(tmp_path / f"{name}.csv", table) for name, table in tables.items()], tmp_path)
    assert (row["seconds_seen"], row["share"], row["diet"]) == (2, 0.25, "lean")


@pytest.mark.parametrize("tool", TOOLS)
def test_an_export_with_no_event_gives_zeros(labels, tmp_path, tool):
    nothing = Timeline(
        "a", labels[0]["path"], Clock(len(np.load(labels[0]["path"])), 30), ["a & b", "c"], Segments.of()
    )
    for name, content in export([nothing], tool, tmp_path / "export").items():
        storage.write_bytes(f"{tmp_path}/export/{name}", content)
    assert [(row["action"], row["bouts"]) for row in total(tmp_path / "export", tmp_path)] == [("a & b", 0), ("c", 0)]


def test_labels_that_name_no_action_are_refused(labels, tmp_path):
    watched = {"path": labels[0]["path"], "label": "annotated", "start": 0, "end": 1}
    with pytest.raises(InputError, match="does not list the actions"):
        total(write_csv(tmp_path / "watched.csv", [watched]), tmp_path)


@pytest.fixture(scope="module")
def concurrent(labels, tmp_path_factory):
    """A run, after an extraction, on three recordings in which talking overlaps another action."""
    folder = tmp_path_factory.mktemp("concurrent")
    marks = [row | {"label": "annotated", "start_frame": "", "end_frame": ""} for row in labels[:9:3]]
    talking = [row | {"label": "talk"} for row in labels[:9:3]]
    data = write_csv(folder / "clips.csv", labels[:9] + talking + marks)
    options = {"out": folder / "out", "settings": {"timeline.updates": 10, "run.previews": False}, "quiet": True}
    hardist.extract(data, **options)
    return hardist.run(data, **options)


@pytest.mark.slow
def test_a_run_reuses_what_was_extracted_of_labelled_timelines(concurrent):
    assert [concurrent.metrics["clips"][name] for name in ("extracted", "reused")] == [0, 3]


def test_the_page_knows_from_the_model_whether_actions_overlap(concurrent, out, unlabelled, tmp_path):
    hardist.segment(concurrent, unlabelled, min_probability=1, out=tmp_path / "none", quiet=True)
    pages = ((folder / "report.html").read_text(encoding="utf-8") for folder in (out, tmp_path / "none"))
    assert [re.search(r'"exclusive": ?(\w+)', page)[1] for page in pages] == ["true", "false"]


def test_an_edited_table_of_segments_counts(segmented, out, labels, tmp_path):
    write_csv(out / "segments.csv", [row for row in read_csv(out / "segments.csv") if row["path"] != labels[0]["path"]])
    summary = total(out / "segments.csv", tmp_path).summary
    assert [row["bouts"] for row in summary][:3] == [0, 0, 0] and summary.rows[3:] == segmented.summary.rows[3:]


def test_an_edited_table_needs_neither_full_paths_nor_the_frame_rate_again(model, labels, tmp_path):
    folder = tmp_path / "new" / "monday"
    folder.mkdir(parents=True)
    names = [Path(shutil.copy(row["path"], folder)).name for row in labels[:6:3]]
    manifest = write_csv(folder / "new.csv", [{"path": name, "fps": 30} for name in [*names, "absent.npy"]])
    segmented = hardist.segment(model, manifest, out=tmp_path / "out", quiet=True)
    write_csv(tmp_path / "out/segments.csv", read_csv(tmp_path / "out/segments.csv")[1:])

    def totals(**settings):
        return hardist.totals(segmented, out=tmp_path / "totals", settings=settings, quiet=True)

    result = totals()
    assert sum(row["bouts"] for row in result) == len(segmented) - 1 and "absent.npy" in result.findings[-1]
    (folder / names[1]).unlink()
    assert {row["path"] for row in totals(**{"run.max_failures": 0.5})} == {names[0]}


def test_a_corrected_person_keeps_the_time_in_which_they_were_seen(model, labels, tmp_path):
    poses = np.load(labels[0]["path"])
    np.save(tmp_path / "leaves.npy", np.concatenate([poses, np.full_like(poses, np.nan)]))
    options = {"settings": {"skeleton.fps": 30}, "quiet": True}
    segmented = hardist.segment(model, tmp_path / "leaves.npy", each_person=True, out=tmp_path / "out", **options)
    corrected = [{"path": "leaves.npy", "person": 0, "label": labels[0]["label"], "start": 0, "end": 1}]
    summary = total([segmented, write_csv(tmp_path / "corrected.csv", corrected)], tmp_path)
    assert sum(row["bouts"] for row in summary) == 1
    assert summary[0]["seconds_seen"] == pytest.approx(len(poses) / 30, abs=0.1)


def test_a_table_of_paths_names_conditions_afterwards(out, unlabelled, tmp_path):
    rows = [{"path": row["path"], "Sex": "fm"[number % 2]} for number, row in enumerate(read_csv(unlabelled))]
    rows[0]["path"] = Path(rows[0]["path"]).name
    rows.append({"path": "Total", "Sex": len(rows)})
    result = total([out, write_csv(tmp_path / "sexes.csv", rows)], tmp_path, by="sex")
    assert (result.comparison[0]["first"], result.comparison[0]["units_first"]) == ("f", 3)
    with pytest.raises(InputError, match=r"no timeline: typo\.npy"):
        total([out, write_csv(tmp_path / "sexes.csv", [{"path": "typo.npy", "sex": "f"}])], tmp_path)
    with pytest.raises(InputError, match="has no labels"):
        total(tmp_path / "sexes.csv", tmp_path)


def test_boris_gives_conditions_in_its_independent_variables(segmented, model, unlabelled, tmp_path):
    hardist.segment(model, unlabelled, export="boris", out=tmp_path / "out", quiet=True)
    (path,) = (tmp_path / "out/export").glob("*.boris")
    saved = json.loads(path.read_text(encoding="utf-8"))
    for number, entry in enumerate(saved["observations"].values()):
        entry["independent_variables"] = {"Dose": "high" if number < 3 else "low"}
    path.write_text(json.dumps(saved), encoding="utf-8")
    result = total(path, tmp_path, by="Dose")
    assert [row["seconds"] for row in result] == pytest.approx([row["seconds"] for row in segmented.summary], abs=0.01)
    assert [result.comparison[0][name] for name in ("first", "second", "units_first")] == ["high", "low", 3]
    assert "first written by a model" in result.findings[-1]


def test_two_raters_of_recordings_are_scored_where_both_have_looked(cli, labels, tmp_path):
    second = [row | {"start_frame": int(row["start_frame"]) + 5} for row in labels[1:-3]]
    second[0]["label"] = "other"
    files = [write_csv(tmp_path / name, rows) for name, rows in (("second.csv", second), ("first.csv", labels))]
    printed = cli("evaluate", *files, "--out", tmp_path / "out").stdout

    def by_frame(rows):
        frames = {row["path"]: np.full(len(np.load(row["path"])), "", object) for row in second}
        for row in rows:
            frames[row["path"]][int(row["start_frame"]) : int(row["end_frame"])] = row["label"]
        return np.concatenate(list(frames.values()))

    (figures,) = metrics(tmp_path / "out")["methods"].values()
    assert figures["score"] == pytest.approx(2 * 13 / (14 + 15))
    assert figures["kappa"] == pytest.approx(cohen_kappa_score(by_frame(labels[:-3]), by_frame(second)))
    assert f"{figures['kappa']:.2f}" in printed and "1 of its 6 recordings" in printed


def test_the_out_of_segment_is_scored_as_its_model_would_be(model, out, labels, tmp_path):
    data = write_csv(tmp_path / "labels.csv", labels)
    figures = [
        next(iter(hardist.evaluate(scored, data, out=tmp_path / name, quiet=True).metrics["methods"].values()))
        for name, scored in (("as labels", out), ("as a model", model))
    ]
    assert [figures[0][name] for name in ("score", "kappa")] == [figures[1][name] for name in ("score", "kappa")]


def test_the_out_of_segment_is_not_flattered_by_its_own_export(segmented, tmp_path):
    result = hardist.evaluate(segmented, f"{segmented.out}/export", out=tmp_path, settings={"skeleton.fps": 30})
    assert result.score == 1 and "(100%) are the model's own output" in repr(result)
    assert "what its model was trained on" in repr(result)


def test_people_who_were_filmed_together_are_one_group_in_evaluate(model, labels, tmp_path):
    both = [np.load(row["path"]) for row in labels[:6:3]]
    frames = min(map(len, both))
    np.save(tmp_path / "pair.npy", np.stack([both[0][:frames], both[1][:frames] + np.array([6, 0, 0])], axis=1))
    rows = [labels[3 * person] | {"path": "pair.npy", "person": person} for person in (0, 1)]
    result = hardist.evaluate(model, write_csv(tmp_path / "pair.csv", rows), out=tmp_path / "out", quiet=True)
    assert result.metrics["methods"]["pose"]["interval"] is None


def test_two_raters_of_clips_are_scored(skeletons, tmp_path):
    first = absolute_rows(skeletons)
    second = [row | {"label": first[0]["label"]} for row in first[:5]] + first[5:]
    result = hardist.evaluate(write_csv(tmp_path / "second.csv", second[::-1]), skeletons, out=tmp_path / "out")
    said = [[row["label"] for row in rows] for rows in (first, second)]
    assert result.score == pytest.approx(np.mean(np.equal(*said))) and result.score < 1
    assert result.metrics["methods"]["labels"]["kappa"] == pytest.approx(cohen_kappa_score(*said))
    assert "Every disagreement" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
