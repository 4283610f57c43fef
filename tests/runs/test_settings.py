"""Which profile, data and values a run gets."""

import json
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from assets.project import STEPS
from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import flat_values
from mvrag.config.uses import USES, used_by
from mvrag.runs.preflight import check_run
from mvrag.runs.settings import Asked, run_settings
from mvrag.runs.steps import upstream_of
from mvrag.sources.photos.stage import load_classes, load_corpus
from mvrag.store import Item, Manifest, Workspace


@pytest.fixture
def workspace(store):
    return store.workspace


def settings(workspace, assets, file=None, again=False, **options):
    upstream = upstream_of(assets, STEPS)
    return run_settings(Asked(file, options), workspace, assets=assets, upstream=upstream, again=again)


def make(workspace, assets, file=None, **options):
    record = settings(workspace, assets, file, **options).record(workspace)
    for asset in assets:
        workspace.write_manifest(asset, Manifest([]), settings=record)


@pytest.mark.parametrize(
    ("options", "profile"),
    [
        ({}, "demo"),
        ({"objects.dataset": "demo", "classes.dataset": "corpus", "corpus.folders": [], "seed": 3}, "demo"),
        ({"objects.folder": "a"}, "finetune"),
        ({"corpus.folders": "a"}, "finetune"),
        ({"classes.folder": "a"}, "finetune"),
        ({"benchmark.folder": "a"}, "finetune"),
        ({"objects.dataset": "objaverse"}, "finetune"),
        ({"objects.folder": "a", "profile": "demo"}, "demo"),
    ],
)
def test_the_profile_of_a_new_work_folder(workspace, options, profile):
    assert settings(workspace, ["objects"], **options).config.profile == profile


def test_a_work_folder_keeps_its_profile_until_a_training_names_another(workspace):
    own = {"objects.folder": "a"}
    make(workspace, ["objects"], profile="demo", **own)
    make(workspace, ["corpus"], profile="paper")
    assert settings(workspace, ["objects"], **own).config.render.size == 64
    make(workspace, ["objects"], profile="finetune", **own)
    assert settings(workspace, ["objects"]).config.profile == "finetune"


def test_the_releases_work_folder_keeps_the_demo_profile(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert settings(Workspace(tmp_path / "work"), ["objects"], tmp_path / "mvrag.yaml").config.profile == "demo"


@pytest.mark.parametrize(
    ("base", "size", "options", "profile"),
    [
        ("yosepyossi/mvrag", 256, {}, "finetune"),
        ("ashawkey/mvdream-sd2.1-diffusers", 256, {}, "paper"),
        ("trained from scratch", 64, {}, "starter"),
        ("yosepyossi/mvrag", 64, {"base_model.checkpoint": "yosepyossi/mvrag"}, "demo"),
        (None, 256, {}, "finetune"),
        (None, 256, {"render.size": 256}, "demo"),
        (None, 64, {}, "demo"),
    ],
)
def test_a_profile_that_was_not_recorded_is_told_from_the_results(workspace, base, size, options, profile):
    workspace.folder("renders/00/a").mkdir(parents=True)
    Image.new("RGBA", (size, size)).save(workspace.folder("renders/00/a") / "view_0.png")
    workspace.write_manifest("renders", Manifest([Item("a", "renders/00/a", "reused", {})]))
    if base:
        workspace.write_manifest("base_model", Manifest([Item("model", "", "reused", {"name": base})]))
    assert settings(workspace, ["objects"], **options, **{"objects.folder": "a"}).config.profile == profile


@pytest.mark.parametrize("profile", ["finetune", "demo"])
def test_no_toy_photo_joins_a_users_objects(store, configure, profile):
    config = configure(profile=profile, **{"objects.folder": "a"})
    assert load_corpus(store, config).rows == load_classes(store, config).rows == []
    store.workspace.write_manifest("corpus", Manifest([], {"source": "catalogue"}))
    with pytest.raises(MVRAGError, match=r"from catalogue, and the settings name none.*corpus\.folders \(--objects"):
        load_corpus(store, config)


@pytest.mark.parametrize("arguments", [["--photos", "photos"], ["--profile", "finetune"]])
def test_a_run_without_objects_stops_at_its_start(mvrag, new_site, monkeypatch, arguments):
    monkeypatch.chdir(new_site.root)
    Path("mvrag.yaml").unlink()
    with pytest.raises(MVRAGError, match=r"needs 3D objects\. Set objects\.folder \(--objects\)"):
        mvrag("run", *arguments)
    assert not new_site.workspace.store.exists()


def test_training_alone_does_not_take_up_the_toys_of_an_earlier_run(workspace, configure):
    workspace.write_manifest("objects", Manifest([], {"source": "the demo world"}))
    with pytest.raises(MVRAGError, match="objects holds the demo world"):
        check_run(configure(profile="finetune"), {"training_run": STEPS["training_run"]}, workspace)


def test_a_lone_asset_keeps_what_went_upstream_and_takes_the_files_other_edits(workspace, tmp_path, caplog):
    file = tmp_path / "other.yaml"
    file.write_text("render: {size: 32}\ntraining: {batch_size: 3}")
    make(workspace, upstream_of(["training_run"], STEPS), file, **{"training.seed": 5})
    file.write_text("render: {size: 48}\ntraining: {batch_size: 4}")
    config = settings(workspace, ["training_run"]).config
    assert (config.render.size, config.training.batch_size, config.training.seed) == (32, 4, 5)
    assert "renders was made with render.size=32, which this run keeps" in caplog.text
    file.unlink()
    assert settings(workspace, ["training_run"]).config.training.batch_size == 3


def test_a_value_that_only_an_upstream_asset_could_use_is_refused(workspace):
    make(workspace, list(STEPS))
    with pytest.raises(MVRAGError, match=r"generations was made with retrieval\.references=4.*To use 2, materialize"):
        settings(workspace, ["eval_report"], **{"retrieval.references": 2})
    assert settings(workspace, ["generations"], **{"retrieval.references": 2}).config.retrieval.references == 2


def test_options_last_for_one_whole_run_but_reach_an_asset_that_is_made_again(workspace):
    make(workspace, ["objects"], **{"demo.concepts": 3})
    assert settings(workspace, ["objects"], again=True).config.demo.concepts == 3
    assert settings(workspace, list(STEPS)).config.demo.concepts == 200


def test_each_setting_that_can_change_a_result_belongs_to_an_asset():
    names = flat_values(Config()).keys()
    assert USES.keys() <= STEPS.keys()
    assert all(any(f"{name}.".startswith(f"{one}.") for name in names) for uses in USES.values() for one in uses)
    left = names - {name for asset in USES for name in used_by(asset, names)}
    exempt = {"profile", "confirm_loss", "compute", "download", "training", "base_model", "evaluation", "render"}
    assert {name for name in left if name.partition(".")[0] not in exempt} <= {
        "corpus.captioning.url",
        "objects.keep_files",
    }


def test_the_report_lists_its_settings_without_their_paths(finished):
    stated = json.loads((finished.root / "work/reports/latest/report.json").read_bytes())["run"]["settings"]
    assert (stated["objects.folder"], stated["corpus.folders"], stated["generation.steps"]) == (
        "objects",
        ["photos"],
        2,
    )
    assert "compute.workers" not in stated


def test_the_generated_assets_are_not_bound_to_the_settings_of_the_evaluation():
    assert {"promoted_model", "bm25_index"} <= set(found := upstream_of(["generated_assets"], STEPS))
    assert "reconstructions" not in found and "reconstructions" in upstream_of(["promoted_model"], STEPS)
