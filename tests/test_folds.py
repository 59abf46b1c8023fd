from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardist import InputError
from hardist.core.clips import Clip, Dataset, Fold, Stretch
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.grouping import group_clips
from hardist.datasets.plan import make_plan
from hardist.learning.splits import assign_folds


def plan_of(labels, groups=None, contents=None, folds=(), stretches=None, seed=0, task="classify", people=None):
    """Clip i is the file `i`, whose bytes are `contents[i]`."""
    count = len(labels)
    groups, contents, stretches = groups or [None] * count, contents or range(count), stretches or [Stretch()] * count
    clips = [Clip(str(i), str(i), (labels[i],), groups[i], stretches[i], people and people[i]) for i in range(count)]
    found = {i: ClipFile(clip, clip.url, 1, "") for i, clip in enumerate(clips)}
    dataset = Dataset(clips, list(folds), task=task)
    group = partial(group_clips, dataset, [*found.values()], lambda some: [contents[int(s.url)] for s in some])
    return make_plan(dataset, found, [], group, seed)


def test_without_groups_five_folds_share_each_class_evenly():
    plan = plan_of("a" * 10 + "b" * 25)
    assert plan.protocol == "5 stratified folds"
    assert [plan.targets[list(fold.test)].sum(axis=0).tolist() for fold in plan.folds] == [[2, 5]] * 5
    assert plan.folds != plan_of("a" * 10 + "b" * 25, seed=1).folds


@pytest.mark.parametrize(("people", "folds"), [(2, 2), (10, 10), (11, 5)])
def test_up_to_ten_groups_are_left_out_in_turn(people, folds):
    assert len(plan_of("ab" * people, [str(i // 2) for i in range(2 * people)]).folds) == folds


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 15), st.integers(0, 200)), min_size=8, max_size=40))
def test_no_fold_parts_a_group_or_identical_files(rows):
    labels, groups, contents = zip(*rows, ("a", 16, 201), ("b", 17, 202), strict=True)
    plan = plan_of(labels, list(map(str, groups)), contents)
    assert sorted(row for fold in plan.folds for row in fold.test) == list(range(len(labels)))
    for fold in plan.folds:
        for keys in (groups, contents):
            assert not {keys[row] for row in fold.train} & {keys[row] for row in fold.test}


def test_stretches_of_one_recording_stay_together_where_they_can():
    stretches = [Stretch(10 * (i % 4), 10 * (i % 4) + 10) for i in range(24)]
    assert plan_of("ab" * 12, contents=[i // 4 for i in range(24)], stretches=stretches).groups.max() == 5
    alone = plan_of("abab", contents=[0] * 4, stretches=[Stretch(0, 10), Stretch(5, 15), *stretches[2:4]])
    assert alone.groups.tolist() == [0, 0, 1, 2]


def test_what_is_filmed_together_stays_together_whatever_the_groups():
    groups, turns = list("uvwxyz"), [Stretch(0, 10), Stretch(10, 20)] * 3
    assert plan_of("ababab", groups, [0, 0, 1, 1, 2, 2], people="010101").groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert plan_of("ababab", groups, [0, 0, 1, 1, 2, 2], stretches=turns).groups.tolist() == [0, 0, 1, 1, 2, 2]
    in_turn = plan_of("abab", list("xxyy"), [0] * 4, stretches=[Stretch(i, i + 1) for i in range(4)])
    assert len(in_turn.folds) == 2 and "share their recordings" in in_turn.caveats[0]


def test_files_without_a_group_beside_others_are_owned_up_to():
    plan = plan_of("ababab", ["x", "x", "y", "y", None, None])
    assert len(plan.folds) == 4 and "2 of the files have no group" in plan.caveats[0]


def test_a_rare_class_in_one_file_parts_no_file():
    stretches = [Stretch(10 * (i % 2), 10 * (i % 2) + 10) for i in range(22)]
    plan = plan_of("aabb" * 5 + "cc", contents=[i // 2 for i in range(22)], stretches=stretches)
    assert plan.groups.tolist() == [i // 2 for i in range(22)]
    assert "'c' has no training clip" in plan.check()[0]


def test_people_may_recur_unless_there_are_groups():
    assert "same people" in plan_of("ab" * 5).caveats[0]
    assert not plan_of("abab", list("xxyy")).caveats


def test_conditions_given_as_groups_are_pointed_out():
    assert "seem to be conditions" in plan_of("abab", ["Control", "Control", "treated", "treated"]).caveats[0]


def test_a_class_that_cannot_be_read_stops_the_job():
    plan = plan_of("ab" * 10 + "c")
    with pytest.raises(InputError, match=r"No clip of the class 'c' can be read.*20: broken"):
        plan.without([Failure(plan.clips[-1], "broken")]).check()


def test_one_action_is_enough_for_a_timeline():
    assert plan_of("aaaa", task="segment").check() == []


def test_the_user_s_folds_may_part_identical_files_but_not_a_group():
    split = [Fold("test", (0, 1), (2, 3))]
    assert "0 = 3" in plan_of("abab", contents=[0, 1, 2, 0], folds=split).caveats[0]
    with pytest.raises(InputError, match="both trains and tests on the group 'x'"):
        plan_of("abab", ["x", "y", "z", "x"], folds=split)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(InputError, match="only the class 'a'"):
        plan_of("aaaa")
    with pytest.raises(InputError, match="one group"):
        plan_of("abab", ["x"] * 4)
    with pytest.raises(InputError, match="would train on 'b' alone"):
        plan_of("aabb", list("xxyy")).check()


def test_a_class_with_one_clip_is_noted():
    (note,) = plan_of("aaaaabbbbbc").check()
    assert "'c' has no training clip" in note


def test_a_failed_clip_leaves_the_other_clips_in_their_folds():
    plan = plan_of("ab" * 10)
    less = plan.without([Failure(plan.clips[3], "broken")])
    for before, after in zip(plan.folds, less.folds, strict=True):
        assert [plan.clips[row] for row in before.test if row != 3] == [less.clips[row] for row in after.test]


def test_rare_labels_are_spread_when_clips_have_several():
    targets = np.random.default_rng(0).random((200, 4)) < [0.5, 0.3, 0.1, 0.04]
    folds = assign_folds(targets, np.arange(200), 5, 0)
    counts = np.array([targets[folds == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(counts[:, 2:], axis=0).max() <= 2
