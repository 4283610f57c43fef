"""Runs the job for `mvrag run`, and the UI for `mvrag ui`, on the one Dagster instance of a work folder."""

import difflib
import logging
import os
import runpy
import socket
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

import mvrag
from mvrag.common import MVRAGError
from mvrag.config.loading import flat_values, load_config, nested_values, option_values
from mvrag.runs.launching import dagster_home
from mvrag.runs.report_server import LOOPBACK, PORT_FILE, report_server
from mvrag.runs.settings import Asked
from mvrag.runs.steps import Step
from mvrag.store import Workspace

from . import assets
from .definitions import defs
from .engines import reused_engines
from .jobs import LAST

STEPS = assets.project.STEPS
log = logging.getLogger("mvrag.launch")


def database_error(cause: object, workspace: Workspace) -> MVRAGError:
    remedy = f"Check the disk space, and the storage in {dagster_home(workspace)}. Finished items are kept."
    return MVRAGError(f"Dagster cannot use its database ({cause}). {remedy}")


@contextmanager
def open_instance(workspace: Workspace) -> Iterator[dg.DagsterInstance]:
    home = dagster_home(workspace)
    try:
        # Two first runs would both create the tables.
        with FileLock(home / "open.lock"):
            instance = dg.DagsterInstance.from_config(str(home))
        with instance, reused_engines():
            yield instance
    except OperationalError as error:
        raise database_error(error.orig, workspace) from error


def _selection(names: Sequence[str], experiment: bool) -> Set[dg.AssetKey]:
    graph = defs.resolve_asset_graph()
    known = sorted(key.to_user_string() for key in graph.get_all_asset_keys())
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
            raise MVRAGError(f"Unknown asset {name}. {hint}")
        if experiment and STEPS[name].serves:
            remedy = "Leave it out. `mvrag promote NAME` serves an experiment's model."
            raise MVRAGError(f"An experiment does not make {name}, which the work folder serves. {remedy}")
    keys = dg.AssetSelection.assets(*(names or [LAST])).upstream().resolve(graph)
    return {key for key in keys if not (experiment and STEPS[key.to_user_string()].serves)}


def planned_assets(names: Sequence[str], *, experiment: bool = False) -> dict[str, Step]:
    """These assets and what they need."""
    return {key.to_user_string(): STEPS[key.to_user_string()] for key in sorted(_selection(names, experiment))}


def materialize(names: Sequence[str], asked: Asked, workspace: Workspace, job: str = "full_pipeline") -> None:
    """These assets and what they need or, without names, the job."""
    definition = defs.resolve_implicit_global_asset_job_def() if names else defs.resolve_job_def(job)
    # Dagster takes only typed values.
    typed = flat_values(load_config(*asked))
    options = nested_values({name: typed[name] for name in option_values(asked.options)})
    file = asked.file and str(asked.file.expanduser().resolve())
    settings = {"workdir": str(workspace.root), "config_file": file, **options}
    settings |= {"name": workspace.experiment} if workspace.experiment else {}
    quiet = {"console": {"config": {"log_level": "CRITICAL"}}}
    run_config = {"resources": {"project": {"config": settings}}, "loggers": quiet}
    with open_instance(workspace) as instance:
        selection = list(_selection(names, bool(workspace.experiment))) if names else None
        result = definition.execute_in_process(run_config, instance, asset_selection=selection, raise_on_error=False)
    for check in result.get_asset_check_evaluations():
        if not check.passed and check.blocking:
            raise MVRAGError(str(check.description))
        if not check.passed:
            log.warning("%s", check.description)
    for event in result.all_events:
        if event.is_step_failure:
            failure = event.step_failure_data
            if failure.user_failure_data:
                raise MVRAGError(str(failure.user_failure_data.description))
            if failure.error and failure.error.cls_name == dg.DagsterExecutionInterruptedError.__name__:
                break
            # A step writes its log to the database, so a full disk can strike there too.
            cause = failure.error
            while cause and cause.cause:
                cause = cause.cause
            if cause and cause.cls_name == "OperationalError":
                raise database_error(cause.message.strip(), workspace)
            raise RuntimeError(f"{event.step_key} failed:\n{failure.error}")
    if not result.success:
        raise MVRAGError("The run was interrupted. Run it again: finished items are kept.")


def serve(workspace: Workspace, port: int) -> None:
    """Starts the Dagster UI and daemon, beside a server for the reports that the UI links to."""
    home = dagster_home(workspace)
    with open_instance(workspace) as instance:
        try:
            # Dagster's daemon would go on without its web server.
            socket.create_server((LOOPBACK, port)).close()
            reports = report_server(port + 1, workspace.root, partial(assets.history.workdir_of, instance))
        except OSError as error:
            reason, remedy = os.strerror(error.errno or 0), "Give another --port."
            raise MVRAGError(f"The UI needs ports {port} and {port + 1} ({reason}). {remedy}") from error
        threading.Thread(target=reports.serve_forever, daemon=True).start()
        (home / PORT_FILE).write_text(str(port + 1))
        os.environ.update({"MVRAG_WORKDIR": str(workspace.root), "DAGSTER_HOME": str(home)})
        # No run can do it, while all wait in the queue behind an abandoned one.
        with assets.abandoned.polling(partial(assets.fail_abandoned_runs, instance)):
            _dagster_dev(port)


def _dagster_dev(port: int) -> None:
    # Dagster searches its working directory first, where a user's own assets.py might lie.
    location = ["-m", f"{__package__}.definitions", "-d", str(Path(mvrag.__file__).parents[1])]
    sys.argv = ["dagster", "dev", *location, "--host", LOOPBACK, "--port", str(port)]
    # `dg dev` supersedes it, but needs a project folder, which an installed wheel does not have.
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    runpy.run_module("dagster", run_name="__main__")
