"""Named runs through the commands and Dagster: what they share, what they leave alone, and their export."""

import json
import logging
import shutil
import tarfile
from pathlib import Path

import dagster as dg
import numpy as np
import pytest
from huggingface_hub import ModelCard
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

import mvrag as library
from assets.history import EXPERIMENT_TAG
from mvrag.common import MVRAGError
from mvrag.evaluation.report.record import read_record
from mvrag.runs.comparing import compare_runs, comparison_lines
from mvrag.runs.model_card import model_card
from mvrag.store.experiments import existing, model_of
from mvrag.store.promoted import History, serving
from mvrag.store.workspace import model_source
from mvrag_model import MVRAGPipeline
from mvrag_model.sources import STARTER_FOLDER
from pipelines.definitions import defs
from pipelines.launch import open_instance
from tests.support.hub import COMMIT
from tests.support.lab import photo
from tests.support.pipelines import views
from tests.support.site import CONCEPTS, Site

TRIAL = {"training.learning_rate": 0.001, "retrieval.references": 2, "evaluation.reconstructed_cases": 0}
SERVED = (
    "manifests/*",
    "reports/latest/**/*",
    "reports/previous/**/*",
    "promotions.json",
    "promoted/**/*",
    "assets/**/*",
)


def served_files(site):
    found = (path for pattern in (*SERVED, "scans/[cio]*[!0-9a-f].json") for path in site.workspace.root.glob(pattern))
    return {path.relative_to(site.root): path.read_bytes() for path in found if path.is_file()}


def run(site, *assets, name, **settings):
    return library.run(
        *assets, workdir=site.root / "work", config=site.root / "mvrag.yaml", settings=settings, name=name
    )


def views_of(model):
    return views(MVRAGPipeline.from_pretrained(model), "a mug", [photo("mug", 0)], alpha=0.3, num_inference_steps=1)


@pytest.fixture(scope="module")
def tried(finished, tmp_path_factory):
    """The finished site with one experiment, which has other training and retrieval settings, and more photos."""
    site = finished.copy(tmp_path_factory.mktemp("experiments") / "site")
    more = Site(site.root / "more")
    more.add_photos(CONCEPTS[6])
    run(site, name="Trial", **TRIAL, **{"corpus.folders": [site.root / "photos", more.root / "photos"]})
    return site


@pytest.fixture
def site(tried, tmp_path, monkeypatch):
    """A copy, so every test also tries a moved work folder."""
    site = tried.copy(tmp_path / "site")
    monkeypatch.setenv("MVRAG_WORKDIR", str(site.root / "work"))
    return site


def test_it_shares_the_cache_and_changes_nothing_that_the_work_folder_serves(finished, tried):
    assert served_files(tried) == served_files(finished)
    headers = existing(tried.workspace, "trial").own_headers()
    assert headers.keys() == tried.workspace.headers().keys() - {"promoted_model", "generated_assets"}
    assert [headers[name]["counts"]["computed"] for name in ("renders", "multiview_shards", "training_run")] == [
        0,
        0,
        1,
    ]
    assert (headers["bm25_index"]["facts"]["captions"], tried.workspace.summary("bm25_index")["captions"]) == (28, 24)
    record = read_record(tried.root / "work/reports/Trial")[0]
    assert (record["name"], record["earlier"]["settings"]["training.learning_rate"]) == ("Trial", 5e-5)


def test_tensorboard_and_dagster_have_its_name_and_dagster_keeps_the_served_versions(tried):
    logs = EventMultiplexer().AddRunsFromDirectory(str(tried.root / "work/tensorboard")).Reload()
    assert list(logs.Runs()) == ["Trial"] and logs.Runs()["Trial"]["tensors"]
    with open_instance(tried.workspace) as instance:
        [tagged] = instance.get_runs(dg.RunsFilter(tags={EXPERIMENT_TAG: "Trial"}))
        keys = [dg.AssetKey(name) for name in ("bm25_index", "promoted_model", "generated_assets")]
        index, *untouched = map(instance.get_latest_materialization_event, keys)
    assert tagged.is_success and index.run_id == tagged.run_id not in {event.run_id for event in untouched}
    assert index.asset_materialization.tags["dagster/data_version"] == tried.workspace.header("bm25_index")["digest"]
    assert index.asset_materialization.metadata["report"].value.endswith("/Trial/")


def test_runs_and_compare_name_the_settings_and_pair_the_cases(site, mvrag):
    own, trial = json.loads(mvrag("runs", "--json"))
    assert (own["name"], own["settings"], trial["name"], trial["state"]) == ("latest", {}, "Trial", "scored")
    assert TRIAL.items() <= trial["settings"].items() and "retrieval.references=2" in mvrag("runs")
    result = json.loads(mvrag("compare", "LATEST", "trial", "--json"))
    assert result["settings"]["training.learning_rate"] == [5e-5, 0.001] and result["items"]["corpus"] == [24, 28]
    psnr = result["metrics"]["psnr"]
    assert psnr["means"] == pytest.approx([one["scores"]["psnr"]["value"] for one in (own, trial)])
    assert psnr["difference"]["value"] == pytest.approx(psnr["means"][1] - psnr["means"][0])
    assert mvrag("compare", "latest", "trial").startswith("It is not clear whether Trial beats latest.")
    with pytest.raises(MVRAGError, match="previous has no report"):
        mvrag("compare", "previous", "trial")


def test_a_comparison_counts_only_the_cases_that_both_scored_against_the_same_truth(tried):
    record = read_record(tried.workspace.root)[0]
    case = next(one for one in record["cases"].values() if one["split"] == "unseen")
    row = {"method": "mvrag", "split": "unseen", "references": []}

    def scored(name, scores, changed=()):
        cases = {one: case | {"key": name if one in changed else one} for one in scores}
        results = [row | {"case": one, "scores": {"dinov2_views": score}} for one, score in scores.items()]
        return record | {"name": name, "cases": cases, "results": results}

    shared = {f"case {index}": 10.0 * index for index in range(20)}
    moved = {name: score + 2 + index / 100 for index, (name, score) in enumerate(shared.items())} | {"case 3": 29.0}
    first = scored("a", shared | {"only in a": 900.0, "other photos": 0.0})
    result = compare_runs(first, scored("b", moved | {"other photos": 900.0}, ["other photos"]))
    found = result["metrics"]["dinov2_views"]["difference"]
    assert (found["n"], found["value"]) == (20, pytest.approx(1.9435)) and 1.5 < found["low"] < found["high"] < 2.2
    assert result["moved"]["worse"] == {"case 3": -1} and len(result["moved"]["better"]) == 19
    assert "    -1.00  case 3" in comparison_lines(result)
    apart = compare_runs(first, scored("b", shared, shared))
    assert not apart["verdict"] and "share none" in list(comparison_lines(apart))[-1]


def test_a_name_keeps_its_results_against_other_settings_and_other_files(site):
    folders = {"corpus.folders": [site.root / "photos", site.root / "more/photos"]}
    manifests = {path: path.read_bytes() for path in site.root.glob("work/experiments/Trial/manifests/*")}
    with pytest.raises(MVRAGError, match=r"Trial was made with training.learning_rate=0.001 \(now 0.002\)"):
        run(site, "objects", name="TRIAL", **TRIAL | folders | {"training.learning_rate": 0.002})
    site.add_object(CONCEPTS[7])
    with pytest.raises(MVRAGError, match=r"Trial was made with other items in objects.*--delete Trial"):
        run(site, "objects", name="trial", **TRIAL | folders)
    assert manifests == {path: path.read_bytes() for path in manifests}
    with pytest.raises(MVRAGError, match="does not make promoted_model"):
        run(site, "promoted_model", name="other")


def test_one_asset_from_the_launchpad_keeps_what_it_was_built_on(site):
    before = served_files(site)
    config = {"workdir": str(site.root / "work"), "name": "strict", "aesthetic": {"min_score": 1.0}}
    result = defs.resolve_implicit_global_asset_job_def().execute_in_process(
        {"resources": {"project": {"config": config}}}, asset_selection=[dg.AssetKey("aesthetic_subset")]
    )
    strict = existing(site.workspace, "strict")
    assert result.success and strict.own_headers().keys() == {"objects", "renders", "aesthetic_subset"}
    assert strict.summary("aesthetic_subset")["flagged"] == 6 and served_files(site) == before


def test_only_a_promotion_makes_what_it_trained_on_count_against_the_work_folders_cases(site, mvrag, caplog):
    def trained():
        return {
            name for name, _ in json.loads((site.root / "work/benchmark/trained.json").read_bytes())["multiview_shards"]
        }

    cases = [case for case in site.workspace.read_manifest("benchmark").items if case.facts["split"] == "unseen"]
    for index in range(2):
        (site.root / "given/wug").mkdir(parents=True, exist_ok=True)
        photo("wug", index).save(site.root / f"given/wug/{index}.png")
    run(site, "training_run", name="leaky", **{"benchmark.folder": site.root / "given"})
    run(site, "benchmark", name=None)
    assert len(trained()) == len(CONCEPTS[:6]) - len(cases)
    with caplog.at_level(logging.WARNING):
        mvrag("promote", "leaky")
    assert len(trained()) == 6 and "trained on 2 of the work folder's 2 unseen cases" in caplog.text
    assert History.read(site.workspace).current.facts["trained_cases"] == [case.id for case in cases]
    # Credits tell only of the same names and bytes. What the promotion found must count without them.
    next(site.root.glob("work/promoted/training_run/*/*/model/credits.jsonl")).unlink()
    assert "trained on them: 2." in run(site, "promoted_model", name=None).summary("promoted_model")["verdict"]
    assert {case.key for case in cases} <= {case.key for case in site.workspace.read_manifest("benchmark").items}


def assert_names_no_place(folder, *places):
    for file in (file for file in folder.rglob("*") if file.is_file()):
        content = file.read_bytes()
        assert [
            place for place in (*places, Path.home() / ".cache", "workdir:") if str(place).encode() in content
        ] == []


def test_a_promoted_experiment_is_exported_with_its_scores_even_after_its_deletion(site, mvrag, tmp_path):
    with pytest.raises(MVRAGError, match="serves no promoted model"):
        mvrag("export", "out")
    mvrag("promote", "trial")
    assert read_record(site.root / "work/reports/Trial")[0]["promotion"]["state"] == "promoted"
    [_, listed] = json.loads(mvrag("runs", "--json"))
    assert listed["serves"] and "Trial" not in mvrag("runs", "--delete", "trial")
    mvrag("gc")
    mvrag("verify")
    mvrag("export", "out")
    with pytest.raises(MVRAGError, match="not empty"):
        mvrag("export", "out")
    expected = views_of(model_source(site.workspace, serving(site.workspace)))
    shutil.rmtree(site.root)
    assert np.array_equal(views_of(tmp_path / "out"), expected)
    assert_names_no_place(tmp_path / "out", tmp_path.parent, STARTER_FOLDER)
    card = ModelCard.load(tmp_path / "out/README.md").text
    assert f"{listed['scores']['psnr']['value']:.2f} (" in card and "| learning\\_rate | 0.001 |" in card
    assert len(json.loads(mvrag("credits", tmp_path / "out", "--json"))) > 6


@pytest.mark.parametrize("on_hub", [False, True])
def test_a_base_on_this_machine_goes_along_and_one_on_the_hub_is_pinned(site, mvrag, hub, tmp_path, on_hub):
    base = shutil.copytree(STARTER_FOLDER, site.root / "my base")
    hub.repos["someone/base"] = STARTER_FOLDER
    folder = Path(model_source(site.workspace, model_of(existing(site.workspace, "trial"))))
    pipe = MVRAGPipeline.from_pretrained(folder)
    record = json.loads((folder / "adapter.json").read_bytes()) | {"base_revision": COMMIT}
    del record["base"]
    pipe.save_adapter(folder, "someone/base" if on_hub else base, **record)
    (folder.parent / "checksums.json").unlink()
    expected = views_of(folder)
    mvrag("export", "out", "--name", "trial")
    shutil.rmtree(site.root)
    assert_names_no_place(tmp_path / "out", tmp_path.parent, "my base")
    assert (tmp_path / "out/unet").exists() != on_hub
    card = ModelCard.load(tmp_path / "out/README.md")
    assert card.data.base_model == (["someone/base"] if on_hub else None)
    assert not on_hub or json.loads((tmp_path / "out/adapter.json").read_bytes())["base"] == f"someone/base@{COMMIT}"
    hub.repos["me/uploaded"] = tmp_path / "out"
    assert np.array_equal(views_of("me/uploaded"), expected)


def test_a_card_counts_the_licences_and_keeps_strangers_text_as_text(tried):
    training = {"step": 1, "settings": {}, "data": {"objects": 2, "photos": 1, "classes": 1}}
    given = [("object", "CC BY-NC 4.0", "<img src=x>"), ("object", "by-nc", "a | b\n# c"), ("photo", "", "[x](y)")]
    credits = [dict(zip(("kind", "licence", "author"), row, strict=True)) for row in given]
    card = model_card(model_of(tried.workspace), {"base": "starter"}, training, credits, None)
    assert "| by-nc | 2 | 0 |\n| unknown | 0 | 1 |" in card and "2 of them forbid commercial use" in card
    assert r"\<img src=x\> (1); a \| b # c (1); \[x\](y) (1)." in card and "was not evaluated" in card


def test_a_stored_work_folder_is_listed_compared_and_exported(mvrag, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before = served_files(Site(tmp_path))
    assert json.loads(mvrag("runs", "--json"))[0]["serves"] and "psnr" in mvrag("compare", "latest", "latest")
    mvrag("export", "out")
    assert "PSNR" in (tmp_path / "out/README.md").read_text() and served_files(Site(tmp_path)) == before
    assert MVRAGPipeline.from_pretrained(tmp_path / "out").resampler is not None
