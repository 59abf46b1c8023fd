"""Training footage and a model's own output, known again in other forms."""

from types import SimpleNamespace

import numpy as np

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Clip, Dataset
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import locate
from hardist.datasets.fingerprints import SOURCE, checksum
from hardist.pipeline.provenance import overlap_caveats, provenance, unchanged_bout_caveats

SESSION = SimpleNamespace(checkpoints=lambda *key: Checkpoints())
TABLE = "x,y\n" + "".join(f"{row}.5,{7 * row}.25\n" for row in range(40))


def written(folder, name, text=None):
    folder.mkdir(exist_ok=True)
    if text is not None:
        (folder / name).write_bytes(text.encode())
    return locate([Clip(name, f"{folder}/{name}")])[0][0]


def test_training_footage_is_known_saved_again_or_as_poses(tmp_path):
    video = written(tmp_path, "cage1.mp4", "pictures")
    trained_on = provenance(SESSION, [video, written(tmp_path, "a.csv", TABLE)])
    new = tmp_path / "new"

    def caveats(name, text=None):
        return " ".join(overlap_caveats(SESSION, trained_on, [written(new, name, text)]))

    assert "are from footage" in caveats("b.csv", "\ufeff" + TABLE.replace("\n", "\r\n"))
    assert "are from footage" in caveats("c.csv", TABLE.replace(",", "0;").replace(".", ","))
    assert "are named after footage" in caveats("cage1DLC_resnet50_xMay1shuffle1_5.h5", "poses")
    assert not caveats("a.csv", TABLE.replace("7", "8")) and not caveats("cage1.mp4", "other pictures")
    np.savez(new / "renamed.npz", **{SOURCE: checksum(video)})
    np.savez(new / "cage1.npz", **{SOURCE: "another video's checksum"})
    assert "are from footage" in caveats("renamed.npz") and not caveats("cage1.npz")


def test_untouched_bouts_are_counted():
    def caveats(ends, model_labelled=()):
        truth, found = (
            Timeline("a", "a", Clock(50, 10), ["sit"], Segments.of([0, 10, 20, 30], edges, [0] * 4))
            for edges in (ends, [5, 15, 25, 35])
        )
        return " ".join(unchanged_bout_caveats(Dataset([], model_labelled={*model_labelled}), [(truth, found)]))

    assert "1 of the 4 labelled bouts (25%)" in caveats([5, 16, 26, 36], "a")
    assert not caveats([5, 16, 26, 36])
    assert "3 of the 4" in caveats([5, 15, 25, 36])
    cut_clip = Timeline("a", "a", Clock(50, 10), ["sit"], Segments.of([0], [50]))
    assert not unchanged_bout_caveats(Dataset([]), [(cut_clip, cut_clip)] * 3)
