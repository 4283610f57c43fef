"""Progress as a bar on a terminal, and as an occasional line in logs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_INTERVAL = 15.0
log = logging.getLogger(__name__)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with (done, total)."""
    from tqdm import tqdm

    logged_at = started = time.monotonic()
    first: int | None = None
    with tqdm(desc=label, leave=False, disable=None, delay=1.0, dynamic_ncols=True) as bar:

        def report(done: int, total: int) -> None:
            nonlocal logged_at, first
            if first is None:
                # Resumed work starts part of the way, and must not count as fast.
                first = max(0, done - 1)
            bar.total = total
            bar.update(done - bar.n)
            if time.monotonic() - logged_at > LOG_INTERVAL:
                logged_at = time.monotonic()
                left = tqdm.format_interval((logged_at - started) / max(1, done - first) * (total - done))
                log.info("%s: %d of %d, about %s left", label, done, total, left, extra={"has_bar": not bar.disable})

        yield report
