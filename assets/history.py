"""What Dagster's instance knows of a run: its assets, and its work folder."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dagster as dg

WORKDIR_TAG, EXPERIMENT_TAG = "mvrag/workdir", "mvrag/experiment"


def steps_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    assert run.execution_plan_snapshot_id
    return [step.key for step in instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id).steps]


def is_experiment(run: dg.DagsterRun) -> bool:
    """By its config, since a run that still waits has no tag."""
    resources: Any = run.run_config.get("resources", {})
    return bool((resources.get("project", {}).get("config") or {}).get("name"))


def home_of(instance: dg.DagsterInstance) -> Path:
    return Path(instance.root_directory).resolve()


def record_workdir(instance: dg.DagsterInstance, run_id: str, workdir: Path) -> None:
    # An instance inside the work folder is moved and copied with it.
    home = home_of(instance)
    location = os.path.relpath(workdir, home) if home.is_relative_to(workdir) else str(workdir)
    instance.add_run_tags(run_id, {WORKDIR_TAG: location})


def workdir_of(instance: dg.DagsterInstance, run_id: str) -> Path | None:
    run = instance.get_run_by_id(run_id)
    return (home_of(instance) / run.tags[WORKDIR_TAG]).resolve() if run and WORKDIR_TAG in run.tags else None


def last_workdir(instance: dg.DagsterInstance, assets: Iterable[str]) -> Path | None:
    """Where the latest of these assets was materialized."""
    events = filter(None, instance.get_latest_materialization_events(list(map(dg.AssetKey, assets))).values())
    last = max(events, key=lambda event: event.timestamp, default=None)
    return workdir_of(instance, last.run_id) if last else None
