"""Run hardist on workers that are Slurm jobs. Start it on a login node, or as a job of its own.

    python deploy/slurm/run.py DATA OUT --jobs 4 --cores 16 --memory 64GB --queue compute

The scheduler lives in this process and speaks only TLS, with certificates made for this run. dask-jobqueue hands
them to the workers through the current folder, so start it in one that the nodes share. Needs `pip install ".[slurm]"`.
If all the Slurm jobs reach their wall time, it ends five minutes later; the same command then resumes the run.
"""

import argparse
import os
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

import hardist
from hardist.io.storage import public


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("out")
    parser.add_argument("--method")
    parser.add_argument("--dataset")
    parser.add_argument("--job", help="a hardist job file")
    parser.add_argument("--jobs", type=int, default=4, help="Slurm jobs")
    parser.add_argument("--cores", type=int, default=8, help="cores of each job; each gets a worker")
    parser.add_argument("--memory", default="32GB", help="memory of each job")
    parser.add_argument("--walltime", default="04:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="the network interface that the nodes share, such as ib0")
    parser.add_argument("--queue-hours", type=float, default=24, help="how long to wait for Slurm to start a job")
    options = parser.parse_args()

    cluster = SLURMCluster(
        cores=options.cores,
        processes=options.cores,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        interface=options.interface,
        security=True,
        shared_temp_directory=os.getcwd(),
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=options.jobs)
        named = {"method": options.method, "dataset": options.dataset, "job": options.job}
        patience = {"cluster.start_timeout": 3600 * options.queue_hours}
        try:
            print(hardist.run(options.data, out=options.out, client=client, settings=patience, **named))
        except hardist.HardistError as error:
            print(f"Error: {public(str(error))}", file=sys.stderr)
            sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
