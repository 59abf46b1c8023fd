"""`learn-filters`: the filters of `isa`, from unlabelled footage."""

from hardist.methods.isa.filters import save_filters
from hardist.methods.isa.method import IsaHead
from hardist.pipeline.extraction import extract
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.pipeline.tables import write_job_metrics


def learn_filters(session: Session, found: Survey) -> str:
    """Learn the filters, save them in OUT and return their URL."""
    method = found.entries[0].method
    assert isinstance(method.head, IsaHead)
    extraction = extract(session, found.files, [method], found.missing)
    failed = {failure.clip for failure in extraction.failures}
    files = [file for file in found.files if file.clip not in failed]
    checkpoints = session.checkpoints([file.identity for file in files]).within(method.all_settings())
    with session.progress.stage("learn filters"):
        filters = method.head.learn_filters(session.pool, extraction.store.handles(files, method), checkpoints)
    write_job_metrics(session, "learn-filters", extraction.counts)
    return save_filters(session.out, method.all_settings(), filters)
