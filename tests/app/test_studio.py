import json

import pytest

from mvrag.app.studio import JobOrder, MeshOrder, SearchOrder, Studio
from mvrag.config.loading import load_config
from mvrag.generation.results import ResultMaker
from mvrag_model.memory import if_memory_runs_out
from tests.support.queues import drain
from tests.support.site import CONCEPTS


def open_studio(folder, workspace=None, model=None):
    config = load_config(overrides={"generation": {"steps": 2, "alpha": 0.5}}, start={})
    return Studio(config, None, workspace, model, fast=False, out=folder / "outputs", uploads=folder)


def test_on_a_small_card_the_two_models_take_turns(tmp_path, monkeypatch):
    meshed = []

    def add_3d(maker, folder, _):
        with if_memory_runs_out("LGM", "set reconstruction.method=fit"):
            if maker._pipeline is not None:
                raise RuntimeError("CUDA out of memory")
        meshed.append(folder.name)

    monkeypatch.setattr(ResultMaker, "add_3d", add_3d)
    studio = open_studio(tmp_path, model="starter")
    jobs = [studio.generate(JobOrder(prompt="a mug", seeds=[seed], mesh=True)) for seed in (1, 2)]
    drain(studio.queue)
    assert [job.state for job in jobs] == ["done"] * 2 and meshed == ["a-mug-seed1", "a-mug-seed2"]

    (tmp_path / "outputs/a-mug-seed1/model.glb").touch()
    again = studio.add_mesh("a-mug-seed1", MeshOrder(height=2))
    drain(studio.queue)
    assert len(meshed) == 2 and "already has a mesh" in again.notes[0]


@pytest.mark.long
def test_a_new_index_and_a_promoted_model_serve_without_a_restart(site):
    studio, name = open_studio(site.root, site.workspace), CONCEPTS[7].name

    def ask():
        found, job = studio.search(SearchOrder(prompt=name)), studio.generate(JobOrder(prompt=name))
        drain(studio.queue)
        record = json.loads((site.root / "outputs" / job.results[0] / "record.json").read_bytes())
        return sum(name in photo.caption for photo in found.result().photos), record["untuned"]

    assert ask() == (0, True) and "No model is promoted" in " ".join(studio.notices)
    site.add_photos(CONCEPTS[7])
    site.run("bm25_index")
    site.call("promote")
    assert ask() == (4, False) and "No model is promoted" not in " ".join(studio.notices)
    assert set(studio.examples()) < {one.name for one in CONCEPTS} and studio.examples()
