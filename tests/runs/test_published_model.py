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


@pytest.mark.long
def test_own_data_trains_the_published_model_on_a_cpu_only_if_asked(call, new_site):
    small = ["training.steps=2", "render.size=32", "class_filter.min_photos=3", "evaluation.reconstructed_cases=0"]
    run = ["run", "--objects", "objects", "--photos", "photos", *(f"--set={setting}" for setting in small)]

    def stops(*arguments):
        before = new_site.workspace.headers().get("objects") if (new_site.root / "work").exists() else None
        result = call(*run, *arguments, check=False)
        assert result.returncode == 1 and all(word in result.stderr for word in ("--profile demo", "train_on_cpu"))
        return before == new_site.workspace.headers().get("objects")

    assert stops() and not new_site.workspace.store.exists()
    assert Path(call(*run, "--set=compute.train_on_cpu=true").stdout.strip()).is_file()

    # Another threshold, which flags more objects and drops none.
    imports = call(*run, "--set=aesthetic.min_score=0.9", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "torch" not in {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert stops("--set=render.size=64")
    new_site.add_object(CONCEPTS[6])
    assert stops()

    call("promote")
    folder = call("generate", CONCEPTS[0].name, "--workdir", "work").stdout.strip()
    model = Path(json.loads((new_site.root / folder / "record.json").read_bytes())["model"])
    assert model.is_relative_to(new_site.root / "work/promoted/training_run")
    assert json.loads((model / "adapter.json").read_bytes())["base"] == DEFAULT_MODEL
