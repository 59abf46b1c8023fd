"""`python -m benchmarks.stand_ins.workers ADDRESS COUNT`: Dask workers, each a process, forked after the imports."""

import asyncio
import multiprocessing
import sys

import s3fs  # noqa: F401
from distributed import Worker

import benchmarks.stand_ins.sleeper
import hardist.pipeline.extraction  # noqa: F401
from hardist.core.versions import versions


def work(address: str) -> None:
    async def serve() -> None:
        loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        async with Worker(address, nthreads=1, memory_limit=0, **loopback) as worker:
            await worker.finished()

    asyncio.run(serve())


if __name__ == "__main__":
    versions()
    benchmarks.stand_ins.sleeper.replace_svms()
    for _ in range(int(sys.argv[2])):
        multiprocessing.get_context("fork").Process(target=work, args=[sys.argv[1]]).start()
