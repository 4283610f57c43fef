"""Brings warnings from other processes to the log of the run, with the result of the item that caused them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any

type Logged[Output] = tuple[Output, list[tuple[str, int, str]]]


def with_warnings[Output](call: Callable[[Any, Any], Output], worker: Any, one: Any) -> Logged[Output]:
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logger, handler = logging.getLogger("mvrag"), QueueHandler(queue)
    logger.addHandler(handler)
    try:
        output = call(worker, one)
    finally:
        logger.removeHandler(handler)
    records = (queue.get() for _ in range(queue.qsize()))
    return output, [(record.name, record.levelno, record.getMessage()) for record in records]


def logged_here[Output](results: Iterator[Logged[Output]]) -> Iterator[Output]:
    with closing(results):  # type: ignore[type-var]
        for output, warnings in results:
            for name, level, message in warnings:
                logging.getLogger(name).log(level, "%s", message)
            yield output
