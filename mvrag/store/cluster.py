"""The work map on a Ray cluster that someone else has started."""

import logging
import math
import socket
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings

ATTEMPTS = 3
CONNECT_SECONDS = 5
PLACEMENT_SECONDS = 300
log = logging.getLogger(__name__)


class _Host:
    """An actor that keeps one copy of the worker, and so one loaded model."""

    def __init__(self, worker: Any, call: Callable[[Any, Any], Any]) -> None:
        self.worker, self.call = worker, call

    def ready(self) -> None:
        pass

    def run(self, one: Any) -> tuple[Any, MVRAGError | None]:
        try:
            return self.call(self.worker, one), None
        except MVRAGError as error:
            # Returned, since Ray would wrap its message in a traceback.
            return None, error


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import ray
    except ImportError as error:
        raise MVRAGError('compute.ray_address needs Ray: pip install ".[ray]"') from error
    try:
        if address != "auto":
            # Ray itself retries a wrong address for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except OSError as error:
        raise MVRAGError(f"No Ray cluster answers at {address}. Start one with `ray start --head`.") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _slots(resources: dict[str, float], gpus: float) -> int:
    slots = min(resources.get("CPU", 0), resources.get("GPU", 0) / gpus if gpus else math.inf)
    if slots < 1:
        # Ray would wait for ever for what the cluster does not have.
        raise MVRAGError(f"The Ray cluster has no node with a CPU and {gpus:g} GPU. Lower compute.gpus_per_worker.")
    return int(slots)


def map_on_ray[Output](
    worker: Any,
    call: Callable[[Any, Any], Output],
    inputs: Iterator[Any],
    count: int,
    settings: ComputeSettings,
    gpus: float,
) -> Iterator[Output]:
    assert settings.ray_address
    with _connected(settings.ray_address) as ray:
        host_class = ray.remote(num_cpus=1, num_gpus=gpus)(_Host)
        waiting = deque(range(count))
        taken: dict[int, Any] = {}
        deaths: Counter[int | None] = Counter()
        # A host is given an input only once it is running, so one that finds no node holds nothing up.
        pending: dict[Any, tuple[Any, int | None]] = {}
        idle: list[Any] = []

        def add_host() -> None:
            host = host_class.remote(worker, call)
            pending[host.ready.remote()] = host, None

        hosts = min(_slots(ray.cluster_resources(), gpus), settings.workers or count, count)
        for _ in range(hosts):
            add_host()
        while True:
            while idle and waiting:
                host, position = idle.pop(), waiting.popleft()
                if position not in taken:
                    taken[position] = next(inputs)
                pending[host.run.remote(taken[position])] = host, position
            busy = any(index is not None for _, index in pending.values())
            if not busy and not waiting:
                return
            done, _ = ray.wait(list(pending), timeout=None if busy else PLACEMENT_SECONDS)
            if not done:
                raise MVRAGError(f"The Ray cluster had no free worker for {PLACEMENT_SECONDS} s. See `ray status`.")
            host, index = pending.pop(done[0])
            try:
                outcome = ray.get(done[0])
            except ray.exceptions.RayActorError as error:
                deaths[index] += 1
                if deaths[index] >= ATTEMPTS * (hosts if index is None else 1):
                    remedy = "Check that each node has mvrag installed and enough memory."
                    raise MVRAGError(f"Ray's workers keep dying. {remedy}") from error
                log.warning("A Ray worker died. Its item goes to another.")
                waiting.extend([] if index is None else [index])
                add_host()
                continue
            idle.append(host)
            if index is not None:
                result, problem = outcome
                if problem:
                    raise problem
                yield result
