"""Dagster makes a SQLite engine for each query, so each opens the database and compiles its statement anew."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, QueuePool, create_engine

_STORAGES = ("event_log.sqlite.sqlite_event_log", "runs.sqlite.sqlite_run_storage")


@contextmanager
def reused_engines() -> Iterator[None]:
    """Keeps one engine, with its connections, for each database. If Dagster moves these modules, nothing changes."""
    engines: dict[str, Engine] = {}

    def reused(url: str, **options: Any) -> Engine:
        if (key := repr((url, options))) not in engines:
            engines[key] = create_engine(url, **options | {"poolclass": QueuePool, "max_overflow": -1})
            # Dagster disposes of it after each query.
            vars(engines[key])["dispose"] = lambda: None
        return engines[key]

    namespaces = [vars(module) for name in _STORAGES if (module := sys.modules.get(f"dagster._core.storage.{name}"))]
    changed = [names for names in namespaces if names.get("create_engine") is create_engine]
    for names in changed:
        names["create_engine"] = reused
    try:
        yield
    finally:
        for names in changed:
            names["create_engine"] = create_engine
        for engine in engines.values():
            Engine.dispose(engine)
