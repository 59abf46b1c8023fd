"""A cluster that cannot go on: the job says what it waits for, and ends with the remedy."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

import hardist
from hardist.engine.cluster import ClusterSettings, connect
from hardist.pipeline.progress import Progress
from tests.support import wait_until

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def empty(monkeypatch):
    monkeypatch.setattr("hardist.engine.stalls._GRACE_SECONDS", 0)
    monkeypatch.setattr("hardist.engine.stalls._CHECK_SECONDS", 0.1)
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


def give_up(client, told, first=lambda pool: None):
    settings = ClusterSettings(start_timeout=1 if not client.cluster.plan else 60, worker_timeout=1)
    with connect(client=client, settings=settings, tell=told.append) as pool:
        first(pool)
        with pytest.raises(hardist.HardistError) as raised:
            pool.call(abs, -1)
    assert raised.value.exit_status == 1
    return str(raised.value)


def test_a_cluster_that_stays_empty(empty):
    told = []
    assert "cluster.start_timeout" in give_up(empty, told)
    assert "no workers yet" in told[0]


def test_a_task_for_a_worker_that_has_gone_runs_on_a_new_one(empty, monkeypatch):
    with connect(client=empty, settings=ClusterSettings(start_timeout=60)) as pool, ThreadPoolExecutor() as threads:
        monkeypatch.setattr(pool, "_threads", lambda: ["tcp://127.0.0.1:1"])
        ready = empty.submit(int, 2)
        empty.cluster.scale(1)
        ready.result()
        # The task waits for the old worker, as it does when it becomes ready between two workers.
        scheduler = empty.cluster.scheduler
        monkeypatch.setattr(scheduler, "decide_worker_non_rootish", lambda task: None)
        result = threads.submit(pool.call, pow, 3, ready)
        wait_until(lambda: scheduler.unrunnable, "a stranded task")
        monkeypatch.delattr(scheduler, "decide_worker_non_rootish")
        try:
            assert result.result(timeout=30) == 9
        finally:
            pool.stop()


def test_an_adaptive_cluster_starts_from_nothing(empty, tmp_path):
    empty.cluster.adapt(minimum=0, maximum=1, interval="100ms")
    (tmp_path / "clip").touch()
    with connect(client=empty) as pool:
        pool.require(DATA=str(tmp_path / "clip"))
        assert pool.map(abs, [-1, -2]) == [1, 2]


def test_workers_that_are_paused_and_then_gone(empty):
    def pause(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = 1e-9

    def lose_all(pool):
        empty.cluster.scale(0)
        wait_until(lambda: not empty.nthreads(), "the worker to go")

    empty.cluster.scale(1)
    empty.wait_for_workers(1)
    empty.run(pause)
    wait_until(lambda: not empty.cluster.scheduler.running, "the pause")
    told = []

    def first_paused(pool):
        with pytest.raises(hardist.HardistError, match=r"paused 1 of 1 workers.*Give each more memory"):
            pool.call(abs, -1)
        lose_all(pool)

    assert "wall time" in give_up(empty, told, first_paused)
    assert "for memory to be freed" in told[0] and "have gone. Waiting for new ones" in told[-1]


def test_a_stage_in_a_log_speaks_while_nothing_ends(monkeypatch, capsys):
    monkeypatch.setattr("hardist.pipeline.progress._FIRST_LINE", 0.01)
    progress = Progress()
    with progress.stage("extract", 10, "clips") as stage:
        stage.resume(4)
        wait_until(lambda: "extract: 4 of 10 clips" in capsys.readouterr().err, "a line")
        assert progress.snapshot()["stages"][0]["rate"] == 0
