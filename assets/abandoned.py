"""Ends the runs that Dagster cannot: those whose process was killed, and those of a shell that the UI terminates.

It would show them as running, and hold their pool, for ever.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
from dagster._core.storage.tags import GRPC_INFO_TAG
from sqlalchemy.exc import SQLAlchemyError

PROCESS_TAG = "mvrag/process"
# A process that began this long after the run did has only inherited its number.
CLOCK_SLACK_SECONDS = 60
POLL_SECONDS = 2
_RUNNING = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def _place(run_id: str) -> str:
    # With the run's id, since a re-execution starts with its parent's tags.
    return f"{socket.gethostname()}/{run_id[:8]}/"


def record_process(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.add_run_tags(run_id, {PROCESS_TAG: f"{_place(run_id)}{os.getpid()}"})


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started + CLOCK_SLACK_SECONDS
    except psutil.NoSuchProcess:
        return False


def fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    for record in instance.get_run_records(dg.RunsFilter(statuses=_RUNNING)):
        run_id = record.dagster_run.run_id
        _, here, pid = record.dagster_run.tags.get(PROCESS_TAG, "").partition(_place(run_id))
        if not here or not record.start_time or _is_alive(int(pid), record.start_time):
            continue
        # Read again: it may have finished, and then exited, since the list was made.
        if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
            instance.report_run_failed(run, "The run's process was killed. Run it again: finished items are kept.")


@contextmanager
def polling(look: Callable[[], bool | None]) -> Iterator[None]:
    """Calls `look` in the background, until it returns True."""
    ended = threading.Event()

    def poll() -> None:
        while not ended.wait(POLL_SECONDS):
            with suppress(SQLAlchemyError):
                if look():
                    return

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def interrupt_if_terminated(instance: dg.DagsterInstance, run_id: str) -> bool:
    """Whether there is no more to watch for. Dagster itself reaches the runs that it has launched."""
    if instance.is_ephemeral or not (run := instance.get_run_by_id(run_id)) or GRPC_INFO_TAG in run.tags:
        return True
    if terminated := run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    return terminated
