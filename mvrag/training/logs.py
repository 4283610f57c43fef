"""Shows an experiment's training to TensorBoard under its name. In the store, a run is called by its key."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mvrag_model.files import temporary_name

LOGS = "tensorboard"


def clear_logs(named: Path) -> None:
    if named.is_symlink():
        named.unlink()
    shutil.rmtree(named, ignore_errors=True)


@contextmanager
def linked_logs(run_folder: Path, named: Path) -> Iterator[None]:
    """While it trains."""
    clear_logs(named)
    named.parent.mkdir(exist_ok=True)
    # On a disk without links, the curves appear when training ends.
    with suppress(OSError):
        named.symlink_to((run_folder / LOGS).relative_to(named.parent, walk_up=True), target_is_directory=True)
    try:
        yield
    finally:
        clear_logs(named)


def copy_logs(run_folder: Path, named: Path) -> None:
    """Once it has trained. A link would not survive every way of copying a work folder."""
    if (named.is_symlink() or not named.exists()) and (run_folder / LOGS).is_dir():
        clear_logs(named)
        shutil.copytree(run_folder / LOGS, temporary_name(named)).rename(named)
