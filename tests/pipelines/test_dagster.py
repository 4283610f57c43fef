import os
import sqlite3
import subprocess
import sys

import dagster as dg
import pytest
import yaml
from sqlalchemy.exc import OperationalError

import mvrag
from assets.abandoned import PROCESS_TAG, fail_abandoned_runs, record_process
from mvrag.common.layout import PROJECT_ROOT
from pipelines.automation import new_files, weekly_retraining
from pipelines.definitions import defs
from tests.support.site import CONCEPTS, Site


def test_the_definitions_load_without_numpy_torch_or_java():
    code = "import sys, pipelines.definitions as d; d.defs.resolve_all_job_defs(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "dagster" in loaded and not {"numpy", "torch", "jnius", "ray"} & set(loaded)


def test_every_asset_is_described_and_nothing_starts_by_itself():
    assert all(spec.description and spec.group_name != "default" for spec in defs.resolve_all_asset_specs())
    assert {weekly_retraining.default_status.value, new_files.default_status.value} == {"STOPPED"}
    assert defs.resolve_assets_def("training_run").op.pool == "accelerator"


@pytest.mark.parametrize(
    "command",
    [
        ["dagster", "job", "execute", "-m", "pipelines.definitions", "-j", "build_index"],
        ["dg", "launch", "--job", "build_index"],
    ],
)
def test_dagsters_own_commands_take_the_settings_from_the_environment(new_site, tmp_path, command):
    settings = {"MVRAG_CONFIG": str(new_site.root / "mvrag.yaml"), "MVRAG_WORKDIR": str(new_site.root / "work")}
    (tmp_path / "dagster.yaml").write_text((PROJECT_ROOT / "dagster.yaml").read_text())
    quiet = {"DAGSTER_HOME": str(tmp_path), "DAGSTER_DISABLE_TELEMETRY": "1", "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0"}
    Site(PROJECT_ROOT).call(*command[1:], program=command[0], **settings, **quiet)
    assert new_site.workspace.read_manifest("bm25_index").facts["captions"] == 24


def test_dagsters_own_command_stops_without_a_gpu(new_site):
    settings = new_site.root / "mvrag.yaml"
    settings.write_text(settings.read_text().replace("profile: demo", "").replace("{checkpoint: starter}", "{}"))
    (new_site.root / "dagster.yaml").write_text((PROJECT_ROOT / "dagster.yaml").read_text())
    job = ["job", "execute", "-m", "pipelines.definitions", "-d", PROJECT_ROOT, "-j", "retrain"]
    result = new_site.call(
        *job, program="dagster", check=False, DAGSTER_HOME=str(new_site.root), CUDA_VISIBLE_DEVICES=""
    )
    assert result.returncode and "compute.train_on_cpu" in result.stderr and not new_site.workspace.store.exists()


def materialize(site, asset, **settings):
    config = {"workdir": str(site.root / "work"), "config_file": str(site.root / "mvrag.yaml"), **settings}
    return defs.resolve_implicit_global_asset_job_def().execute_in_process(
        {"resources": {"project": {"config": config}}}, asset_selection=[dg.AssetKey(asset)], raise_on_error=False
    )


def test_one_asset_alone_with_launchpad_settings_over_the_files(site):
    result = materialize(site, "aesthetic_subset", aesthetic={"min_score": 1.0}, objects={"count": 90_000})
    [event] = result.get_asset_materialization_events()
    metadata = {name: entry.value for name, entry in event.materialization.metadata.items()}
    # Flagged and not dropped: the file's objects.folder has survived the launchpad's group.
    assert (metadata["flagged"], metadata["reused"], metadata["rejected"]) == (6, 6, 0)
    assert len(metadata["flagged objects"].records) == 6
    assert metadata["preview"].startswith("![preview](data:image/")


def test_evaluate_carries_on_with_the_options_of_the_training(site, mvrag, monkeypatch):
    monkeypatch.chdir(site.root)
    mvrag("run", "training_run", **{"retrieval.references": 1, "evaluation.reconstructed_cases": 0})
    mvrag("evaluate")
    assert "Up to 1." in (site.root / "work/reports/latest/index.html").read_text()


def test_an_asset_without_its_upstream_says_what_to_run(new_site):
    [failure] = materialize(new_site, "aesthetic_subset").get_step_failure_events()
    assert "mvrag run renders" in failure.step_failure_data.user_failure_data.description


def test_the_sensor_waits_for_a_copy_to_settle_and_asks_once(new_site, monkeypatch):
    monkeypatch.setenv("MVRAG_CONFIG", str(new_site.root / "mvrag.yaml"))
    context = dg.build_sensor_context(instance=dg.DagsterInstance.ephemeral(), definitions=defs)

    def tick():
        return [request.job_name for request in new_files.evaluate_tick(context).run_requests]

    assert [tick(), tick(), tick()] == [[], ["build_index", "retrain"], []]
    new_site.add_object(CONCEPTS[6])
    assert [tick(), tick(), tick()] == [[], ["retrain"], []]


def test_only_a_run_whose_process_is_gone_is_failed(tmp_path, monkeypatch):
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    with dg.instance_for_test() as instance:
        runs = [instance.create_run_for_job(defs.resolve_job_def("build_index")) for _ in range(3)]
        for run, pid in zip(runs, (gone.pid, os.getpid(), gone.pid), strict=True):
            instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", run.job_name), run.run_id)
            monkeypatch.setattr(os, "getpid", lambda pid=pid: pid)
            record_process(instance, run.run_id)
            monkeypatch.undo()
        instance.add_run_tags(runs[2].run_id, {PROCESS_TAG: f"another-host/{runs[2].run_id[:8]}/{gone.pid}"})
        fail_abandoned_runs(instance)
        assert [instance.get_run_by_id(run.run_id).status.value for run in runs] == ["FAILURE", "STARTED", "STARTED"]


def test_dagster_sends_no_telemetry(finished):
    assert yaml.safe_load((finished.root / "work/dagster/dagster.yaml").read_text())["telemetry"] == {"enabled": False}


def test_a_database_that_fills_during_a_step_is_named(new_site, monkeypatch):
    def fail(*_):
        full = sqlite3.OperationalError("database or disk is full")
        raise OperationalError("INSERT", None, full) from full

    monkeypatch.setattr("assets.stage._log_result", fail)
    with pytest.raises(mvrag.MVRAGError, match=r"disk is full.*Check the disk space"):
        mvrag.run("objects", workdir=new_site.root / "work", config=new_site.root / "mvrag.yaml")
