import logging
import os

from mvrag.config import ComputeSettings
from mvrag.store import Job, Store, Task


def warn(name, out):
    logging.getLogger("mvrag.reconstruction").warning("%s fits 100%% poorly", name)
    return {"process": os.getpid()}


def test_a_workers_warning_reaches_the_log_of_the_run_once(store, caplog):
    spread = Store(store.workspace, ComputeSettings(workers=2))
    items = spread.map(Task("warnings", warn, per_process=1), [Job(name, name, name) for name in "ab"])
    assert os.getpid() not in {item.facts["process"] for item in items}
    assert sorted(caplog.messages) == ["a fits 100% poorly", "b fits 100% poorly"]
