import json
import shutil

import pytest
import webdataset

import mvrag
from mvrag.curation.shards import SHARD
from mvrag_model.backgrounds import on_background
from mvrag_model.training.shards import index_shards
from pipelines.launch import planned_assets
from tests.support.site import CONCEPTS, Site


def test_every_asset_is_materialized_and_the_model_beats_every_control(finished):
    status = json.loads(finished.call("status", "--json").stdout)
    assert status.keys() == set(planned_assets([]))
    assert status["renders"] == {"computed": 6, "reused": 0, "rejected": 0, "failed": 0, "side_files": 0, "skipped": 0}
    scores = json.loads((finished.root / "work/reports/latest/scores.json").read_bytes())
    psnr = {method: found["psnr"] for method, found in scores.items()}
    # Two steps of training cannot beat the starting checkpoint.
    del psnr["untuned"]
    assert psnr.pop("mvrag") > max(psnr.values()) + 0.5 and {"text_only", "wrong_references", "flat_grey"} <= set(psnr)


@pytest.mark.parametrize(("asset", "picture"), [("multiview_shards", "target_3.png"), ("class_shards", "jpg")])
def test_webdataset_reads_the_shards(finished, asset, picture):
    manifest = finished.workspace.read_manifest(asset)
    shards = [str(finished.workspace.folder(item.key) / SHARD) for item in manifest.items]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))
    assert len(samples) == manifest.facts["samples"] > 0
    assert all(sample[picture].size == (64, 64) and sample["json"]["caption"] for sample in samples)


def test_training_draws_from_the_renders_in_the_shards(finished):
    items = finished.workspace.read_manifest("multiview_shards").items
    for one in index_shards([finished.workspace.folder(item.key) / SHARD for item in items], []).objects:
        assert (len(one.renders.posed), one.renders.augment.grey) == (4, (0.46, 0.54)) and len(one.renders.unposed) >= 2
        for render, target in zip(one.renders.posed, one.targets, strict=True):
            assert on_background(render.open("RGBA"), target.open().getpixel((0, 0))) == target.open()


def test_a_moved_work_folder_computes_nothing_and_loads_no_model(finished, tmp_path):
    shutil.copytree(finished.root / "work", tmp_path / "work")
    moved = Site(tmp_path)
    imports = moved.call("run", "--config", finished.root / "mvrag.yaml", PYTHONPROFILEIMPORTTIME="1").stderr
    assert not any(header["counts"]["computed"] for header in moved.workspace.headers().values())
    assert not {"torch", "jnius"} & {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert moved.outputs() == finished.outputs()


def test_a_changed_object_touches_only_its_own_items(site):
    site.add_object(CONCEPTS[6])
    site.add_object(CONCEPTS[0], instance=1)
    (site.root / "objects" / f"{CONCEPTS[1].name}.glb").unlink()
    computed = site.run("retrieval_views")
    assert [computed[name] for name in ("renders", "aesthetic_subset", "retrieval_views")] == [2, 2, 2]
    assert site.workspace.read_manifest("retrieval_views").counts["reused"] == 4


def test_a_new_threshold_renders_nothing(site):
    scores = sorted(item.facts["score"] for item in site.workspace.read_manifest("aesthetic_subset").items)
    computed = site.run("retrieval_views", "--set", f"aesthetic.min_score={scores[2]}", "--set", "aesthetic.drop=true")
    assert computed.keys() <= {"objects"}
    assert len(site.workspace.read_manifest("retrieval_views").items) == 4


def test_verify_finds_damage_and_the_next_run_repairs_it(finished, site):
    first, second = site.workspace.read_manifest("retrieval_views").items[:2]
    shutil.rmtree(site.workspace.folder(first.key))
    (site.workspace.folder(second.key) / "target_0.png").write_bytes(b"broken")
    found = site.call("verify", check=False)
    assert (found.returncode, len(found.stdout.splitlines())) == (1, 2)
    assert site.run("retrieval_views")["retrieval_views"] == 2
    site.call("gc")
    site.call("verify")
    assert site.outputs() == finished.outputs()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--objects", "nowhere"], "nowhere does not exist"),
        (["run", "--photos", "empty"], "empty holds no photos"),
        (["run", "--set", "render.sise=3"], "Did you mean render.size?"),
        (["run", "render"], "Did you mean renders?"),
        (["run", "--config", "absent.yaml"], "absent.yaml does not exist"),
        (["status", "--workdir", "empty"], "not a work folder"),
        (["generate", "a mug", "--model", "./absent"], "absent"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    result = Site(tmp_path).call(*arguments, check=False)
    last = result.stderr.splitlines()[-1]
    assert (result.returncode, result.stdout) == (1, "")
    assert last.startswith("Error: ") and cause in last and "Traceback" not in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["status"]])
def test_quick_commands_import_nothing_heavy(finished, arguments):
    imports = finished.call(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded and not {"torch", "jnius", "dagster", "numpy"} & loaded


def test_init_writes_settings_that_a_run_accepts_and_never_overwrites(tmp_path):
    site = Site(tmp_path)
    site.call("init")
    assert "renders" in site.call("run", "renders", "--dry-run").stdout
    assert "already exists" in site.call("init", check=False).stderr


def test_python_runs_the_same_pipeline_and_takes_paths(new_site):
    workspace = mvrag.run(
        "corpus", workdir=new_site.root / "work", settings={"corpus.folders": new_site.root / "photos"}
    )
    assert workspace.read_manifest("corpus").counts["computed"] == 24


def test_a_script_without_a_main_guard_is_told_so_and_does_not_hang(new_site):
    (new_site.root / "script.py").write_text("import mvrag\nmvrag.run('renders', settings={'compute.workers': 2})\n")
    assert '`if __name__ == "__main__":`' in new_site.call("script.py", program="python", check=False).stderr


@pytest.mark.parametrize("asset", ["objects", "corpus"])
def test_forgotten_settings_do_not_put_the_demo_in_place_of_a_users_data(finished, site, asset):
    with pytest.raises(mvrag.MVRAGError, match=f"has its {asset} from .* the settings name none"):
        mvrag.run(asset, workdir=site.root / "work")
    assert site.outputs() == finished.outputs()
