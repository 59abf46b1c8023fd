"""`python -m benchmarks.stand_ins.workers ADDRESS COUNT`: Dask workers, each a process, forked after the imports."""

import asyncio
import multiprocessing
import sys

import zarr  # noqa: F401
from distributed import Worker

import benchmarks.stand_ins.sleeper
import hardist.pipeline.classify
import hardist.report.pages.clips  # noqa: F401
from hardist.core.versions import versions
from hardist.engine.worker import tune_process


def work(address: str) -> None:
    async def serve() -> None:
        loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        async with Worker(address, nthreads=1, memory_limit=0, **loopback) as worker:
            await worker.finished()

    asyncio.run(serve())


if __name__ == "__main__":
    versions()
    tune_process()
    benchmarks.stand_ins.sleeper.replace_computations()
    for _ in range(int(sys.argv[2])):
        multiprocessing.get_context("fork").Process(target=work, args=[sys.argv[1]]).start()
