"""Encoders that are fitted while other clips are still being extracted."""

import shutil

import numpy as np
import pytest

import hardist
from hardist.core.features import LoadedFeatures
from hardist.core.pool import Pool, priority
from hardist.methods.sampling import random_rows, sample_rows, sampled_clips
from hardist.pipeline import extraction, head_starts
from tests import toy
from tests.support import read_csv


@pytest.mark.parametrize(("clips", "count"), [(5, 300), (700, 9000), (5000, 50_000)])
def test_a_sample_reads_only_the_clips_that_it_announces(clips, count):
    def draw(arrays, most, random):
        return random_rows(arrays["rows"], most, random)

    # Every tenth clip is poor in rows.
    handles = [LoadedFeatures({"rows": np.full(300 if clip % 10 else 40, clip)}) for clip in range(clips)]
    read = set(np.concatenate(sample_rows(Pool(), handles, draw, count, seed=3)).tolist())
    announced = sampled_clips(clips, count, seed=3)
    assert read <= set(announced) and len(announced) <= 2 * len(read)


@pytest.mark.parametrize("case", ["as planned", "a clip fails", "the sample needs more clips"])
@pytest.mark.slow
def test_a_head_start_changes_no_result(case, videos, client, tmp_path, monkeypatch):
    data = shutil.copytree(videos.parent, tmp_path / "data") / videos.name
    if case == "a clip fails":
        min(data.parent.glob("*/*.mp4")).write_bytes(b"not a video")
    # A clip has 32 rows, so a sample of 100 reads four clips where two are announced.
    settings = {"toy.sample": 100 if case == "the sample needs more clips" else 50, "run.max_failures": 0.1}
    job = {"method": toy.Toy.name, "settings": settings, "client": client, "quiet": True}
    hardist.run(data, out=tmp_path / "plain", **job)

    fitted_early, fit_encoder = [], toy.Toy.fit_encoder

    def fit_and_record(head, pool, train):
        encoder = fit_encoder(head, pool, train)
        fitted_early.append(bool(priority.get()))
        return encoder

    monkeypatch.setattr(toy.Toy, "fit_encoder", fit_and_record)
    monkeypatch.setattr(head_starts, "_FEWEST_WORKERS", 1)
    monkeypatch.setattr(extraction, "_SMALL_FILE", 0)
    hardist.run(data, out=tmp_path / "ahead", **job)

    assert read_csv(tmp_path / "ahead/predictions.csv") == read_csv(tmp_path / "plain/predictions.csv")
    if case == "as planned":
        assert fitted_early == [True] * 4  # The final fit and three folds, each once.
    else:
        assert False in fitted_early
