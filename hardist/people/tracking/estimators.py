"""The pose estimators that `tracking.estimator` can name. A new one is a `PoseEstimator` and a line here."""

from pkgutil import resolve_name

from hardist.people.tracking.poses import PoseEstimator

ESTIMATORS = {
    "blazepose": "hardist.people.tracking.blazepose:BlazePose",
}


def estimator_class(name: str) -> type[PoseEstimator]:
    """Import the estimator of that name."""
    return resolve_name(ESTIMATORS[name])
