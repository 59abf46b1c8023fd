"""Each fault is really caused, and the job must end with the predictions of an unbroken run."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

import hardist
from tests import toy
from tests.servers import background
from tests.support import absolute_rows, metrics, read_csv, wait_until, write_csv

STAGES = ("extract", "codebook", "encoding", "classifier", "scoring")


@pytest.fixture
def faults(tmp_path):
    (tmp_path / "faults").mkdir()
    return tmp_path / "faults"


@pytest.fixture
def start(videos, faults):
    """Starts the command on the drawn videos."""

    def job(out, *options, data=videos, workers=1):
        command = *toy.COMMAND, "run", data, "--method", "toy", "--out", out, "--workers", workers, *options
        return background(*command, env={"TOY_FAULTS": str(faults)}, cwd=toy.ROOT, stderr=subprocess.PIPE)

    return job


def finish(job, status=0):
    messages = job.communicate(timeout=300)[1]
    assert job.returncode == status, messages
    assert "Traceback" not in messages, messages
    return messages


def resume(videos, out, client):
    return hardist.run(videos, method="toy", out=out, client=client, quiet=True).metrics["clips"]


def test_a_worker_killed_in_each_stage(start, faults, unbroken, tmp_path):
    for stage in STAGES:
        (faults / f"kill-{stage}").touch()
    with start(tmp_path / "out", workers=2) as job:
        finish(job)
    assert not list(faults.glob("kill-*"))
    assert read_csv(tmp_path / "out/predictions.csv") == unbroken
    assert metrics(tmp_path / "out")["clips"]["failed"] == 0


def test_the_client_killed_resumes_without_repeating_finished_work(start, faults, unbroken, tmp_path):
    out = tmp_path / "out"
    (faults / "pause-scoring").touch()
    with start(out) as job:
        wait_until(lambda: toy.calls(faults, "scoring") == 3, "the last fold's scoring")
        wait_until(lambda: len(list(out.glob("work/*/outcome-*"))) >= 2, "a finished fold")
        job.kill()
    assert hardist.status(out).state == "killed"
    (faults / "pause-scoring").unlink()
    with start(out) as job:
        finish(job)
    assert read_csv(out / "predictions.csv") == unbroken
    assert metrics(out)["clips"]["reused"] == 18
    assert toy.calls(faults, "codebook") == 3 * 12 + 18  # Each fit drew from each of its clips once, in all.
    assert toy.calls(faults, "scoring") < 3 + 3


def test_ctrl_c_leaves_no_process_and_a_second_run_is_refused(start, faults, videos, unbroken, client, cli, tmp_path):
    out = tmp_path / "out"
    (faults / "pause-extract").touch()
    with start(out) as job:
        wait_until(lambda: toy.calls(faults, "extract") == 7, "the seventh clip")
        wait_until(lambda: 6 in [stage["done"] for stage in hardist.status(out).stages], "the status to catch up")
        assert "6 of 18" in cli("status", out).stdout
        with pytest.raises(hardist.InputError, match="Another run is using"):
            resume(videos, out, client)
        family = psutil.Process(job.pid).children(recursive=True)
        os.killpg(job.pid, signal.SIGINT)
        assert "run the same command again" in finish(job, 130)
        wait_until(lambda: not any(map(_alive, family)), "the workers to end", seconds=20)
    assert hardist.status(out).state == "interrupted"
    assert resume(videos, out, client) == {"total": 18, "extracted": 12, "reused": 6, "failed": 0}
    assert read_csv(out / "predictions.csv") == unbroken


@pytest.mark.slow
def test_a_clip_that_crashes_or_hangs_is_named_and_no_other(start, videos, unbroken, tmp_path):
    rows = absolute_rows(videos)
    for name in ("crash", "hang"):
        (tmp_path / f"{name}.mp4").write_bytes(name.encode())
    manifest = write_csv(tmp_path / "clips.csv", rows + [rows[0] | {"path": f"{n}.mp4"} for n in ("crash", "hang")])
    with start(tmp_path / "out", "--set", "run.clip_timeout=2", "--set", "run.max_failures=0.2", data=manifest) as job:
        finish(job)
    reasons = {row["path"]: row["reason"] for row in read_csv(tmp_path / "out/failures.csv")}
    assert list(reasons) == ["crash.mp4", "hang.mp4"]
    assert "crashed" in reasons["crash.mp4"] and "hung for 2 s" in reasons["hang.mp4"]
    assert [row | {"path": ""} for row in read_csv(tmp_path / "out/predictions.csv")] == [
        row | {"path": ""} for row in unbroken
    ]


@pytest.mark.parametrize("noticed", ["from the listing", "on reading"])
def test_damaged_objects_are_made_again(videos, finished, unbroken, client, tmp_path, noticed):
    out = shutil.copytree(finished, tmp_path / "out")
    cut, altered, *_ = sorted(out.glob("features/*/*"))
    originals = cut.read_bytes(), altered.read_bytes()
    cut.write_bytes(originals[0][:100])
    middle = originals[1].index(b"descriptors/c/0/0") + 40
    altered.write_bytes(originals[1][:middle] + b"\0\1\2\3" + originals[1][middle + 4 :])
    for checkpoint in out.glob("work/*/*"):
        checkpoint.write_bytes(checkpoint.read_bytes()[:-30])
    if noticed == "on reading":
        shutil.rmtree(out / "index")
    assert resume(videos, out, client)["extracted"] == (2 if noticed == "from the listing" else 0)
    assert (cut.read_bytes(), altered.read_bytes()) == originals
    assert read_csv(out / "predictions.csv") == unbroken


def test_a_full_disk_blames_no_clip_and_loses_nothing(videos, unbroken, client, tmp_path):
    with _small_disk(tmp_path / "disk", "56k") as disk:
        with pytest.raises(hardist.HardistError, match="no space left") as raised:
            resume(videos, disk / "out", client)
        assert raised.value.exit_status == 1
        assert read_csv(disk / "out/failures.csv") == []
        subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
        assert resume(videos, disk / "out", client)["reused"] > 0
        assert read_csv(disk / "out/predictions.csv") == unbroken


@contextmanager
def _small_disk(folder, size):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
