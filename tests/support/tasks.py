"""Cheap tasks for the store's tests. They are in a module of their own so that other processes can load them."""

import os
import signal
import time
from dataclasses import dataclass

from mvrag.common import Failed, MVRAGError, Rejected
from mvrag.store import Job, Manifest, Task


@dataclass
class Shout(Task):
    suffix: str = "!"
    delay: float = 0.0
    stage = "shouts"
    per_process = 1

    def settings_key(self):
        return self.suffix

    def compute(self, source, out):
        (out / "text.txt").write_text(source.upper() + self.suffix)
        time.sleep(self.delay)
        if source == "bad":
            raise Rejected("It is bad.")
        if source == "flaky":
            raise Failed("It timed out.")
        if source == "fatal":
            raise MVRAGError("Nothing can work.")
        if source == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return {"length": len(source), "pid": os.getpid()}


def jobs(*words):
    return [Job(word, word, word) for word in words]


def run(store, *words):
    items = store.map(Shout(), jobs(*words))
    store.workspace.write_manifest("shouts", Manifest(items))
    return items
