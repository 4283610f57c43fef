"""A user's first commands, on the CPU, with the default models coming from a hub on loopback into an empty cache."""

import json
import math
import os
import shutil
import sys

import numpy as np
import pytest
import trimesh
from safetensors.numpy import load_file

from mvrag.store.workspace import model_source
from mvrag.views import four_views
from mvrag_model.sources import ADAPTER_WEIGHTS, DEFAULT_MODEL
from tests.support.published import LGM_FILE, drawing_a_shape, write_repositories
from tests.support.site import CONCEPTS

pytestmark = pytest.mark.long
MAX_GENERATION_GIGABYTES = 6


@pytest.fixture(scope="module", params=["tiny", "full"])
def repositories(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("published")
    yield write_repositories(root, full_size=request.param == "full")
    shutil.rmtree(root)


@pytest.fixture
def machine(repositories, hub, new_site, tmp_path):
    """The environment of a machine that has no GPU, no settings and no model yet."""
    hub.repos = repositories
    (new_site.root / "mvrag.yaml").unlink()
    yield {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hub"), "CUDA_VISIBLE_DEVICES": ""}
    shutil.rmtree(tmp_path / "hub", ignore_errors=True)


def finish(site, *arguments, **environment):
    """What the command printed, and its peak memory in GB. No time limit, since CPUs differ tenfold at full size."""
    with site.started(*arguments, **environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    printed = (site.root / "background.log").read_text()
    assert status == 0, printed[-3000:]
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{printed}\n{gigabytes:.1f} GB, {usage.ru_utime + usage.ru_stime:.0f} CPU-s")
    return printed, gigabytes


def test_generating_a_mesh_from_photos(machine, hub, new_site, tmp_path):
    hub.repos = hub.repos | {DEFAULT_MODEL: drawing_a_shape(hub.repos[DEFAULT_MODEL], tmp_path / "drawing")}
    arguments = ["generate", CONCEPTS[0].name, "--photos", "photos", "--3d", "--steps", 2, "--probe-steps", 1]
    printed, gigabytes = finish(new_site, *arguments, "--seed", 0, **machine)

    [result] = (new_site.root / "outputs").iterdir()
    record = json.loads((result / "record.json").read_bytes())
    assert (record["model"], len(record["references"])) == (DEFAULT_MODEL, 4) and 0 <= record["alpha"] <= 1
    views = np.stack(four_views(result))
    assert views.shape[:3] == (4, 256, 256) and views[..., :3].std(axis=(1, 2, 3)).min() > 1
    assert "Reconstructed by lgm" in printed and any(path.endswith(LGM_FILE) for path in hub.requests)
    [mesh] = result.glob("*.glb")
    assert len(trimesh.load_mesh(mesh).faces) >= 100
    assert gigabytes < MAX_GENERATION_GIGABYTES


def test_a_fine_tuning_step_in_each_mode(machine, repositories, new_site):
    few = ["training.steps=2", "training.batch_size=1", "training.validation_share=0", "compute.train_on_cpu=true"]
    few += ["render.size=64", "class_filter.min_photos=3"]
    options = ["--objects", "objects", "--photos", "photos", *(f"--set={setting}" for setting in few)]
    finish(new_site, "run", "training_run", *options, **machine)

    [run] = new_site.workspace.read_manifest("training_run").items
    losses = run.facts["final_loss"]
    assert losses.keys() == {"3d", "2d"} and all(0 < loss < math.inf for loss in losses.values())
    trained = load_file(f"{model_source(new_site.workspace, run)}/{ADAPTER_WEIGHTS}")
    [after] = [values for name, values in trained.items() if name.endswith("proj_out.weight")]
    before = load_file(repositories[DEFAULT_MODEL] / "resampler/model.safetensors")["proj_out.weight"]
    # Adam moves a weight by at most about the learning rate in each step.
    assert 0 < np.abs(after - before).max() < 2e-5
