"""Scheduled retraining. Both the schedule and the sensor are off until someone switches them on."""

import json
import os
from collections.abc import Iterator

import dagster as dg

from mvrag.common import MVRAGError
from mvrag.config.loading import default_config_file, load_config
from mvrag.sources.files import fingerprints

from . import assets
from .jobs import build_index, retrain

WEEKLY = "0 2 * * 0"
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING]


@dg.schedule(job=retrain, cron_schedule=os.environ.get("MVRAG_RETRAIN_CRON") or WEEKLY)
def weekly_retraining(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Runs `retrain` on Sundays at 02:00 UTC. With nothing new, every item is reused and nothing trains."""
    assets.fail_abandoned_runs(context.instance)
    if context.instance.get_runs_count(dg.RunsFilter(job_name=retrain.name, statuses=_UNFINISHED)):
        return dg.SkipReason("A retraining is already waiting, and will see the same files.")
    return dg.RunRequest()


@dg.sensor(jobs=[build_index, retrain], minimum_interval_seconds=300)
def new_files(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
    """Indexes changed corpus photos, and retrains on changed objects or classes, once a copy has settled."""
    assets.fail_abandoned_runs(context.instance)
    try:
        now = fingerprints(load_config(default_config_file()))
    except MVRAGError as error:
        yield dg.SkipReason(str(error))
        return
    state = json.loads(context.cursor or '{"seen": {}, "handled": {}}')
    due = [name for name, mark in now.items() if mark == state["seen"].get(name) != state["handled"].get(name)]
    context.update_cursor(json.dumps({"seen": now, "handled": state["handled"] | {name: now[name] for name in due}}))
    jobs = {"corpus": build_index, "training": retrain}
    yield from (dg.RunRequest(job_name=jobs[name].name) for name in due)
    if not due:
        yield dg.SkipReason("Nothing new has settled." if now else "The settings name no folder to watch.")
