"""Opens the Dagster instance of a work folder."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from mvrag.common import MVRAGError
from mvrag.runs.instance import dagster_home
from mvrag.store import Workspace


def database_error(cause: object, workspace: Workspace) -> MVRAGError:
    return MVRAGError(
        f"Dagster cannot use its database ({cause}). Check the disk space, and the storage in "
        f"{dagster_home(workspace)}. Finished items are kept."
    )


@contextmanager
def open_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(workspace)
    try:
        # Two first runs would both create the tables.
        with FileLock(home / "open.lock"):
            instance = dg.DagsterInstance.from_config(str(home))
        with instance:
            yield instance
    except OperationalError as error:
        raise database_error(error.orig, workspace) from error
