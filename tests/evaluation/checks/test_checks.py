"""Caching, leakage, promotion, and weights that cannot be had."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from assets.checks import no_leakage, quality
from assets.project import Project
from mvrag.common import MVRAGError, file_digest
from mvrag.evaluation.checks.contest import deciding_metric
from mvrag.evaluation.scoring.networks import NETWORKS, Networks
from mvrag.runs.settings import RunSettings
from mvrag.store import Item, Manifest
from mvrag.store.upkeep import collect_garbage
from mvrag.training.promotion import promote_by_hand
from tests.support.lab import EVALUATION, KNOWN, draw_views, write_photos
from tests.support.servers import Server

METHODS = ["mvrag", "untuned", "text_only", "wrong_references", "mean_view", "flat_grey"]


def check(definition, lab, **overrides):
    project = Project(lab.store().workspace, [], lambda: RunSettings(lab.config(**overrides), None, {}))
    return definition(project=project)


def a_scored_photo(lab):
    photo = lab.read("benchmark").items[0].facts["photos"][0]
    return lab.root / "benchmark" / photo["id"]


def test_a_rerun_computes_nothing_and_imports_no_torch(lab):
    lab.run(["corpus", "bm25_index", *EVALUATION, "promoted_model"])
    collect_garbage(lab.store().workspace, dry_run=False)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).run(), {'torch', 'jnius'} & sys.modules.keys())"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(lab), capture_output=True, cwd=Path(__file__).parents[3]
    )
    assert done.stdout.decode().strip() == "{} set()", done.stderr.decode()
    assert list(json.loads((lab.report / "scores.json").read_bytes())) == METHODS


def test_one_more_prompt_or_method_computes_only_that(lab):
    before = lab.embedded()
    write_photos(lab.root / "benchmark", ["new kettle"], 4)
    computed = lab.run()
    assert computed["benchmark"] == ["new kettle"]
    assert computed["generations"] == [f"{method}: new kettle" for method in sorted(METHODS[:4])]
    assert computed["eval_scores"] == [f"{method}: new kettle" for method in sorted(METHODS)]
    # DINOv2 of 16 views and 2 scored photos.
    assert len(lab.embedded()) - len(before) == 18

    before = lab.embedded()
    draw_views(lab.root / "SPAD" / "New_Kettle", "kettle")
    computed = lab.run(**{"evaluation.views": str(lab.root / "SPAD")})
    assert computed == {
        "generations": ["spad: New_Kettle"],
        "eval_scores": ["spad: New_Kettle"],
        "eval_report": ["report"],
    }
    assert len(lab.embedded()) == len(set(lab.embedded())) == len(before) + 4


def test_a_renamed_or_resized_benchmark_photo_is_no_reference_and_fails_the_check_if_it_was(lab):
    assert check(no_leakage, lab).passed
    scored, folder = a_scored_photo(lab), lab.root / "photos" / "found"
    folder.mkdir()
    name = lab.read("benchmark").items[0].facts["caption"]
    shutil.copy(scored, folder / "renamed.png")
    Image.open(scored).resize((96, 96)).save(folder / "resized.jpg", quality=90)
    for stem in ("renamed", "resized"):
        (folder / f"{stem}.txt").write_text(name)
    settings = {"benchmark.references": "corpus"}
    lab.run(["corpus", "bm25_index", "benchmark", "generations"], **settings)
    generations = lab.read("generations")
    assert not any(one["id"].startswith("found/") for row in generations.items for one in row.facts["references"])
    assert generations.facts["withheld_photos"] == 2 and check(no_leakage, lab, **settings).passed

    for copy in (row for row in lab.read("corpus").items if row.id.startswith("found/")):
        leaky = generations.items[0].with_facts({"references": [{"id": copy.id, "key": copy.key, **copy.facts}]})
        lab.store().workspace.write_manifest("generations", Manifest([leaky]))
        result = check(no_leakage, lab, **settings)
        assert not result.passed and copy.id in result.description


def test_a_benchmark_photo_in_the_training_data_fails_the_check(lab):
    trained, copy = min((lab.root / "photos").glob("*/*.png")), lab.root / "copy.png"
    case = lab.read("benchmark").items[0]
    lab.store().workspace.write_manifest("generations", Manifest([]))
    for save, problem in (
        (lambda: shutil.copy(trained, copy), "in both the benchmark and the training data"),
        (lambda: Image.open(trained).crop((4, 0, 60, 54)).save(copy), "is a copy of the benchmark photo copy.png"),
    ):
        save()
        photos = [{"id": copy.name, "key": file_digest(copy), "file": str(copy)}]
        lab.store().workspace.write_manifest("benchmark", Manifest([case.with_facts({"photos": photos})]))
        result = check(no_leakage, lab)
        assert not result.passed and problem in result.description
    lab.run(["multiview_shards", "class_shards"])
    assert "trained on other shards" in check(no_leakage, lab).description
    lab.run(["training_run"])
    assert check(no_leakage, lab).passed


def test_the_quality_check_names_the_controls_that_are_not_beaten(lab):
    def with_scores(**by_method):
        rows = lab.read("eval_scores").items
        rows = [row.with_facts({"scores": {"dinov2": by_method.get(row.facts["method"], 10)}}) for row in rows]
        lab.store().workspace.write_manifest("eval_scores", Manifest(rows))
        return check(quality, lab)

    assert with_scores(mvrag=11).passed
    result = with_scores(mvrag=11, flat_grey=12)
    assert not result.passed and result.description.endswith("does not beat flat_grey.")


def test_a_new_model_is_compared_with_the_promoted_one_and_with_the_last_report(lab):
    promote_by_hand(lab.store().workspace)
    old = lab.cells()["unseen", "mvrag", "dinov2"]["value"]
    settings = {"training.learning_rate": 0.05}
    computed = lab.run(["training_run", *EVALUATION, "promoted_model"], **settings)
    assert not any(row.startswith(("text_only", "untuned")) for row in computed["generations"])
    cells, facts = lab.cells(), lab.read("promoted_model").facts
    new = cells["unseen", "mvrag", "dinov2"]["value"]
    assert f"dinov2 {new:.3f} against {old:.3f} for the promoted model, on 3 cases" in facts["verdict"]
    assert new != old and not facts["promoted"]
    assert cells["earlier", "this run", "dinov2"]["difference_value"] == pytest.approx(new - old)
    assert lab.run(**settings) == {} and lab.cells() == cells


def test_the_deciding_metric_follows_what_the_benchmark_has(configure):
    objects = Manifest([Item("a", "a", "reused", {"split": "unseen", "photos": [], "true_views": "key"})])
    photos = Manifest([objects.rows[0].with_facts({"photos": ["one"], "true_views": None})])
    assert [deciding_metric(configure(), one) for one in (objects, photos)] == ["dinov2_views", "dinov2"]
    assert deciding_metric(configure(**{"promotion.metric": "dinov2_views"}), photos) == "dinov2"
    with pytest.raises(MVRAGError, match="lower is better"):
        deciding_metric(configure(**{"promotion.metric": "lpips"}), objects)


def test_a_checkpoint_is_evaluated_by_the_job_in_a_folder_that_never_trained(finished, mvrag, tmp_path):
    (tmp_path / "mvrag.yaml").write_text(
        json.dumps(finished.settings | {"corpus.folders": str(finished.root / "photos")})
    )
    with pytest.raises(MVRAGError, match="no training_run"):
        mvrag("evaluate")
    model, benchmark = finished.settings["base_model.checkpoint"], finished.root / "benchmark"
    printed = mvrag("evaluate", "--model", model, "--benchmark", benchmark, "--study", "training")
    page = Path(printed.strip()).read_text()
    assert "no training run to vary" in page and "Its training data is unknown" in page
    scores = json.loads((tmp_path / "work/reports/latest/scores.json").read_bytes())
    trained = json.loads((finished.report / "scores.json").read_bytes())
    assert scores["text_only"] == pytest.approx(trained["text_only"])
    assert not any(name in page for name in KNOWN)


def test_absent_weights_are_asked_for_again_only_after_a_while(
    hub, serve, store, configure, metric_models, clip_folder
):
    server, weights = Server(serve), Path(metric_models["evaluation.alexnet_weights"]).read_bytes()
    route = f"/alexnet-{hashlib.sha256(weights).hexdigest()[:8]}.pth"
    settings = {
        "evaluation": {"studies": "metrics", "clip_model": "some/clip", "siglip_model": None},
        "evaluation.dinov2_model": metric_models["evaluation.dinov2_model"],
        "evaluation.alexnet_weights": server.url + route,
    }

    def find(minutes=60):
        return Networks(store, configure(**settings, **{"evaluation.retry_minutes": minutes}), NETWORKS)

    first = find()
    assert "some/clip" in first.missing["clip"] and "404" in first.missing["lpips"] and list(first.used) == ["dinov2"]
    assert "starter" not in first.missing["clip"]
    hub.repos["some/clip"], server.files[route] = clip_folder, b"a captive portal's page"
    asked = len(hub.requests), len(server.requests)
    assert find().missing == first.missing and (len(hub.requests), len(server.requests)) == asked
    assert "checksum" in find(0).missing["lpips"]
    server.files[route] = weights
    assert list(find(0).used) == list(find().used) == ["dinov2", "clip", "lpips"]
