"""A session whose cluster starts only when there is work for it. A repeated search has none."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from hardist.datasets.files import ClipFile
from hardist.io import storage
from hardist.pipeline.job import Job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, Session, are_few, open_session
from hardist.store.claims import MARKER

Workers = Callable[[Sequence[ClipFile]], Session]
"""Gives the session in which to work on these clips."""


@contextmanager
def open_lazy_session(
    job: Job, out: str, cluster: Cluster, progress: Progress, files: Sequence[ClipFile]
) -> Iterator[tuple[Session, Workers]]:
    """The session works in this process, unless a cluster was chosen."""
    with open_session(job, out, cluster, progress, files, brief=True) as session, ExitStack() as stack:
        started = session if cluster.chosen else None

        def workers(clips: Sequence[ClipFile]) -> Session:
            nonlocal started
            if not started and not are_few(clips):
                pool = stack.enter_context(cluster.connect(job, progress))
                pool.require(DATA=files[0].url, OUT=storage.join(session.out, MARKER))
                started = replace(session, pool=pool, timeout=session.settings.clip_timeout)
            return started or session

        yield session, workers
