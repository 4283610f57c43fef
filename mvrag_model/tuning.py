"""Speed that takes a change to the whole process. It is off unless a program opts in. Imports no torch."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 200_000
active = False
"""Whether a model that loads now may retune the allocator and its linear layers."""


@contextmanager
def rare_collections() -> Iterator[None]:
    """For importing large libraries and for manifests, which both make many objects and next to no garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def tuned_process() -> Iterator[None]:
    """The commands and the Dagster resource run inside this. Only the allocator's setting outlasts it."""
    global active
    before, active = active, True
    try:
        with rare_collections(), warnings.catch_warnings():
            # Pillow warns from 89 million pixels, which is below our own limit.
            warnings.filterwarnings("ignore", "Image size .* exceeds limit")
            yield
    finally:
        active = before
