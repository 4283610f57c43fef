"""Kills, cancellations, a full disk and rival runs. Each ends with the outputs of an undisturbed run."""

import os
import random
import shutil
import signal
import subprocess
import time

import dagster as dg
import pytest

from pipelines.launch import planned_assets
from tests.support.site import Site, wait_for

KILLS = 20


def like(finished, root):
    """An empty work folder with the same settings and sources."""
    root.mkdir()
    (root / "mvrag.yaml").symlink_to(finished.root / "mvrag.yaml")
    return Site(root)


def blender_is_running(site):
    return any("worker.py" in " ".join(process.cmdline()) for process in site.processes())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process(new_site, how):
    slow = ["--set", "compute.workers=2", "--set", "render.samples=4096", "--set", "render.size=512"]
    with new_site.started("run", "bm25_index", "renders", *slow) as run:
        wait_for(lambda: blender_is_running(new_site))
        run.send_signal(how)
        assert run.wait(60) != 0
        wait_for(lambda: not new_site.processes(), 60)
    assert "Traceback" not in (new_site.root / "background.log").read_text()


@pytest.mark.long
def test_twenty_kills_across_the_stages_change_nothing(finished, tmp_path):
    expected, rng = finished.outputs(), random.Random(0)
    with dg.DagsterInstance.from_config(str(finished.root / "work/dagster")) as instance:
        steps = instance.get_run_step_stats(instance.get_runs()[-1].run_id)
    seconds = {step.step_key: step.end_time - step.start_time for step in steps}
    order = [asset for asset in finished.workspace.headers() if seconds[asset] > 0.1]
    for kill in range(KILLS):
        # The stages before and after are those of the undisturbed run, so each kill costs one stage.
        asset, site = order[kill % len(order)], like(finished, tmp_path / str(kill))
        shutil.copytree(finished.root / "work", site.root / "work", ignore=shutil.ignore_patterns("dagster"))
        for key in _keys(site, asset):
            shutil.rmtree(site.workspace.folder(key), ignore_errors=True)
        site.workspace.manifest_path(asset).unlink()
        with site.started("run") as run:
            wait_for(lambda site=site, asset=asset: _has_begun(site, asset))
            time.sleep(rng.uniform(0, seconds[asset]))
            run.kill()
            run.wait()
            wait_for(lambda site=site: not site.processes(), 60)
        site.call("run")
        assert site.outputs() == expected, asset
        site.call("verify")
        assert site.workspace.headers().keys() == set(planned_assets([]))


def _keys(site, asset):
    own = {item.key for item in site.workspace.read_manifest(asset).rows if "/" in item.key}
    return own | set(site.workspace.headers()[asset]["also_uses"])


def _has_begun(site, asset):
    if not list(site.root.glob("work/dagster/history/runs/*-*.db")):
        return False
    with dg.DagsterInstance.from_config(str(site.root / "work/dagster")) as instance:
        return any(
            step.step_key == asset for run in instance.get_runs() for step in instance.get_run_step_stats(run.run_id)
        )


@pytest.mark.long
def test_two_runs_on_one_work_folder_take_turns(finished, tmp_path):
    site = like(finished, tmp_path / "site")
    with site.started("run") as first, site.started("run") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert "Waiting for another run" in (site.root / "background.log").read_text()
    assert site.outputs() == finished.outputs()


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_loses_nothing(finished, tmp_path):
    site = like(finished, tmp_path / "site")
    disk = site.root / "work"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", disk], check=True)
    try:
        for kilobytes in (100, 900, 1500, 2100, 2700, 3600):
            subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", disk], check=True)
            result = site.call("run", "--set", "download.check_disk=false", check=False)
            assert result.returncode == 0 or result.stderr.splitlines()[-1].startswith("Error: "), result.stderr
            assert result.returncode == 0 or "space" in result.stderr.splitlines()[-1], result.stderr
        subprocess.run(["mount", "-o", "remount,size=1g", disk], check=True)
        site.call("run")
        site.call("verify")
        assert site.outputs() == finished.outputs()
    finally:
        subprocess.run(["umount", disk], check=True)
