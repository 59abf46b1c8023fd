import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils import InputTags, estimator_checks

import hardist
from hardist.readers.video import VideoSettings, read_video
from tests.scripted_people import BLUE, RED, Block, picture, registered
from tests.support import absolute_rows

REST = np.random.default_rng(0).uniform(1, 2, (15, 3))


def columns(manifest):
    rows = absolute_rows(manifest)
    return ([row[name] for row in rows] for name in ("path", "label", "group"))


def test_cross_val_score_on_paths_equals_the_main_job(videos, unbroken):
    paths, labels, groups = columns(videos)
    found = cross_val_score(
        hardist.ActionClassifier("toy"), paths, labels, groups=groups, params={"groups": groups}, cv=GroupKFold(3)
    )
    assert found.mean() == pytest.approx(np.mean([row["label"] == row["predicted"] for row in unbroken]))


@pytest.mark.slow
def test_grid_search_on_pose_arrays(skeletons):
    paths, labels, groups = columns(skeletons)
    search = GridSearchCV(hardist.ActionClassifier(), {"svm__c": [1e-9, 10]}, cv=GroupKFold(3), error_score="raise")
    search.fit([np.load(path) for path in paths], labels, groups=groups)
    assert search.best_score_ > 0.9 and search.best_estimator_.settings == {"svm.c": search.best_params_["svm__c"]}


def test_video_arrays_score_as_their_files_do(videos):
    paths, labels, _ = columns(videos)
    model = hardist.ActionClassifier("toy").fit(paths, labels)
    arrays = [np.array([frame.grey for frame in read_video(path, VideoSettings())]) for path in paths[:3]]
    np.testing.assert_allclose(model.decision_function(arrays), model.decision_function(paths[:3]))
    assert len(model.predict([np.repeat(arrays[0][..., None], 3, axis=3)])) == 1
    with pytest.raises(hardist.InputError, match="cannot be float64 of shape"):
        model.predict([np.zeros((5, 5))])
    with pytest.raises(hardist.InputError, match="no such file"):
        model.predict(["absent.mp4"])
    with pytest.raises(hardist.InputError, match=r"absent\.mp4: there is no such file"):
        model.fit([*paths[1:], "absent.mp4"], labels)


def test_both_people_of_a_video_are_kept_as_in_a_run():
    pytest.importorskip("openvino")
    steps = [3, 2, -3, -2]
    videos = [np.array([picture([Block(RED, 80 + step * t), Block(BLUE, 240)]) for t in range(10)]) for step in steps]
    with registered():
        settings = {"tracking": {"estimator": "blocks", "detector": "none"}}
        model = hardist.ActionClassifier("pose", settings).fit(videos, np.sign(steps))
    assert model.method_.settings.sections["skeleton"]["people"] == 2


def test_probabilities_are_calibrated_and_agree_with_the_labels(skeletons):
    paths, labels, groups = columns(skeletons)
    model = hardist.ActionClassifier().fit(np.array(paths[6:])[:, None], labels[6:], groups[6:])
    probabilities = model.predict_proba(paths[:6])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == model.predict(paths[:6]).tolist() == labels[:6]
    assert 0.6 < probabilities.max(axis=1).mean() < 0.999
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(paths[:6]), probabilities)


def test_a_data_frame_of_one_column_is_a_list_of_clips(skeletons):
    frame = pytest.importorskip("pandas").DataFrame(absolute_rows(skeletons))
    model = hardist.ActionClassifier().fit(frame[["path"]], frame["label"])
    assert model.score(frame["path"][::-1], frame["label"][::-1]) == 1


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [("a.mp4", ["a"], "single path in a list"), ([], [], "is empty"), (np.zeros((4, 3)), [0, 1] * 2, "3 columns")],
)
def test_what_is_no_list_of_clips_is_explained(X, y, message):
    with pytest.raises(hardist.InputError, match=message):
        hardist.ActionClassifier().fit(X, y)


class OnRowsOfNumbers(hardist.ActionClassifier):
    """scikit-learn's checks give rows of numbers. Here each row becomes a clip in which those numbers move a hand."""

    def __sklearn_tags__(self):
        return replace(super().__sklearn_tags__(), input_tags=InputTags())

    def _working(self, X):
        rows = np.tanh(np.asarray(X, float) / 3)
        clips = np.tile(REST, (len(rows), 6, 1, 1))
        clips[:, :, 5, :2] += 0.2 * np.linspace(0, 1, 6)[:, None] * np.resize(rows.T, (2, len(rows))).T[:, None]
        return super()._working(list(clips))


@pytest.mark.parametrize(
    "check",
    [
        "check_classifier_data_not_an_array",
        "check_classifiers_classes",
        "check_classifiers_one_label",
        "check_classifiers_regression_target",
        "check_decision_proba_consistency",
        "check_dict_unchanged",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_dont_overwrite_parameters",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_estimators_unfitted",
        "check_fit_check_is_fitted",
        "check_fit_score_takes_y",
        "check_get_params_invariance",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_pipeline_consistency",
        "check_requires_y_none",
        "check_set_params",
        "check_supervised_y_2d",
        "check_supervised_y_no_nan",
        "check_valid_tag_types",
    ],
)
@pytest.mark.slow
def test_scikit_learn_s_own_checks(check):
    settings = {"skeleton": {"layout": "openni15", "dimensions": 3, "people": 1, "up": "y"}, "lie.frames": 4}
    getattr(estimator_checks, check)("ActionClassifier", OnRowsOfNumbers("jp", settings))
