"""What a model of video remembers of its training clips."""

import numpy as np

from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.methods.registry import create_method, pin_settings
from tests.support import write_video


def test_a_model_sees_video_at_the_size_of_its_training_clips_and_keeps_its_tracking_settings(tmp_path):
    paths = {
        side: str(write_video(tmp_path / f"{side}.avi", [np.zeros((side, 2 * side), np.uint8)]))
        for side in (32, 64, 200)
    }

    def inspect(function, settings, most):
        return [function(paths[side], settings) for side in (32, 64, 64)]

    with_defaults = create_method("mhi", Settings().updated({"tracking.smallest": 0.05})).all_settings()
    trained = pin_settings(create_method("mhi", Settings().updated(with_defaults)), inspect)
    source = create_method("mhi", Settings().updated(trained.all_settings())).source
    assert {next(source.read(path, WHOLE)).grey.shape for path in paths.values()} == {(64, 128)}
    assert source.tracking("0").smallest == 0.05
