"""What downloads and LLM calls share: deadlines that hold however slowly a server talks, and giving up on one."""

import asyncio
import threading
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from typing import Any

from mvrag.common import Failed
from mvrag.store import Task

MAX_FAILURES_IN_A_ROW = 24
_starting = threading.Lock()
_in_flight: set[Future[Any]] = set()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Callers get every error. An abandoned request's would be logged whole, and a server's message can hold a key.
    loop.set_exception_handler(lambda *_: None)
    threading.Thread(target=loop.run_forever, name="mvrag-network", daemon=True).start()
    return loop


def wait_for[Answer](request: Coroutine[Any, Any, Answer]) -> Answer:
    """Runs on the process's one event loop. A blocking client's timeout restarts at each byte, so it cannot do."""
    with _starting:
        loop = _event_loop()
    future = asyncio.run_coroutine_threadsafe(request, loop)
    _in_flight.add(future)
    try:
        return future.result()
    finally:
        _in_flight.discard(future)
        future.cancel()


def sleep(seconds: float) -> None:
    wait_for(asyncio.sleep(seconds))


def cancel_requests() -> None:
    """Ends every thread's wait, so that a stopped run does not sit out a long download or a rate limit."""
    for future in _in_flight.copy():
        future.cancel()


class NetworkTask[Record: Mapping[str, Any]](Task[Record]):
    """Where a file comes from is no part of its key, so a mirror reuses what is stored."""

    waits_on_network = True

    def close(self) -> None:
        cancel_requests()


@dataclass
class Breaker:
    """Fails the remaining items at once when a server is down, since 90,000 timeouts would take days."""

    failures: int = 0
    reason: str = ""

    def check(self) -> None:
        if self.failures >= MAX_FAILURES_IN_A_ROW:
            raise Failed(f"Not tried, after {self.failures} failures in a row. {self.reason}")

    def succeeded(self) -> None:
        self.failures = 0

    def failed(self, reason: str) -> Failed:
        self.failures, self.reason = self.failures + 1, reason
        return Failed(reason)
