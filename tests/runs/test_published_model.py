"""The README's commands for the published model, with tiny random models under its names on a loopback hub."""

import json
from pathlib import Path

import pytest

from mvrag_model.sources import DEFAULT_MODEL
from tests.support.site import CONCEPTS


@pytest.fixture
def call(new_site, hub, saved, tmp_path):
    probe = Path(json.loads((saved / "model_index.json").read_bytes())["probe_model"])
    hub.repos = {DEFAULT_MODEL: saved, "facebook/dinov2-small": probe, "facebook/dinov2-base": probe}
    (new_site.root / "mvrag.yaml").unlink()
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hub"), "CUDA_VISIBLE_DEVICES": ""}
    return lambda *arguments, **options: new_site.call(*arguments, **options, **environment)


def test_the_finetune_profile_trains_evaluates_and_promotes(call, new_site):
    small = ["training.steps=2", "render.size=32", "class_filter.min_photos=3", "evaluation.reconstructed_cases=0"]
    data = ["--objects", "objects", "--photos", "photos"]
    result = call("run", "--profile", "finetune", *data, *(f"--set={setting}" for setting in small))
    assert "finds no GPU" in result.stderr and Path(result.stdout.strip()).is_file()

    call("promote")
    folder = call("generate", CONCEPTS[0].name, "--workdir", "work").stdout.strip()
    model = Path(json.loads((new_site.root / folder / "record.json").read_bytes())["model"])
    assert model.is_relative_to(new_site.root / "work/promoted/training_run")
    assert json.loads((model / "adapter.json").read_bytes())["base"] == DEFAULT_MODEL
