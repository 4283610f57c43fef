"""The real daemon, on PostgreSQL where MVRAG_TEST_POSTGRES gives the address of an empty database."""

import json
import os
import re

import dagster as dg
import httpx2
import pytest

from mvrag.demo.concepts import concept
from mvrag.store.promoted import History, is_untuned, serving
from tests.support.site import CONCEPTS, SETTINGS, answers, free_port, wait_for

POSTGRES = "storage:\n  postgres:\n    postgres_url:\n      env: MVRAG_TEST_POSTGRES\n"
SCHEDULE = {
    "repositoryName": "__repository__",
    "repositoryLocationName": "pipelines.definitions",
    "scheduleName": "weekly_retraining",
}


@pytest.mark.long
def test_ticks_promote_a_better_model_refuse_a_worse_one_and_otherwise_train_nothing(site):
    home, port = site.root / "work/dagster", free_port()
    if "MVRAG_TEST_POSTGRES" in os.environ:
        (home / "dagster.yaml").write_text((home / "dagster.yaml").read_text() + POSTGRES)

    def train_with(training):
        text = re.sub("base_model: .*\ntraining: .*", f"training: {training}", SETTINGS)
        text = text.replace("max_cases: 2,", "max_cases: 16,")
        (site.root / "mvrag.yaml").write_text(text + "promotion: {metric: psnr}\n")

    sound = "{steps: 150}"
    ruinous = "{steps: 10, batch_size: 2, learning_rate: 0.3, validation_share: 0}"
    # These have no photos, so the held-out ones count only by their own other views.
    for index in range(len(CONCEPTS), 80):
        site.add_object(concept("tests", index))

    def switch(mutation):
        httpx2.post(f"http://127.0.0.1:{port}/graphql", json={"query": mutation, "variables": {"s": SCHEDULE}})

    with (
        site.started("ui", "--port", port, MVRAG_RETRAIN_CRON="* * * * *"),
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):

        def tick(training):
            """Of the first run with these settings. On a busy machine the schedule may start a second."""
            wait_for(lambda: all(run.is_finished for run in instance.get_runs()))
            earlier = {run.run_id for run in instance.get_runs()}
            train_with(training)
            start = "mutation($s: ScheduleSelector!) { startSchedule(scheduleSelector: $s) { __typename } }"
            switch(start)
            *_, run = wait_for(lambda: [run for run in instance.get_runs() if run.run_id not in earlier])
            switch(start.replace("startSchedule", "resetSchedule"))
            wait_for(lambda: instance.get_run_by_id(run.run_id).is_finished, 900)
            assert instance.get_run_by_id(run.run_id).is_success
            logs = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
            facts = {entry.step_key: entry.asset_materialization.metadata for entry in logs}
            return facts["training_run"]["computed"].value, facts["promoted_model"]["verdict"].value

        wait_for(lambda: answers(port))
        trained, verdict = tick(ruinous)
        assert trained and verdict.startswith("Refused: psnr") and is_untuned(serving(site.workspace))

        trained, verdict = tick(sound)
        assert trained and verdict.startswith("Promoted: psnr") and "the untuned model" in verdict, verdict
        better = History.read(site.workspace).current

        assert tick(sound) == (0, "The candidate is already the promoted model.")

        _, verdict = tick(ruinous)
        assert verdict.startswith("Refused: psnr") and "the promoted model" in verdict
        assert History.read(site.workspace).current == better
        if "MVRAG_TEST_POSTGRES" in os.environ:
            assert type(instance.run_storage).__name__ == "PostgresRunStorage"

    def generated_by():
        folder = site.call("generate", CONCEPTS[0].name, "--workdir", "work", "--steps", 1).stdout.strip()
        return json.loads((site.root / folder / "record.json").read_bytes())["model"]

    assert better.key in generated_by()
    site.call("rollback")
    assert generated_by() == site.workspace.read_manifest("base_model").items[0].facts["model"]
