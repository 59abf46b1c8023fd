"""Job files and settings."""

import pytest

from hardist import InputError
from hardist.methods.registry import create_method
from hardist.pipeline.job import check_settings, read_job
from hardist.readers.video import VideoSettings
from tests import toy


def job_of(tmp_path, text, **keywords):
    (tmp_path / "job.toml").write_bytes(text.encode())
    return read_job(str(tmp_path / "job.toml"), **keywords)


def entries(job, facts=None):
    return job.entries("video", facts or {})


@pytest.mark.parametrize(
    "text",
    [
        'method = "toy"\nseed = 3\n[video]\nshort_side = 90\n',
        '\ufeff# My job\r\n\r\nMethod = " Toy"\r\nSEED = 3\r\n[Video]\r\nShort-Side = "90"\r\n',
        'method = ["toy"]\nseed = 3\nvideo.short_side = 90.0\n',
    ],
)
def test_each_way_to_type_a_job_gives_the_same_settings(tmp_path, text):
    ((entry),) = entries(job_of(tmp_path, text))
    assert (entry.label, entry.method.settings.seed, entry.method.source.video.short_side) == ("toy", 3, 90)


def test_set_wins_over_the_file_and_the_file_over_the_data_set(tmp_path):
    job = job_of(tmp_path, "[video]\nfps = 10\nshort_side = 90\n", settings={"video.fps": 5}, method="toy")
    (entry,) = entries(job, {"video.short_side": 1, "toy.words": 7})
    assert entry.method.settings[VideoSettings] == VideoSettings(fps=5, short_side=90)
    assert entry.method.settings[toy.ToySettings].words == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video.fsp = 3", "Unknown setting 'video.fsp'. Did you mean 'video.fps'"),
        ("vidoe.fps = 3", "Unknown section 'vidoe'.*Did you mean 'video'"),
        ("sed = 3", "Did you mean 'seed'"),
        ("[video]\nseed = 3", "above the first"),
        ("video.fps = -1", "'video.fps' cannot be -1: input should be greater than 0"),
        ("video.fps = 2,5", "job.toml is not valid TOML.*line 1.*decimals take a point"),
        ("mhi.nonsense = 1", "Unknown setting 'mhi.nonsense'"),
        ("seed = -1", "whole number"),
        ("task = 'segmnt'", "Did you mean 'segment'"),
        ("[sweep]\ntoy.words = 3", "must be a list"),
        ("[[variant]]\ntoy.words = 3\n[[variant]]\ntoy.words = 4", "names 'toy' twice"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        entries(job_of(tmp_path, text, method="toy"))


def test_a_sweep_is_a_grid(tmp_path):
    job = job_of(tmp_path, "method = 'toy'\n[sweep]\ntoy.words = [4, 8]\ntoy.keep = [0.5, 1]\n")
    assert [entry.label for entry in entries(job)] == [f"words={w} keep={k}" for w in (4, 8) for k in (0.5, 1)]


def test_set_cannot_overrule_what_a_sweep_varies(tmp_path):
    with pytest.raises(InputError, match="--set changes what"):
        job_of(tmp_path, "[sweep]\nvideo.fps = [5, 10]\n", settings={"video.fps": 10})


def test_storage_options_reach_fsspec_and_nothing_else(tmp_path):
    job = job_of(tmp_path, "[storage]\nsecret = 'hush'\n", settings={"storage.config_kwargs.read_timeout": 9})
    assert job.access.options == {"secret": "hush", "config_kwargs": {"read_timeout": 9}}
    assert "hush" not in f"{job} {job.settings}"


@pytest.mark.parametrize("name", ["data.example.org", '"data.example.org"'])
def test_a_bucket_with_dots_in_its_name_has_its_own_options(tmp_path, name):
    access = job_of(tmp_path, f"[storage.buckets.{name}]\nanon = true\n").access
    assert (access.options_for("data.example.org"), access.options_for("other")) == ({"anon": True}, {})


@pytest.mark.parametrize("file", sorted((toy.ROOT / "jobs").glob("*.toml")), ids=lambda file: file.stem)
def test_the_shipped_jobs_are_valid(file):
    job = read_job(str(file))
    assert job.variants
    for variant in job.variants:
        settings = job.settings.updated(variant.settings)
        check_settings(settings, create_method(variant.method, settings).sections)
