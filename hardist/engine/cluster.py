"""Where the workers come from: a cluster of hardist's own on this machine, or someone else's."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from hardist.core.settings import Section
from hardist.engine.pool import ClusterPool
from hardist.engine.stalls import Patience, StallWatch
from hardist.errors import HardistError, InputError

if TYPE_CHECKING:
    from distributed import Client

# Large arguments are sent once, on purpose: see `ClusterPool.share`.
_CONFIG = {"distributed.admin.large-graph-warning-threshold": "4GB"}
_LOCAL_CONFIG = {
    **_CONFIG,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.allowed-failures": 5,
    "distributed.scheduler.work-stealing-interval": "100ms",
    "distributed.worker.profile.enabled": False,
}
_PAUSED_SECONDS = 60
"""A paused worker that runs nothing has nothing to free, so there is no use in waiting long."""


class ClusterSettings(Section):
    section: ClassVar[str] = "cluster"

    tls_ca_file: str | None = Field(default=None, description="The authority's certificate, for a `tls://` scheduler.")
    tls_cert: str | None = Field(default=None, description="This client's certificate.")
    tls_key: str | None = Field(default=None, description="Its private key, unless the certificate's file holds it.")
    start_timeout: float = Field(default=3600, gt=0, description="Seconds to wait for an empty cluster's first worker.")
    worker_timeout: float = Field(default=300, gt=0, description="Seconds to wait for a worker once all have gone.")


@contextmanager
def connect(
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    settings: ClusterSettings | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Iterator[ClusterPool]:
    """Give a pool on the given client, on the scheduler at an address, or on `workers` new processes (one a core)."""
    if sum(choice is not None for choice in (workers, scheduler, client)) > 1:
        raise InputError("Give only one of workers, scheduler and client.")
    if workers is not None and workers < 1:
        raise InputError(f"There cannot be {workers} workers. Give 1 or more.")
    settings = settings or ClusterSettings()
    paused = min(settings.worker_timeout, _PAUSED_SECONDS)
    watch = StallWatch(Patience(settings.start_timeout, settings.worker_timeout, paused), tell)
    with ExitStack() as stack:
        if client is None and scheduler is None:
            pool = ClusterPool(
                lambda: stack.enter_context(_local_client(pool.workers)), watch, lambda: workers or _cores()
            )
        else:
            from dask import config

            remote = client or stack.enter_context(_remote_client(str(scheduler), settings))
            stack.enter_context(config.set(_CONFIG))
            pool = ClusterPool(lambda: remote, watch)
        try:
            yield pool
        finally:
            pool.stop()


def _cores() -> int:
    """Count the cores as Dask does, within a container's limit. A job that needs no workers never imports it."""
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


@contextmanager
def _local_client(workers: int) -> Iterator["Client"]:
    from dask import config
    from distributed import Client, LocalCluster

    loopback = "127.0.0.1:0"
    with config.set(_LOCAL_CONFIG), _quiet_dask(), _main_hidden(), ExitStack() as stack:
        with _ctrl_c_deferred():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=loopback,
                worker_dashboard_address=loopback,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                preload=["hardist.engine.worker"],
            )
            stack.callback(cluster.close)
            stack.callback(cluster.sync, _dismiss, list(cluster.workers.values()))
        with Client(cluster, set_as_default=False) as client:
            yield client


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Hold a first Ctrl-C back until the block ends. A cluster that is half started cannot be closed."""
    with ExitStack() as stack:
        handler = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is threading.main_thread() and callable(handler):

            def defer(*_: Any) -> None:
                signal.signal(signal.SIGINT, handler)
                stack.callback(signal.raise_signal, signal.SIGINT)

            stack.callback(signal.signal, signal.SIGINT, handler)
            signal.signal(signal.SIGINT, defer)
        if sys.platform != "win32":
            # New workers inherit the mask, and so are not killed before they ignore Ctrl-C.
            resource_tracker.ensure_running()  # Its first start would undo the mask.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


async def _dismiss(nannies: list[Any]) -> None:
    """Close the workers at once. They hold nothing that matters, so one that is mid-task is not waited for."""
    import asyncio

    await asyncio.gather(*(nanny.close(timeout=1) for nanny in nannies), return_exceptions=True)


@contextmanager
def _remote_client(address: str, settings: ClusterSettings) -> Iterator["Client"]:
    from distributed import Client, Security

    given = {
        "tls_ca_file": settings.tls_ca_file,
        "tls_client_cert": settings.tls_cert,
        "tls_client_key": settings.tls_key,
    }
    # What is not given here comes from Dask's own configuration.
    security = Security(
        require_encryption=address.startswith("tls://") or None, **{k: v for k, v in given.items() if v}
    )
    with _quiet_dask():
        if address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
            raise InputError(
                f"{address} needs certificates. Set cluster.tls_ca_file, cluster.tls_cert and cluster.tls_key."
            )
        try:
            client = Client(address, security=security, set_as_default=False)
        except (FileNotFoundError, ValueError) as error:
            raise InputError(
                f"Cannot use the scheduler {address}: {error}. Check the address and the TLS files."
            ) from None
        except (OSError, RuntimeError) as error:
            raise HardistError(
                f"Cannot connect to the scheduler {address}: {error.__cause__ or error}. "
                "Check that it is running, and that tcp:// or tls:// and the certificates are the ones it expects."
            ) from None
        with client:
            yield client


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Silence Dask, which logs a traceback for each fault that it then recovers from, or that hardist explains."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Keep new workers from importing the user's script, which without a `__main__` guard would run again in each."""
    main = vars(sys.modules["__main__"])
    hidden: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    main.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        main.update(hidden)
