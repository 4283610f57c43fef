"""Scheduled retraining. Both the schedule and the sensor are off until someone switches them on."""

import os
import time
import uuid
from collections.abc import Iterator

import dagster as dg
from pydantic import BaseModel, Field

from mvrag.common import MVRAGError
from mvrag.config.loading import default_config_file, load_config
from mvrag.sources.watching import Watch, watched_folders

from . import assets
from .jobs import build_index, generate_assets, retrain

WEEKLY = "0 2 * * 0"
# Dagster ends a tick after 60 s.
TICK_SECONDS = 20
RETRY_MINUTES = (10, 60, 360)
CHANGE_TAG = "mvrag/change"
_JOBS = {"corpus": build_index.name, "training": retrain.name, "products": generate_assets.name}
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING]


@dg.schedule(
    job=retrain,
    cron_schedule=os.environ.get("MVRAG_RETRAIN_CRON") or WEEKLY,
    description="Runs `retrain`, by default on Sundays at 02:00 UTC. With nothing new, nothing trains.",
)
def weekly_retraining(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    assets.fail_abandoned_runs(context.instance)
    waiting = context.instance.get_runs(dg.RunsFilter(job_name=retrain.name, statuses=_UNFINISHED))
    if not all(map(assets.history.is_experiment, waiting)):
        return dg.SkipReason("A retraining is already waiting, and will see the same files.")
    return dg.RunRequest()


class _Change(BaseModel):
    """A state of the folders for which a run was requested."""

    files: str
    tag: str
    retries: int = 0


class _Cursor(Watch):
    changes: dict[str, _Change] = Field(default_factory=dict)


@dg.sensor(
    jobs=[build_index, retrain, generate_assets],
    minimum_interval_seconds=300,
    description="Indexes changed corpus photos, retrains on changed objects or classes, and refreshes the assets of "
    "the product list, once a copy has settled. "
    f"A run that fails is tried up to {len(RETRY_MINUTES)} more times.",
)
def new_files(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
    assets.fail_abandoned_runs(context.instance)
    cursor = _Cursor.model_validate_json(context.cursor or "{}")
    try:
        watched = watched_folders(load_config(default_config_file()))
        settled = cursor.advance(watched, TICK_SECONDS)
    except MVRAGError as error:
        yield dg.SkipReason(str(error))
        return
    due, notes = [], []
    for name, files in settled.items():
        change = cursor.changes.get(name)
        if not change or change.files != files:
            cursor.changes[name] = _Change(files=files, tag=uuid.uuid4().hex)
            due.append(name)
        elif (minutes := _minutes_since_failure(context.instance, change)) is None:
            continue
        elif change.retries >= len(RETRY_MINUTES):
            notes.append(f"{_JOBS[name]} failed {change.retries + 1} times. Mend the cause in its log, and launch it.")
        elif (left := RETRY_MINUTES[change.retries] - minutes) > 0:
            notes.append(f"{_JOBS[name]} failed, and is tried again in {left:.0f} minutes.")
        else:
            change.retries += 1
            due.append(name)
    context.update_cursor(cursor.model_dump_json())
    yield from (dg.RunRequest(job_name=_JOBS[name], tags={CHANGE_TAG: cursor.changes[name].tag}) for name in due)
    if not due:
        notes += [f"Still looking through {folder}." for folder, sweep in cursor.sweeps.items() if sweep.place]
        idle = "Nothing new has settled." if watched else "The settings name no folder to watch."
        yield dg.SkipReason(" ".join(notes) or idle)


def _minutes_since_failure(instance: dg.DagsterInstance, change: _Change) -> float | None:
    """None if the change's last run was cancelled, has not failed, or was followed by a good run of its job."""
    for last in instance.get_run_records(dg.RunsFilter(tags={CHANGE_TAG: change.tag}), limit=1):
        run = last.dagster_run
        good = dg.RunsFilter(job_name=run.job_name, statuses=[dg.DagsterRunStatus.SUCCESS])
        since = instance.get_run_records(good, cursor=run.run_id, ascending=True)
        mended = not all(assets.history.is_experiment(other.dagster_run) for other in since)
        if run.status == dg.DagsterRunStatus.FAILURE and not mended:
            return (time.time() - (last.end_time or last.update_timestamp.timestamp())) / 60
    return None
