"""The queue. One thread does all the work, since Lucene, CUDA graphs and Blender each care which thread calls them."""

import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Any, Literal, NoReturn

from mvrag.app import limits
from mvrag.common import Failed, MVRAGError

type JobState = Literal["queued", "running", "done", "failed", "cancelled"]
log = logging.getLogger(__name__)


class JobCancelled(Exception):
    pass


@dataclass(eq=False)
class QueuedJob:
    work: Callable[[QueuedJob], Iterator[None]] | None
    """Yields wherever errands may come in between."""
    id: str = field(default_factory=partial(secrets.token_hex, 8))
    state: JobState = "queued"
    stage: str = ""
    progress: float = 0.0
    results: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    cancelling: bool = False
    ended: Future[None] = field(default_factory=Future)

    def report(self, stage: str, progress: float) -> None:
        """Also where a cancelled job stops."""
        if self.cancelling:
            raise JobCancelled
        self.stage, self.progress = stage, progress


class JobQueue:
    """Jobs run in order. Errands, such as a search, are short, and so go before whatever is left of the jobs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[str, QueuedJob] = {}
        self._waiting: list[QueuedJob] = []
        self._errands: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._wake_ups: SimpleQueue[None] = SimpleQueue()

    def submit(self, work: Callable[[QueuedJob], Iterator[None]]) -> QueuedJob:
        job = QueuedJob(work)
        with self._lock:
            self._admit(self._waiting, job)
            self._jobs[job.id] = job
            ended = [one for one in self._jobs.values() if one.ended.done()]
            for old in ended[: -limits.FINISHED_JOBS]:
                del self._jobs[old.id]
        return job

    def errand[Answer](self, call: Callable[[], Answer]) -> Future[Answer]:
        answer: Future[Answer] = Future()
        with self._lock:
            self._admit(self._errands, (call, answer))
        return answer

    def _admit[Entry](self, line: list[Entry], entry: Entry) -> None:
        if len(line) >= limits.WAITING_JOBS:
            raise limits.QueueFull(f"{len(line)} requests are waiting, which is the limit. Try again shortly.")
        line.append(entry)
        self._wake_ups.put(None)

    def get(self, job_id: str) -> QueuedJob:
        if job := self._jobs.get(job_id):
            return job
        raise limits.UnknownItem(f"There is no job {job_id}. If it has ended, see /api/results.")

    def unfinished(self) -> list[QueuedJob]:
        """In the order in which they run."""
        with self._lock:
            return [job for job in self._jobs.values() if not job.ended.done()]

    def ahead_of(self, job: QueuedJob) -> int:
        line = self.unfinished()
        return line.index(job) if job in line else 0

    def cancel(self, job: QueuedJob) -> None:
        with self._lock:
            job.cancelling = True
            if job in self._waiting:
                self._waiting.remove(job)
                _end(job, "cancelled")

    def run(self) -> NoReturn:
        """Works on the calling thread until it is interrupted."""
        while True:
            self._wake_ups.get()
            self._run_errands()
            with self._lock:
                job = self._waiting.pop(0) if self._waiting else None
            if job:
                self._run_job(job)

    def _run_errands(self) -> None:
        # Only those that are there now, or a stream of searches would hold the jobs up for good.
        with self._lock:
            errands, self._errands = self._errands, []
        for call, answer in errands:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(call())
                except Exception as error:
                    answer.set_exception(_told(error))

    def _run_job(self, job: QueuedJob) -> None:
        assert job.work
        job.state = "running"
        try:
            for _ in job.work(job):
                self._run_errands()
        except JobCancelled:
            _end(job, "cancelled")
        except Exception as error:
            job.error = str(_told(error))
            _end(job, "failed")
        else:
            job.progress = 1.0
            _end(job, "done")


def _end(job: QueuedJob, state: JobState) -> None:
    job.state, job.stage, job.work = state, "", None
    job.ended.set_result(None)


def _told(error: Exception) -> MVRAGError:
    if isinstance(error, MVRAGError):
        return error
    log.error("A request failed.", exc_info=error)
    return Failed(f"{type(error).__name__}: {error}. The server's log has the details.")
