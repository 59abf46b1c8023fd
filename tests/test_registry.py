"""What must hold for every built-in method, from the files to the report."""

import numpy as np
import pytest

import hardist
from hardist.core.settings import Settings
from hardist.datasets.drawn import draw_skeletons, draw_videos
from hardist.errors import InputError
from hardist.methods.registry import BUILT_IN, create_method, kinds_taken
from hardist.methods.video_input import VideoInput
from tests.support import absolute_rows, read_csv, write_csv, write_video
from tests.test_stored import SMALL

FUSIONS = ["motion+stip", "stip+mhi", "pose+jp"]
NEED_A_NETWORK = {"embed", "zero-shot"}
PANELS = {
    "stip": "Interest points",
    "isa": "Learnt filters",
    "mhi": "Motion history images",
    "motion": "Where the motion is",
    "jp-cso": "The chosen joints",
}


def test_an_input_without_a_head_is_told_so():
    with pytest.raises(InputError, match="VideoInput has no head"):
        hardist.register(VideoInput)


@pytest.fixture(scope="module", params=["video", "skeleton"])
def runs(request, client, tmp_path_factory):
    """A run of all the methods of one kind, and one in which all test clips but the first are changed."""
    folder, kind = tmp_path_factory.mktemp("registry"), request.param
    names = [name for name in [*BUILT_IN, *FUSIONS] if kinds_taken(name)[0] == kind and name not in NEED_A_NETWORK]
    shape = {"people": 3, "takes": 1, "actions": 3, "frames": 20}
    manifest = draw_videos(folder, size=(96, 72), **shape) if kind == "video" else draw_skeletons(folder, **shape)
    rows = [row | {"split": "test" if row["group"] == "person1" else "train"} for row in absolute_rows(manifest)]

    def run(out):
        settings = SMALL | {"run.features": str(folder / "features")}
        data = write_csv(folder / f"{out}.csv", rows)
        hardist.run(data, method=",".join(names), out=folder / out, settings=settings, client=client, quiet=True)
        return folder / out

    plain = run("plain")
    _, second, third = (row for row in rows if row["split"] == "test")
    second["label"], third["label"], random = third["label"], second["label"], np.random.default_rng(0)
    if kind == "video":
        third["path"] = write_video(folder / "noise.avi", list(random.integers(0, 255, (20, 72, 96), np.uint8)))
    else:
        np.save(folder / "noise.npy", np.load(third["path"]) + random.normal(0, 0.05, (1, 15, 3)))
        third["path"] = folder / "noise.npy"
    return names, plain, run("changed")


def test_no_method_learns_from_the_clips_that_score_it(runs):
    names, *outs = runs
    plain, changed = ({row["method"]: row for row in reversed(read_csv(out / "predictions.csv"))} for out in outs)
    assert sorted(plain) == sorted(names) and plain == changed


@pytest.mark.slow
def test_each_method_s_panels_reach_the_page(runs, client, tmp_path):
    names, out, _ = runs
    for method in sorted(PANELS.keys() & names):
        settings = SMALL | {"run.features": str(out.parent / "features")}
        hardist.run(f"{out}.csv", method=method, out=out.parent / "alone", settings=settings, client=client, quiet=True)
        assert PANELS[method] in (out.parent / "alone/report.html").read_text(), method


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_method_goes_by_the_name_that_it_is_listed_under(name):
    assert create_method(name, Settings()).name == name
