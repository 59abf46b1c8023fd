"""The tracker: which detections are one person. It serves video and pose files alike.

The data association is hierarchical. Single detections are first chained into tracklets
over short gaps. Tracklets are then linked over longer ones, by place, velocity, size and colours on both sides of the
gap. Each round is a linear assignment, so links that compete are chosen together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load at their first use.

_SHORT_GAP = 0.35
"""Seconds over which single detections are chained."""
_CHAINING_COST = 0.5
"""The most that a link between single detections may cost. Between tracklets it is 1."""
_VELOCITY_SECONDS, _COLOUR_SECONDS = 0.6, 6.0
"""How much of a tracklet's end gives its velocity and size, and how much its colours."""
_REACH, _DRIFT = 0.6, 1.0
"""How far someone may be from where they were expected, in their own size: at once, and more for each second."""
_GAP_WEIGHT, _TURN_WEIGHT, _GROWTH_WEIGHT, _COLOUR_WEIGHT, _HINT_WEIGHT = 0.08, 0.2, 0.4, 2.2, 0.05
_MOST_TURN_COST = 0.15
"""People do turn round, so a change of velocity alone never rules a link out."""
_MOST_HINTED_COLOUR_COST = 0.7
"""Nor does a change of colours under one hint: someone may step into the sun."""
_BATCH = 2000
"""About so many possible links are weighed at once."""


@dataclass(frozen=True, eq=False)
class Detections:
    """A row for each detection of someone, in 2D or 3D and in any unit of length."""

    time: np.ndarray
    """(rows,) seconds."""
    boxes: np.ndarray
    """(rows, 2, D) the least and the greatest corner."""
    hint: np.ndarray | None = None
    """(rows,) a number that rows of one person tend to share, or -1."""
    joints: np.ndarray | None = None
    """(rows, J, D) with NaN for missing ones. They are compared in place of the boxes where both rows have some."""
    colours: np.ndarray | None = None
    """(rows, parts, 3) from 0 to 1, or NaN."""
    shot: np.ndarray | None = None
    """(rows,) nobody is linked from one shot to another."""
    hidden_seconds: np.ndarray | None = None
    """(rows,) for how long after each row its place is occluded. That time does not count as a loss."""


class _Ends(NamedTuple):
    """How each tracklet begins, or how each ends."""

    row: np.ndarray
    velocity: np.ndarray
    """NaN for a tracklet that is too short to have one."""
    size: np.ndarray
    colours: np.ndarray


def identify(detections: Detections, tracklet: np.ndarray | None = None, *, lost_seconds: float) -> np.ndarray:
    """Give every detection the number of its person.

    Parameters
    ----------
    detections : Detections
    tracklet : (rows,) int array, optional
        The same number for rows that are known to be one person, and -1 for the others.
    lost_seconds : float
        The longest loss across which someone keeps their number.

    Returns
    -------
    (rows,) int array
        Numbers from 0, in the order in which people appear.

    Examples
    --------
    >>> left, right = np.array([[0, 0], [1, 3]]), np.array([[5, 0], [6, 3]])
    >>> identify(Detections(np.array([0, 0, 0.1, 0.1]), np.array([left, right, right, left])), lost_seconds=1).tolist()
    [0, 1, 1, 0]
    """
    time = detections.time
    if not len(time):
        return np.zeros(0, int)
    is_single = np.ones(len(time), bool) if tracklet is None else tracklet < 0
    person = np.arange(len(time))
    if tracklet is not None:
        person = np.where(is_single, person, len(time) + tracklet)
    person = _in_order_of_appearance(person, time)
    # The first round looks no further than the next frame, which leaves few tracklets for the others.
    for seconds in 0, _SHORT_GAP:
        person = _link(detections, person, is_single, seconds, _CHAINING_COST)
    return _link(detections, person, np.ones(len(time), bool), lost_seconds, 1)


def groups_of(labels: np.ndarray) -> list[np.ndarray]:
    """List the positions of each label, from the least label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def _in_order_of_appearance(labels: np.ndarray, time: np.ndarray) -> np.ndarray:
    order = np.argsort(time, kind="stable")
    distinct, first = np.unique(labels[order], return_index=True)
    return np.asarray(np.argsort(np.argsort(first))[np.searchsorted(distinct, labels)])


def _link(
    detections: Detections, tracklet: np.ndarray, open_rows: np.ndarray, seconds: float, most_cost: float
) -> np.ndarray:
    """Run one round. It links ends among `open_rows` that are up to `seconds` apart, or in adjacent frames."""
    order = np.lexsort((detections.time, tracklet))
    lengths = np.bincount(tracklet)
    first_rows, last_rows = order[lengths.cumsum() - lengths], order[lengths.cumsum() - 1]
    ending, beginning = np.flatnonzero(open_rows[last_rows]), np.flatnonzero(open_rows[first_rows])
    starts, stops = detections.time[first_rows[beginning]], detections.time[last_rows[ending]]
    frames = np.append(np.unique(detections.time), np.inf)
    next_frame = np.minimum(frames[np.searchsorted(frames, stops, "right")], stops + _SHORT_GAP)
    hidden = 0 if detections.hidden_seconds is None else detections.hidden_seconds[last_rows[ending]]
    # Tracklets are numbered in the order in which they begin, so those within reach of an end are a range.
    first = np.searchsorted(starts, stops, "right")
    counts = np.searchsorted(starts, np.maximum(stops + hidden + seconds, next_frame) + 1e-6) - first
    if not counts.any():
        return tracklet

    heads, tails = _ends(detections, tracklet, first_rows), _ends(detections, tracklet, last_rows)
    options = []
    for batch in groups_of(np.cumsum(counts) // (10 * _BATCH)):
        within = np.arange(counts[batch].sum()) - np.repeat(np.cumsum(counts[batch]) - counts[batch], counts[batch])
        earlier = np.repeat(ending[batch], counts[batch])
        later = beginning[np.repeat(first[batch], counts[batch]) + within]
        cost = _costs(detections, _Ends(*(part[earlier] for part in tails)), _Ends(*(part[later] for part in heads)))
        options.append(np.stack([earlier, later, most_cost - cost])[:, cost < most_cost])
    earlier, later, gain = np.hstack(options)
    earlier, later = _best_links(earlier.astype(int), later.astype(int), gain, len(heads.row))
    return _in_order_of_appearance(_components(earlier, later, len(heads.row))[tracklet], detections.time)


def _components(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    """Label the connected components of a graph of `count` nodes, whose edges run from `a` to `b`."""
    links = scipy.sparse.coo_array((np.ones(len(a)), (a, b)), (count, count))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1])


def _best_links(earlier: np.ndarray, later: np.ndarray, gain: np.ndarray, count: int) -> np.ndarray:
    """Choose (2, n) links with the greatest total gain, such that each tracklet has one at most at either end."""
    contest = _components(earlier, later + count, 2 * count)[earlier]
    links = [np.zeros((2, 0), int)]
    # The solver's time grows with the square of its input, so it gets a few independent contests at a time.
    for batch in groups_of(np.cumsum(np.bincount(contest))[contest] // _BATCH):
        ending, row = np.unique(earlier[batch], return_inverse=True)
        beginning, column = np.unique(later[batch], return_inverse=True)
        # Each end also has a column of its own, which stands for no link. Weights must not be zero.
        unlinked = np.arange(len(ending))
        places = np.append(row, unlinked), np.append(column, len(beginning) + unlinked)
        costs = np.append(2 - gain[batch], np.full(len(ending), 2))
        weights = scipy.sparse.csr_array((costs, np.array(places, np.int32)))
        row, column = scipy.sparse.csgraph.min_weight_full_bipartite_matching(weights)
        linked = column < len(beginning)
        links.append(np.stack([ending[row[linked]], beginning[column[linked]]]))
    return np.hstack(links)


def _ends(detections: Detections, tracklet: np.ndarray, row: np.ndarray) -> _Ends:
    """Describe every tracklet near one `row` of it, which is its first or its last."""
    time, boxes = detections.time, detections.boxes
    elapsed = time - time[row][tracklet]

    def mean(values: np.ndarray, seconds: float) -> np.ndarray:
        """Average each tracklet's finite (rows, n) values within so many seconds of its end."""
        near = np.flatnonzero(np.abs(elapsed) <= seconds)
        members, values = tracklet[near], values[near]
        sums = np.transpose([np.bincount(members, column) for column in np.nan_to_num(values).T])
        counts = np.transpose([np.bincount(members, column) for column in np.isfinite(values).T])
        return np.asarray(sums / np.where(counts, counts, np.nan))

    # The velocity is the slope of a least-squares line through the centres.
    lag = elapsed[:, None] - mean(elapsed[:, None], _VELOCITY_SECONDS)[tracklet]
    variance = mean(lag**2, _VELOCITY_SECONDS)
    velocity = mean(lag * boxes.mean(axis=1), _VELOCITY_SECONDS) / np.where(variance > 0.04**2, variance, np.nan)
    size = mean((boxes[:, 1] - boxes[:, 0]).max(axis=1, keepdims=True), _VELOCITY_SECONDS)[:, 0] + 1e-12
    colours = np.zeros((len(row), 0, 3))
    if detections.colours is not None:
        colours = mean(detections.colours.reshape(len(time), -1), _COLOUR_SECONDS).reshape(len(row), -1, 3)
    return _Ends(row, velocity, size, colours)


def _costs(detections: Detections, tails: _Ends, heads: _Ends) -> np.ndarray:
    """Price the links from each tail to its head. Under 1, one person could have made both."""
    gap = detections.time[heads.row] - detections.time[tails.row]
    if detections.hidden_seconds is not None:
        gap = np.maximum(gap - detections.hidden_seconds[tails.row], 0)
    size = (tails.size + heads.size) / 2
    before = np.nan_to_num(np.where(np.isnan(tails.velocity), heads.velocity, tails.velocity))
    after = np.where(np.isnan(heads.velocity), before, heads.velocity)
    expected = gap[:, None] * np.stack([before, after, (before + after) / 2])

    step = (detections.boxes[heads.row] - detections.boxes[tails.row]).mean(axis=1)
    distance = np.linalg.norm(step - expected, axis=-1).mean(axis=0)
    if detections.joints is not None:
        steps = detections.joints[heads.row] - detections.joints[tails.row]
        distance = _finite_mean(np.linalg.norm(steps - expected[-1, :, None], axis=-1), distance)
    # The longer the loss, the less the place tells.
    cost = distance / size / (_REACH + _DRIFT * gap) + _GAP_WEIGHT * gap
    cost += np.minimum(_TURN_WEIGHT * np.linalg.norm(after - before, axis=1) / size, _MOST_TURN_COST)
    cost += _GROWTH_WEIGHT * np.abs(np.log(heads.size / tails.size))
    colour_cost = _COLOUR_WEIGHT * colour_distance(tails.colours, heads.colours)
    if (hint := detections.hint) is not None:
        is_hinted = (hint[tails.row] == hint[heads.row]) & (hint[tails.row] >= 0)
        colour_cost[is_hinted] = np.minimum(colour_cost[is_hinted], _MOST_HINTED_COLOUR_COST) - _HINT_WEIGHT
    cost += colour_cost
    if detections.shot is not None:
        cost[detections.shot[tails.row] != detections.shot[heads.row]] = np.inf
    return np.asarray(cost)


def colour_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compare (..., parts, 3) colours: under 0.1 for one person, and over 0.25 for clearly other clothes.

    Parts that are NaN in either do not count.
    """
    return _finite_mean(np.linalg.norm(a - b, axis=-1), 0.0)


def _finite_mean(values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    found = np.isfinite(values)
    counts = found.sum(axis=-1)
    return np.where(counts, np.where(found, values, 0).sum(axis=-1) / np.maximum(counts, 1), otherwise)
