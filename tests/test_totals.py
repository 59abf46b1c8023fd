"""Totals, their intervals and comparisons, as pure functions of timelines."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.errors import InputError
from hardist.report.totals import findings, totals_page
from hardist.timelines.jobs.conditions import check_conditions, compared
from hardist.timelines.jobs.tables import SummaryLayout
from hardist.timelines.totals.intervals import fit_error_models, with_intervals
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import binned_totals, totals_of
from tests.studies import joint_coverage, recording


def timeline(*bouts, **fields):
    return Timeline(
        "a.mp4", "/a.mp4", Clock(100, 10), ["sit", "talk"], Segments.of(*zip(*bouts, strict=True)), **fields
    )


def rows(totals, *, binned=False):
    layout = SummaryLayout(totals, binned=binned)
    return [dict(zip(layout.columns, row, strict=True)) for part in totals for row in layout.rows(part)]


def test_a_summary_has_every_action_and_shares_of_the_time_seen():
    parts = {"seen": Segments.of([0, 50], [22, 70]), "unfamiliar": Segments.of([15, 60], [55, 100])}
    totals = totals_of(timeline((2, 20, 0), (55, 65, 0), columns={"diet": "lean", "action": "x"}, **parts))
    sit, talk = rows([with_intervals(totals, {})])
    assert (sit["bouts"], sit["seconds"], sit["seconds_seen"], sit["share"]) == (2, 2.8, 4.2, 0.666667)
    assert (sit["mean_seconds"], sit["first_start"], sit["seconds_unfamiliar"]) == (1.4, 0.2, 2.2)
    assert (sit["diet"], sit["input_action"], sit["bouts_low"]) == ("lean", "x", None)
    assert (talk["action"], talk["bouts"], talk["seconds"], talk["mean_seconds"]) == ("talk", 0, 0, None)


def test_bins_split_seconds_and_count_a_bout_where_it_starts():
    found = timeline((10, 20, 0), (30, 60, 0), (80, 85, 0))
    names = "bin_start", "bin_end", "bouts", "seconds", "share", "mean_seconds", "first_start"
    assert [[row[name] for name in names] for row in rows(list(binned_totals(found, 4)), binned=True)[::2]] == [
        [0, 4, 2, 2, 0.5, 2, 1],
        [4, 8, 0, 2, 0.5, None, None],
        [8, 10, 1, 0.5, 0.25, 0.5, 8],
    ]
    late = replace(found, clock=Clock(100, 10, start=1001))
    assert [(part.start, part.seconds_seen) for part in binned_totals(late, 10)] == [(1000, 9), (1010, 1)]


def miscounted(rng, name, seen=600.0, recall=0.6):
    """Simulate one recording as a rater and as a model that misses bouts and adds others would total it."""
    true = rng.poisson(seen / 15 * rng.gamma(5, 1 / 5))
    found = rng.binomial(true, np.clip(rng.normal(recall, 0.06), 0, 1)) + rng.poisson(seen / 300)
    hit = rng.gamma(min(true, found) + 1e-9, 2)
    labelled, said = (hit + rng.gamma(max(count - min(true, found), 1e-9), 2) for count in (true, found))
    return recording(name, true, labelled, seen), recording(name, found, said, seen)


@pytest.mark.parametrize(
    ("recordings", "seen", "most"), [(4, 600, 0.97), (8, 600, 0.96), (30, 600, 0.95), (12, 60, 1), (12, 6000, 1)]
)
def test_intervals_hold_nine_times_in_ten_despite_bias_few_recordings_and_other_lengths(recordings, seen, most):
    rng, inside = np.random.default_rng(0), []
    for _ in range(150):
        models = fit_error_models(
            *zip(*(miscounted(rng, n) for n in range(recordings)), strict=True), range(recordings)
        )
        for truth, found in (miscounted(rng, "new", seen) for _ in range(4)):
            bounds = with_intervals(found, models).intervals
            inside.append([bounds[name][0, 0] <= truth.measure(name)[0] <= bounds[name][0, 1] for name in bounds])
    assert all(0.86 <= share <= most for share in np.mean(inside, axis=0))


def test_errors_that_a_group_shares_widen_the_intervals():
    rng, inside = np.random.default_rng(0), []
    for _ in range(150):
        recalls = rng.uniform(0.3, 0.9, 5)
        pairs = [miscounted(rng, n, 6000, recalls[n // 8]) for n in range(32)]
        models = fit_error_models(*zip(*pairs, strict=True), np.arange(32) // 8)
        truth, found = miscounted(rng, "new", 6000, recalls[4])
        low, high = with_intervals(found, models).intervals["bouts"][0]
        inside.append(low <= truth.bouts[0] <= high)
    assert np.mean(inside) >= 0.83


def test_no_interval_is_given_that_the_data_cannot_support():
    labelled = [recording(n, [20 + 5 * n, n == 0]) for n in range(6)]
    found = [recording(n, [10 + 2 * n, 0]) for n in range(6)]
    assert not fit_error_models(labelled[:3] * 2, found[:3] * 2, [0, 1, 2] * 2)
    assert not fit_error_models(labelled, found, ["one cage"] * 6)
    models = fit_error_models(labelled, found, range(6))
    (low, high), rare = with_intervals(recording("new", [15, 1]), models).intervals["bouts"]
    assert 15 < low < 32 < high < 40 and np.isnan(rare).all()
    assert with_intervals(recording("asleep", [0, 0]), models).intervals["bouts"][0, 0] == 0
    foreign = replace(recording("noise", [15, 1]), seconds_unfamiliar=500)
    assert np.isnan(with_intervals(foreign, models).intervals["seconds"]).all()


def study(first, second, **shared):
    totals = [
        recording(f"{diet}{n}", 10, seconds, diet=diet, **{name: f"{prefix}{n}" for name, prefix in shared.items()})
        for diet, values in (("a", first), ("b", second))
        for n, seconds in enumerate(values)
    ]
    return Study(["sit"], totals)


def seconds_row(result):
    return next(row for row in result.comparison.rows if row.measure == "seconds")


@pytest.mark.parametrize(("shared", "oracle"), [({}, stats.ttest_ind), ({"group": "rat"}, stats.ttest_rel)])
def test_intervals_are_welchs_or_the_paired_ones_at_bonferronis_level(shared, oracle):
    first, second = [30.0, 55, 41, 70, 62], [52.0, 95, 60, 121, 80]
    row = seconds_row(compared(study(first, second, **shared), "Diet"))
    test = oracle(second, first, **({} if shared else {"equal_var": False}))
    assert (row.low, row.high) == pytest.approx(test.confidence_interval(1 - 0.05 / 3))
    assert (row.first, row.second, row.difference, row.paired) == ("a", "b", pytest.approx(30), bool(shared))


def test_the_unit_is_the_group_unless_groups_are_what_is_compared():
    totals = [recording(n, 10 + n % 3 + 9 * (n < 10), group=f"cage {n // 5}", diet="ab"[n < 10]) for n in range(20)]
    result = compared(Study(["sit"], totals), "diet")
    assert (seconds_row(result).units_first, seconds_row(result).low) == (2, None)
    assert "fewer than 3 groups" in result.notes[0]
    assert seconds_row(compared(Study(["sit"], totals), "group")).units_first == 5


@pytest.mark.parametrize(("column", "per_unit", "units"), [("mouse_id", 2, 3), ("group_id", 6, 6)])
def test_the_unit_is_the_individual_where_group_holds_the_treatment(column, per_unit, units):
    totals = [recording(n, n, group="abc"[n // 6], **{column: str(n // per_unit)}) for n in range(18)]
    assert seconds_row(compared(Study(["sit"], totals), "group")).units_first == units


def test_a_cameras_chapters_are_one_recording():
    names = [(f"GH0{chapter}000{number}.MP4", "ab"[number % 2]) for number in range(8) for chapter in (1, 2, 3)]
    totals = [recording(name, 10, diet=diet) for name, diet in names]
    row = seconds_row(compared(Study(["sit"], totals), "diet"))
    assert (row.units_first, row.mean_first) == (4, 3 * totals[0].seconds[0])


def test_conditions_are_read_as_people_type_them():
    diets = ["lean", "Lean ", "lean", "fat", "fat", "FAT", "", "NA"]
    result = compared(Study(["sit"], [recording(n, n, diet=diet) for n, diet in enumerate(diets)]), "diet")
    assert {name: len(units) for name, units in result.comparison.conditions.items()} == {"fat": 3, "lean": 3}
    assert "6, 7" in result.notes[0]
    with pytest.raises(InputError, match=r"no column 'deit'.*diet"):
        check_conditions(result.totals, "deit")
    with pytest.raises(InputError, match="gives 1 condition"):
        check_conditions(result.totals[:3], "diet")


@pytest.mark.parametrize(("first", "second", "paired"), [(3, 3, False), (3, 3, True), (10, 3, False), (8, 8, False)])
def test_all_intervals_hold_together_from_three_units_a_side(first, second, paired):
    assert joint_coverage(first, second, paired=paired, studies=300) >= 0.94


def test_the_page_draws_each_unit_and_keeps_names_as_text():
    result = compared(study([30.0, 35, 41], [152.0, 165, 160], group="<rat>"), "diet")
    page = totals_page(result, "study.csv", "csv", [])
    assert page.count("&lt;rat&gt;0: ") == 6 and "<rat>" not in page
    assert page.count("<circle") == 3 * 6 and page.count('<figure class="clear">') == 2
    assert "Total time of “sit”: “b” is 124 s higher than “a”. That is a clear difference" in findings(result)[1]
    assert "is not covered" not in page
    from_model = replace(result, totals=[with_intervals(totals, {}) for totals in result.totals])
    assert "differs between the conditions" in totals_page(from_model, "model", "csv", [])
