"""Runs a task over many inputs, in this process or on a pool."""

import atexit
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from mvrag.common import MVRAGError
from mvrag.store.worker_logs import logged_here, with_warnings
from mvrag_model.tuning import tuned_process

if TYPE_CHECKING:
    from mvrag.config import ComputeSettings


class Worker:
    """Copied once to each process, so a `cached_property` loads a model once per worker."""

    per_process = 0
    """The inputs that repay the start of another process. With 0, all stay in this one."""
    waits_on_network = False
    spreads_over_gpus = False
    """Whether a cluster's GPUs should each get a copy."""
    threads = 1
    """This copy's share of the cores."""

    def close(self) -> None:
        unload(self)


def unload(holder: object) -> None:
    """Frees what its cached properties have loaded."""
    for name in [name for name in vars(holder) if isinstance(getattr(type(holder), name, None), cached_property)]:
        if hasattr(loaded := vars(holder).pop(name), "close"):
            loaded.close()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _as_they_are(inputs: Sequence[Any]) -> Generator[Any]:
    yield from inputs


def work_map[Output](
    worker: Worker,
    call: Callable[[Any, Any], Output],
    wanted: Sequence[Any],
    settings: ComputeSettings,
    feed: Callable[[Sequence[Any]], Generator[Any]] = _as_they_are,
) -> Generator[Output]:
    """`call(worker, input)` for each input, in order of completion. `feed` is asked for one as a worker gets free."""
    cores = core_count()
    processes = min(settings.workers or cores, math.ceil(len(wanted) / (worker.per_process or math.inf)))
    gpus = settings.gpus_per_worker if worker.spreads_over_gpus else 0
    with closing(worker), closing(feed(wanted)) as inputs:
        if settings.ray_address and (worker.per_process or gpus):
            from mvrag.store.cluster import map_on_ray

            logged = partial(with_warnings, call)
            yield from logged_here(map_on_ray(worker, logged, inputs, len(wanted), settings, gpus))
        elif worker.waits_on_network:
            pool = ThreadPoolExecutor(settings.connections)
            try:
                yield from _completed(pool, partial(call, worker), inputs, settings.connections)
            finally:
                # Closing the worker is what cancels the transfers in flight.
                pool.shutdown(wait=False, cancel_futures=True)
        elif processes <= 1:
            worker.threads = cores
            yield from (call(worker, one) for one in inputs)
        else:
            worker.threads = max(1, cores // processes)
            yield from logged_here(_map_on_processes(worker, partial(with_warnings, call), inputs, processes))


def _map_on_processes[Output](
    worker: Worker, call: Callable[[Any, Any], Output], inputs: Iterable[Any], processes: int
) -> Iterator[Output]:
    # Spawned, because a fork hangs once Java has started.
    context = multiprocessing.get_context("spawn")
    # The workers exit when this pipe closes: on an error, on a cancelled run, and when this process is killed.
    lifeline, holder = context.Pipe(duplex=False)
    with ProcessPoolExecutor(processes, context, _adopt, (worker, lifeline)) as pool, lifeline, holder:
        try:
            yield from _completed(pool, partial(_call_adopted, call), inputs, 2 * processes)
        except BrokenProcessPool as error:
            remedy = "Lower compute.workers and run again: finished items are kept."
            raise MVRAGError(f"A worker process ended early, most likely for lack of memory. {remedy}") from error
        pool.shutdown()


def _completed[Output](
    pool: Executor, call: Callable[[Any], Output], inputs: Iterable[Any], in_flight: int
) -> Iterator[Output]:
    """Submits a few at a time, so that memory stays flat and an error stops the work soon."""
    waiting = iter(inputs)
    running: set[Future[Output]] = set()
    while running := running | {pool.submit(call, one) for one in islice(waiting, in_flight - len(running))}:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        yield from (future.result() for future in done)


_adopted: Worker


def _adopt(worker: Worker, lifeline: Connection) -> None:
    global _adopted
    _adopted = worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(worker.close)
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()


def _exit_when_closed(lifeline: Connection) -> None:
    lifeline.poll(None)
    os._exit(1)


def _call_adopted[Output](call: Callable[[Any, Any], Output], one: Any) -> Output:
    with tuned_process():
        return call(_adopted, one)
