"""Read one table of poses with a label column as a data set: each run of rows with one label is a clip."""

import numpy as np

from hardist.core.clips import Clip, Dataset, Stretch
from hardist.datasets.bouts import as_bouts
from hardist.datasets.names import unified
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.io.tables import first_bytes
from hardist.readers.poses.formats.columns import find_columns
from hardist.readers.poses.formats.files import MOST_BYTES
from hardist.readers.poses.formats.rows import Rows, index_rows
from hardist.readers.poses.formats.tables import read_cells, read_head

_FEWEST_JOINTS = 4
"""A manifest may have a point or a box too."""
_SHORTEST_RUN = 3


def is_labelled_pose_table(url: str) -> bool:
    """Tell a table of poses with labels from a manifest, by its header."""
    head = read_head(first_bytes(url), storage.basename(url))
    columns = find_columns(tuple(head.header)) if head and "path" not in head.header else None
    if columns is None or columns.label is None:
        return False
    return columns.joint is not None or len(columns.joints) >= _FEWEST_JOINTS


def read_pose_table(url: str, task: str | None) -> Dataset:
    """Give a clip for each run of rows that have the same label, person and recording."""
    name, info = storage.basename(url), storage.file_info(url)
    if info and info.size > MOST_BYTES:
        raise InputError(f"{storage.public(url)} is over {MOST_BYTES >> 20} MiB. Cut it into parts.")
    try:
        cells, columns = read_cells(storage.read_bytes(url), name)
        rows = index_rows(cells, columns)
    except ClipError as error:
        raise InputError(f"{storage.public(url)} cannot be read as poses. {error}") from None
    assert columns.label is not None
    dataset = Dataset([])
    labels = unified(cells.text(columns.label), "label", dataset.notes)
    groups = None if rows.group_column is None else unified(cells.text(rows.group_column), "group", dataset.notes)
    if groups and len(set(groups)) < 2:
        groups = None

    runs = _runs(rows, labels)
    frame = rows.clock.frame
    if np.median([frame[last] + 1 - frame[first] for first, last in runs]) < _SHORTEST_RUN:
        raise InputError(
            f"In {storage.public(url)} the column {cells.header[columns.label]!r} changes every row or two, so the "
            "rows are single poses and show no movement. Give them in the order in which they were filmed."
        )
    for first, last in runs:
        if labels[first]:
            track = -1 if rows.person is None or len(rows.people) < 2 else rows.person[first]
            person = rows.people[track] if track >= 0 else None
            stretch = Stretch(int(frame[first]), int(frame[last]) + 1)
            dataset.clips.append(Clip(name, url, (labels[first],), groups[first] if groups else None, stretch, person))
    if not dataset.clips:
        raise InputError(f"{storage.public(url)}: the column {cells.header[columns.label]!r} is empty. Fill it in.")
    if task == "segment":
        bouts, dataset.annotated_parts = as_bouts(dataset.clips)
        dataset.clips = [clip for _, clip in bouts]
    dataset.reading.append(f"Each run of rows with one {cells.header[columns.label]!r} is a clip.")
    if groups and rows.group_column is not None:
        dataset.reading.append(f"The column {cells.header[rows.group_column]!r} is read as the group.")
    return dataset


def _runs(rows: Rows, labels: list[str]) -> list[tuple[int, int]]:
    """Find the first and the last row of each run."""
    frame = rows.clock.frame
    person = np.zeros(len(frame), int) if rows.person is None else rows.person
    recording = np.searchsorted(rows.joins, frame, "right")
    label = np.unique(labels, return_inverse=True)[1]
    order = np.lexsort([frame, person])
    starts = np.flatnonzero(np.diff(np.stack([person, recording, label])[:, order]).any(axis=0)) + 1
    return [(int(run[0]), int(run[-1])) for run in np.split(order, starts)]
