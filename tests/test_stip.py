import tracemalloc
from types import SimpleNamespace

import av
import numpy as np
import pytest
from scipy import ndimage

from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.methods.stip.harris3d import Harris3D
from hardist.methods.stip.hog3d import BINS, NORMALS, Box, Hog3D, mirror_order
from hardist.methods.stip.method import StipInput, StipSettings
from tests.plain_harris import agreement, plain_points
from tests.support import window

KTH_BOX = Box(16, 4, 5, 4)


def detect(video):
    detector = Harris3D()
    return np.concatenate([*map(detector.push, video), detector.finish()])


def describe(video, points, box):
    hog = Hog3D(box, longest_tau=2)
    for frame in video:
        hog.push(frame)
    return hog.describe(np.array(points))


def extract(video, **settings):
    extractor = StipInput(Settings().updated({"stip": settings})).extractor()
    for frame in video:
        extractor.push(SimpleNamespace(grey=frame))
    return extractor.finish()


def blobs(frames, height, width):
    """Blobs that swell and fade, which have corners in space and time all over."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(frames, height, width)), (2, 4, 4))
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def grey_frames(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]


def test_points_agree_with_the_definition():
    video = blobs(50, 75, 101)
    found, expected = (p[(p[:, 2] >= 3) & (p[:, 2] < 47)] for p in (detect(video), plain_points(video)))
    assert len(expected) > 100
    assert agreement(found, expected) > 85


def test_a_square_has_points_where_it_turns_and_none_while_it_glides():
    video = np.zeros((60, 64, 96), np.uint8)
    for t, frame in enumerate(video):
        left = 50 - abs(t - 30)
        frame[24:40, left : left + 16] = 200
    x, y, t = detect(video)[:, :3].T
    inner = (t > 8) & (t < 51)
    assert inner.any()
    assert np.abs(t[inner] - 30).max() <= 3
    assert np.abs(x[inner] - 56).max() < 20
    assert np.abs(y[inner] - 32).max() < 20


@pytest.mark.parametrize("name", ["person01_boxing_d1_uncomp", "actioncliptrain00001"])
def test_points_agree_with_stipdet(data, name):
    reference = np.loadtxt(data / f"reference/{name}.points.csv", delimiter=",", skiprows=1)
    found = detect(grey_frames(next(data.rglob(f"{name}.avi"))))
    assert agreement(found[(found[:, 2] >= 7) & (found[:, 2] <= reference[:, 2].max())], reference) >= 85


def test_descriptors_agree_with_klasers_tool(data):
    reference = np.load(data / "reference/person01_boxing_d1_uncomp.hog3d.npz")
    order = np.argsort(reference["points"][:, 2])
    video = grey_frames(next(data.rglob("person01_boxing_d1_uncomp.avi")))
    ours, theirs = describe(video, reference["points"][order], KTH_BOX) / 255, reference["descriptors"][order]
    cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosines.min() >= 0.99
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.01)


@pytest.mark.parametrize("face", range(4))
@pytest.mark.parametrize("box", [Box(8, 6, 4, 3), Box(8, 12, 2, 2)])
def test_a_ramp_along_a_normal_votes_for_that_face_alone(face, box):
    t, y, x = np.indices((40, 40, 40)) - 20
    dx, dy, dt = np.sign(NORMALS[face])
    cells = describe((128 + dx * x + dy * y + dt * t).astype(np.uint8), [(20, 20, 20, 2, 2)], box).reshape(-1, BINS)
    pixels = (box.sigmas * 2 / box.cells_across) ** 2 * box.taus * 2 / box.cells_along
    length = 3**0.5 / 255 * pixels
    assert np.abs(cells - 255 * length / (length + 1.28) * np.eye(BINS)[face]).max() <= 0.51


def test_mirror_order_gives_the_descriptor_of_the_flipped_video():
    video, box = blobs(30, 80, 80), Box(8, 6, 4, 3)
    (plain,) = describe(video, [(30, 40, 15, 4, 2)], box) / 255
    (flipped,) = describe(video[:, :, ::-1].copy(), [(50, 40, 15, 4, 2)], box) / 255
    assert np.corrcoef(plain[mirror_order(box)], flipped)[0, 1] > 0.9
    assert np.corrcoef(plain, flipped)[0, 1] < 0.5


@pytest.mark.parametrize("settings", [{}, {"points": "dense"}, {"box_taus": 24, "cells_along": 2}])
def test_a_piece_has_the_rows_of_the_whole_recording(settings):
    video = blobs(130, 48, 56)
    context, period = StipInput(Settings().updated({"stip": settings})).reach()
    start = 18
    assert start % period == 0
    whole = window(extract(video, **settings), start + context, 120 - context)
    piece = window(extract(video[start:120], **settings), context, 120 - start - context)
    assert len(whole["time"]) > 10
    assert np.array_equal(whole["points"][:, [0, 1, 3, 4]], piece["points"][:, [0, 1, 3, 4]])
    assert np.array_equal(whole["time"], piece["time"])
    assert np.array_equal(whole["descriptors"], piece["descriptors"])


@pytest.mark.parametrize("frames", [2, 31, 32, 33, 47, 48, 49, 81])
def test_streamed_descriptors_are_those_of_the_whole_video(frames):
    video = blobs(frames, 48, 56)
    for points in ("harris", "dense"):
        arrays = extract(video, points=points)
        assert arrays["frames"] == frames
        assert ((arrays["time"] >= 0) & (arrays["time"] < frames)).all()
        assert np.array_equal(arrays["descriptors"], describe(video, arrays["points"], StipSettings().box))


@pytest.mark.parametrize("shape", [(1, 60, 80), (40, 1, 1), (40, 2, 300), (40, 10, 10)])
def test_one_frame_or_tiny_frames_have_no_corners_but_a_dense_grid(shape):
    video = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert extract(video)["descriptors"].shape == (0, 500)
    x, y = extract(video, points="dense")["points"][:, :2].T
    assert len(x)
    assert ((x >= 0) & (x < shape[2]) & (y >= 0) & (y < shape[1])).all()


def test_a_long_still_video_has_no_points_and_takes_no_more_memory():
    (picture,) = blobs(1, 48, 64)
    extract(blobs(20, 48, 64))  # Loads the compiled code.
    peaks = []
    for frames in (100, 1000):
        tracemalloc.start()
        assert not len(extract(picture.copy() for _ in range(frames))["points"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_only_the_settings_that_change_features_are_in_their_key():
    def key(**settings):
        return StipInput(Settings().updated({"stip": settings})).feature_key()

    assert key() == key(words=50, keep=0.5, mirror=False, spacing=3)
    assert key() != key(k=0.005)
    assert key(points="dense") != key(points="dense", spacing=3)
    with pytest.raises(InputError, match=r"stip\.keep"):
        key(keep=650)
