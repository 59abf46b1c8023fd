"""People in video."""

import os
from pathlib import Path
from typing import Unpack

from hardist.api.applying import Format
from hardist.api.options import Options, Place, Places, paths_of, requested
from hardist.datasets.files import locate
from hardist.datasets.folders import kind_of
from hardist.datasets.inputs import find_clips
from hardist.errors import InputError
from hardist.networks.object_detection import DETR, ObjectDetector
from hardist.people.jobs.poses import write_poses
from hardist.people.tracking import weights
from hardist.people.tracking.settings import TrackingSettings
from hardist.pipeline.job import check_settings
from hardist.pipeline.session import open_session
from hardist.results import Table

_FIRST_CLIPS = 64


def poses(
    inputs: Places, *, out: Place, video: bool = False, format: Format | None = None, **options: Unpack[Options]
) -> Table:
    """Find and follow everyone in videos, and write a file of their poses for each.

    Parameters
    ----------
    inputs : videos, folders and manifests.
    out : where to write `poses/` and `poses.csv`. A repeated call resumes, and other jobs there reuse the tracks.
    video : whether to write `videos/` too, with everyone drawn.
    format : "parquet" writes `poses.parquet` in place of the CSV file.

    Returns
    -------
    A row for each video: its `path`, its file of `poses`, and how many `people` and `frames` it has.

    Examples
    --------
    >>> (row,) = hardist.poses("class.mp4", out="runs/class")
    >>> numpy.load(row["poses"])["joints"].shape  # A row for each person in each frame.
    """
    with requested(options, format=format) as (job, cluster, progress):
        check_settings(job.settings, [TrackingSettings])
        weights.require_extra()
        clips = find_clips(paths_of(inputs), "video")
        first = list(locate(clips[:_FIRST_CLIPS])[0].values())
        if others := [file.clip.path for file in first if kind_of(file.url, file.folder) != "video"]:
            raise InputError(f"{others[0]} holds poses already. Give videos.")
        brief = len(clips) == 1 and sum(file.size for file in first) < 2**20
        with open_session(job, os.fspath(out), cluster, progress, first, brief=brief) as session:
            return write_poses(session, clips, video=video)


def fetch_weights(source: Place | None = None, *, detector: bool = False) -> Path:
    """Put the pose networks in this machine's cache, where every later job finds them.

    Parameters
    ----------
    source : a path or URL of a `.task` file, of the wheel of mediapipe 0.10.21, or of a folder with the networks.
        By default their publisher's address.
    detector : whether to fetch the default detector of whole people too, from huggingface.co.

    Returns
    -------
    The folder in the cache. Its name ends with the networks' digest.

    Examples
    --------
    >>> hardist.fetch_weights("pose_landmarker_full.task")
    """
    if detector:
        weights.require_extra()
        ObjectDetector(DETR).prepare()
    return weights.find_weights("" if source is None else os.fspath(source)).folder
