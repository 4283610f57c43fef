"""Runs the job for `mvrag run`, on the instance that the UI shows."""

import difflib
import logging
from collections.abc import Sequence, Set

import dagster as dg

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.runs.steps import Step
from mvrag.store import Workspace

from . import assets
from .definitions import defs
from .history import database_error, open_instance
from .jobs import LAST
from .ui import serve

__all__ = ["materialize", "planned_assets", "serve"]

log = logging.getLogger("mvrag.launch")


def _selection(names: Sequence[str]) -> Set[dg.AssetKey]:
    graph = defs.resolve_asset_graph()
    known = sorted(key.to_user_string() for key in graph.get_all_asset_keys())
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
            raise MVRAGError(f"Unknown asset {name}. {hint}")
    return dg.AssetSelection.assets(*(names or [LAST])).upstream().resolve(graph)


def planned_assets(names: Sequence[str]) -> dict[str, Step]:
    """These assets and what they need."""
    return {key.to_user_string(): assets.stage.STEPS[key.to_user_string()] for key in sorted(_selection(names))}


def materialize(names: Sequence[str], config: Config, workspace: Workspace, job: str = "full_pipeline") -> None:
    """These assets and what they need or, without names, the job."""
    definition = defs.resolve_implicit_global_asset_job_def() if names else defs.resolve_job_def(job)
    settings = {"workdir": str(workspace.root), "config_file": None, **config.model_dump(mode="json")}
    run_config = {
        "resources": {"project": {"config": settings}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    with open_instance(workspace) as instance:
        result = definition.execute_in_process(
            run_config,
            instance,
            asset_selection=list(_selection(names)) if names else None,
            raise_on_error=False,
        )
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
