import dagster as dg
import pytest

from pipelines.automation import new_files, weekly_retraining
from pipelines.definitions import defs
from tests.support.site import CONCEPTS


class Daemon:
    """Ticks the sensor, and records each run that it requests as ending in a given way."""

    def __init__(self, instance, cursor=None):
        self.instance, self.cursor, self.said = instance, cursor, None

    def record(self, job, status, tags=None, name=None):
        config = {"resources": {"project": {"config": {"name": name}}}} if name else None
        options = {"status": dg.DagsterRunStatus[status], "tags": tags, "run_config": config}
        self.instance.create_run_for_job(defs.resolve_job_def(job), **options)

    def tick(self, status="SUCCESS"):
        result = new_files.evaluate_tick(dg.build_sensor_context(self.instance, self.cursor, definitions=defs))
        self.cursor, self.said = result.cursor, result.skip_message
        for request in result.run_requests:
            self.record(request.job_name, status if request.job_name == "retrain" else "SUCCESS", request.tags)
        return [request.job_name for request in result.run_requests]


@pytest.fixture
def daemon(new_site, monkeypatch):
    monkeypatch.setenv("MVRAG_CONFIG", str(new_site.root / "mvrag.yaml"))
    with dg.DagsterInstance.ephemeral() as instance:
        # As the last release left it.
        daemon = Daemon(instance, '{"seen": {"corpus": "a"}, "handled": {"corpus": "a"}}')
        assert daemon.tick() == []
        yield daemon


def test_the_sensor_and_the_schedule_are_described():
    assert "settled" in new_files.description and "Sundays" in weekly_retraining.description


def test_a_failed_run_is_tried_again_a_few_times_and_a_new_change_starts_afresh(daemon, new_site, monkeypatch):
    assert daemon.tick("FAILURE") == ["build_index", "retrain"]
    assert daemon.tick() == [] and daemon.said == "retrain failed, and is tried again in 10 minutes."
    monkeypatch.setattr("pipelines.automation.RETRY_MINUTES", (0, 0))
    assert [daemon.tick("FAILURE") for _ in range(4)] == [["retrain"], ["retrain"], [], []]
    assert daemon.said.startswith("retrain failed 3 times.")
    new_site.add_object(CONCEPTS[6])
    ticks = [daemon.tick(status) for status in ("FAILURE", "FAILURE", "SUCCESS", "SUCCESS")]
    assert ticks == [[], ["retrain"], ["retrain"], []]


@pytest.mark.parametrize("status", ["CANCELED", "STARTED", "FAILURE"])
def test_a_run_that_was_cancelled_is_running_or_was_made_good_is_not_tried_again(daemon, monkeypatch, status):
    monkeypatch.setattr("pipelines.automation.RETRY_MINUTES", (0,))
    assert "retrain" in daemon.tick(status)
    if status == "FAILURE":
        daemon.record("retrain", "SUCCESS")
    assert daemon.tick() == []


def test_an_experiment_stands_in_for_no_retraining(daemon, monkeypatch):
    monkeypatch.setattr("pipelines.automation.RETRY_MINUTES", (0,))
    daemon.record("retrain", "SUCCESS")
    assert "retrain" in daemon.tick("FAILURE")
    daemon.record("retrain", "SUCCESS", name="trial")
    assert daemon.tick() == ["retrain"]
    with dg.instance_for_test() as instance:
        for name, answer in (("trial", dg.RunRequest), (None, dg.SkipReason)):
            Daemon(instance).record("retrain", "NOT_STARTED", name=name)
            assert isinstance(weekly_retraining(dg.build_schedule_context(instance)), answer)


def test_ticks_with_no_time_to_spare_still_reach_a_change(daemon, new_site, monkeypatch):
    daemon.tick()
    monkeypatch.setattr("pipelines.automation.TICK_SECONDS", 0)
    new_site.add_object(CONCEPTS[6])
    assert daemon.tick() == [] and daemon.said.startswith("Still looking through")
    # Two passes over seven objects, one in each tick. The photos are still in their first pass.
    assert [daemon.tick() for _ in range(14)] == [[]] * 12 + [["retrain"], []]


def test_a_change_in_the_list_its_photos_the_corpus_or_the_promotions_refreshes_the_assets(
    daemon, new_site, monkeypatch
):
    root = new_site.root
    monkeypatch.setenv("MVRAG_WORKDIR", str(root))
    (root / "mvrag.yaml").write_text((root / "mvrag.yaml").read_text() + "products: {file: list.csv}")
    (root / "shots").mkdir()
    assert [daemon.tick(), daemon.tick()] == [["build_index", "retrain"], ["generate_assets"]]
    for name in ("list.csv", "shots/1.jpg", "promotions.json"):
        (root / name).write_text("name,photos\nmug,shots")
        assert [daemon.tick() for _ in range(3)] == [[], ["generate_assets"], []]
    new_site.add_photos(CONCEPTS[6])
    assert [daemon.tick(), daemon.tick()] == [[], ["build_index", "retrain", "generate_assets"]]
