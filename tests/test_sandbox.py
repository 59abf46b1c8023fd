"""Many calls in one child process, some of which end it."""

import os
import signal
import time

import pytest

from hardist.core import pulse
from hardist.engine.sandbox import isolated, isolated_each
from hardist.errors import ClipError


def doubled_in_pairs(numbers):
    """It works ahead, as a network that gathers a batch does."""
    for start in range(0, len(numbers), 2):
        pair = numbers[start : start + 2]
        if 13 in pair:
            os.kill(os.getpid(), signal.SIGKILL)
        yield from (2 * number for number in pair)


def test_only_the_item_that_kills_the_child_is_blamed():
    *before, blamed, after = isolated_each(60, doubled_in_pairs, [1, 2, 3, 13, 5])
    assert (before, after) == ([2, 4, 6], 10)
    assert isinstance(blamed, ClipError) and "crashed" in str(blamed)


def test_a_child_outlives_an_error_but_not_answers_that_nobody_reads():
    child = isolated(60, os.getpid)
    with pytest.raises(ZeroDivisionError):
        isolated(60, divmod, 1, 0)
    assert isolated(60, os.getpid) == child != os.getpid()
    answers = isolated_each(60, doubled_in_pairs, [1, 2, 3])
    assert next(answers) == 2
    answers.close()
    assert isolated(60, os.getpid) != child


def test_an_excuse_outlasts_one_within_it():
    with pulse.excused():
        with pulse.excused():
            pass
        assert pulse.beaten_since(time.monotonic() + 60)
    assert not pulse.beaten_since(time.monotonic() + 60)
