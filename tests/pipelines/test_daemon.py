"""The real daemon, on PostgreSQL where MVRAG_TEST_POSTGRES gives the address of an empty database."""

import json
import os

import dagster as dg
import httpx2
import pytest

from mvrag.training.promotion import History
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
        text = SETTINGS.replace("{steps: 2, batch_size: 2}", training) + "promotion: {metric: psnr}\n"
        (site.root / "mvrag.yaml").write_text(text)

    ruinous = "{steps: 10, batch_size: 2, learning_rate: 0.3}"
    train_with(ruinous)
    (site.root / "work/promotions.json").unlink()
    site.call("run")
    first = History.read(site.workspace).current

    def switch(mutation):
        httpx2.post(f"http://127.0.0.1:{port}/graphql", json={"query": mutation, "variables": {"s": SCHEDULE}})

    with (
        site.started("ui", "--port", port, MVRAG_RETRAIN_CRON="* * * * *"),
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):

        def tick():
            earlier = {run.run_id for run in instance.get_runs()}
            start = "mutation($s: ScheduleSelector!) { startSchedule(scheduleSelector: $s) { __typename } }"
            switch(start)
            [run] = wait_for(lambda: [run for run in instance.get_runs() if run.run_id not in earlier])
            switch(start.replace("startSchedule", "resetSchedule"))
            wait_for(lambda: instance.get_run_by_id(run.run_id).is_finished, 900)
            assert instance.get_run_by_id(run.run_id).is_success
            headers = site.workspace.headers()
            return headers["training_run"]["counts"]["computed"], headers["promoted_model"]["facts"]["verdict"]

        wait_for(lambda: answers(port))
        train_with("{steps: 2, batch_size: 2}")
        site.add_object(CONCEPTS[6])
        site.add_photos(CONCEPTS[6])
        trained, verdict = tick()
        assert (trained, verdict[:14]) == (1, "Promoted: psnr")
        better = History.read(site.workspace).current

        assert tick() == (0, "The candidate is already the promoted model.")

        train_with(ruinous)
        trained, verdict = tick()
        assert (trained, verdict[:13]) == (1, "Refused: psnr")
        assert History.read(site.workspace).current == better
        if "MVRAG_TEST_POSTGRES" in os.environ:
            assert type(instance.run_storage).__name__ == "PostgresRunStorage"

    site.call("rollback")
    folder = site.call("generate", CONCEPTS[0].name, "--workdir", "work", "--steps", 1).stdout.strip()
    assert first.key in json.loads((site.root / folder / "record.json").read_bytes())["model"]
