"""Installed as a user would, and run in a folder whose own modules have the checkout's generic names."""

import subprocess
import sys
import zipfile

import httpx2
import pytest

from mvrag.common.layout import PROJECT_ROOT
from tests.support.site import BIN, Site, answers, free_port, wait_for


def uv(*arguments):
    subprocess.run([BIN / "uv", "--quiet", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, PROJECT_ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_two_packages_with_the_orchestration_and_the_starter_inside(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {"mvrag", "mvrag_model"}
    inside = [
        "pipelines/definitions.py",
        "assets/stage.py",
        "blender/worker.py",
        "dagster.yaml",
        "config/profiles/demo.yaml",
    ]
    assert {f"mvrag/{name}" for name in inside} | {"mvrag_model/starter/model_index.json"} <= names
    assert wheel.stat().st_size < 25e6


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_beside_a_users_own_assets_module(wheel, new_site, tmp_path, source):
    environment = tmp_path / "environment"
    uv("venv", "--python", sys.executable, environment)
    target = wheel if source == "wheel" else f"mvrag @ git+{PROJECT_ROOT.as_uri()}"
    uv("pip", "install", "--python", environment, "--constraints", PROJECT_ROOT / "requirements.txt", target)
    site = Site(new_site.root, environment / "bin")
    for name in ("assets", "pipelines", "blender"):
        (site.root / f"{name}.py").write_text("raise SystemExit('the user\\'s own module was imported')\n")

    site.call("job", "execute", "-m", "mvrag.pipelines.definitions", "-j", "full_pipeline", program="dagster")
    assert (site.root / "work/reports/latest/scores.json").exists()
    assert site.run() == {}
    assert "[ray]" in site.call("run", "--set", "compute.ray_address=auto", "--set", "seed=1", check=False).stderr

    port = free_port()
    with site.started("ui", "--port", port):
        wait_for(lambda: answers(port))
        reply = httpx2.post(f"http://127.0.0.1:{port}/graphql", json={"query": "{ assetNodes { id } }"}, timeout=60)
    assert len(reply.json()["data"]["assetNodes"]) == len(site.workspace.headers())
