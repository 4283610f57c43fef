"""Every table and figure from one run, and its report in a browser."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch

from mvrag.common import concept_key
from mvrag.config import RetrievalSettings
from mvrag.evaluation.methods.references import by_variance
from mvrag.evaluation.report.tables import PUBLISHED
from mvrag.evaluation.scoring.retrieval import precision_at_5, read_distractors
from mvrag.retrieval.stage import retriever_for
from mvrag.sources.photos.folder import list_photos
from tests.support.browser import CUT_OFF
from tests.support.lab import EVALUATION, FORMULA, MARKUP, UNSEEN, draw_views
from tests.support.tiny_models import save_detector, save_segmenter

OF_TABLE_1 = list(PUBLISHED["unseen"]["mvrag"])


@pytest.fixture(scope="module")
def studied(finished, metric_models, imagedream_folder, tmp_path_factory):
    lab = finished.copy(tmp_path_factory.mktemp("studies") / "lab")
    draw_views(lab.root / "Era3D" / "citroen lamp", "lamp")
    draw_views(lab.root / "Era3D" / "1 1 spotted teapot", "teapot")
    draw_views(lab.root / "Era3D" / "b x b striped jug", "jug")
    draw_views(lab.root / "Era3D" / "=SUM(A1)", "stray")
    lab.settings = lab.settings | metric_models
    lab.settings |= {
        "benchmark.is_ood_eval": True,
        "evaluation.studies": "all",
        "evaluation.study_cases": 1,
        "evaluation.reconstructed_cases": 1,
        "evaluation.views": str(lab.root / "Era3D"),
        "evaluation.imagedream": {"pixel_model": str(imagedream_folder), "local_model": None},
        "evaluation.dreambooth": {"steps": 2, "class_samples": 1, "batch_size": 1},
        "evaluation.reference_counts": [1, 4, 6],
        "evaluation.fixed_alphas": [0, 1],
        "retrieval.clip_model": metric_models["evaluation.clip_model"],
        "retrieval.siglip_model": metric_models["evaluation.siglip_model"],
    }
    lab.run()
    return lab


def made(lab, method):
    return [row for row in lab.read("generations").items if row.facts["method"] == method]


def test_every_table_has_its_measured_cells(studied):
    baselines, trivial = ["mvrag", "text_only", "imagedream_p", "mvdreambooth"], ["mean_view", "flat_grey"]
    expected = {
        "unseen": ([*baselines, "era3d", *trivial], OF_TABLE_1),
        "known": ([*baselines, *trivial], list(PUBLISHED["known"]["mvrag"])),
        "training": (["mvrag", "no_2d_mode", "no_3d_mode", "no_augmentation", *trivial], OF_TABLE_1),
        "reference_count": (["references_1", "references_4", *trivial], OF_TABLE_1[:5]),
        "noise": (["mvrag", "noisy_1", "noisy_4"], ["dinov2"]),
        "variance": (["low_variance", "moderate_variance", "high_variance"], ["dinov2"]),
        "alpha": (["mvrag", "alpha_0", "alpha_1"], ["dinov2"]),
        "alpha_known": (["mvrag", "alpha_0", "alpha_1"], ["psnr"]),
        "clip_names": (["unseen", "known"], ["mean_name", "mean_class", "max_gap"]),
        "retrievers": (list(PUBLISHED["retrievers"]), ["precision"]),
        "time": (baselines, ["seconds"]),
    }
    cells = studied.cells()
    wanted = [(table, row, metric) for table, (rows, metrics) in expected.items() for row in rows for metric in metrics]
    assert [name for name in wanted if cells.get(name, {}).get("value") is None] == []
    assert cells["unseen", "era3d", "dinov2"]["published"] == 42.41
    assert cells["unseen", "spad", "fid"]["value"] is None and cells["unseen", "spad", "fid"]["published"] == 167.49
    assert cells["unseen", "text_only", "fid"]["difference_low"] is not None
    assert cells["reference_count", "references_4", "dinov2"]["difference_value"] == 0
    assert cells["retrievers", "bm25", "precision"]["value"] == 1
    assert {cell["n"] for (table, *_), cell in cells.items() if table == "training" and cell["n"]} == {1}
    assert studied.run() == {} and len(studied.embedded()) == len(set(studied.embedded()))


def test_every_mean_in_every_file_is_of_the_cases_that_it_states(studied):
    stated, means = (json.loads((studied.report / name).read_bytes()) for name in ("cases.json", "scores.json"))
    rows = csv.DictReader((studied.report / "scores.csv").read_text("utf-8-sig").splitlines())
    scores = {(row["method"], row["case"]): row for row in rows}
    cells = [cell for cell in studied.cells().values() if cell["value"] is not None]
    assert [cell for cell in cells if len(stated["sets"][cell["cases"]]) != cell["n"]] == []
    claims = [(cell["row"], cell["metric"], cell["cases"], cell["value"]) for cell in cells if cell["table"] != "time"]
    claims += [(name, metric, stated["scores"][metric], row[metric]) for name, row in means.items() for metric in row]
    by_case = next(iter(scores.values())).keys()
    claims = [claim for claim in claims if claim[1] in by_case]
    assert len(claims) > 300
    for method, metric, cases, mean in claims:
        assert mean == pytest.approx(np.mean([float(scores[method, case][metric]) for case in stated["sets"][cases]]))
    # These have one case of the three, and so one re-rendered case at most.
    assert not any("dinov2" in means.get(name, {}) for name in ("imagedream_p", "no_2d_mode", "alpha_0"))
    assert all({"dinov2", "fid"} <= means[name].keys() for name in ("mvrag", "text_only", "era3d", "flat_grey"))


def test_published_values_are_shown_only_for_the_papers_benchmark(finished):
    assert {cell["published"] for cell in finished.cells().values()} == {None}


def test_each_ablation_changes_what_it_says(studied):
    runs = {row.id: row.facts for row in studied.read("ablation_runs").items}
    assert [list(runs[name]["final_loss"]) for name in ("no_2d_mode", "no_3d_mode")] == [["3d"], ["2d"]]
    [full] = studied.read("training_run").items
    assert runs["no_augmentation"]["data"][0] != full.facts["data"][0] == runs["no_2d_mode"]["data"][0]
    [noisy] = made(studied, "noisy_1")
    assert [one["id"].startswith(noisy.facts["references"][0]["id"][:5]) for one in noisy.facts["references"]] == [
        *(True, True, True, False)
    ]
    assert [len(made(studied, name)[0].facts["references"]) for name in ("references_1", "low_variance")] == [1, 2]
    assert {row.facts["alpha"] for row in made(studied, "alpha_0")} == {0}
    assert made(studied, "imagedream_p")[0].facts["attempts"] == 4
    methods = studied.read("generations").facts["methods"]
    assert methods["references_6"]["not_run"] and "local_model is not set" in methods["imagedream_l"]["not_run"]


def test_variance_takes_the_most_or_the_least_alike():
    angles = np.radians([0, 90, 3, 170, 5])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    assert by_variance(vectors, 3, alike=True) == [0, 2, 4]
    assert by_variance(vectors, 3, alike=False) == [0, 1, 3]


def test_a_report_rebuilt_from_its_record_alone_is_the_same(studied, finished, mvrag, tmp_path):
    sent = shutil.copytree(studied.report, tmp_path / "sent", ignore=shutil.ignore_patterns("*.csv", "index.html"))
    mvrag("report", sent, "--out", "again")
    for name in ("scores.json", "tables.json", "cases.json", "tables.csv", "scores.csv", "dropped.csv", "index.html"):
        assert (tmp_path / "again" / name).read_bytes() == (studied.report / name).read_bytes(), name
    mvrag("report", finished.root / "work", "--out", "compared", "--compare-with", sent)
    cells = json.loads((tmp_path / "compared" / "tables.json").read_bytes())
    [cell] = [one for one in cells if one["row"] == "this run"]
    assert cell["metric"] == "dinov2" and cell["difference_value"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_works_offline_and_keeps_text_as_text(studied, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((studied.report / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator(".plot").count() >= 6 and page.locator(".turntables img").count() >= 1
    text = page.inner_text("body")
    assert all(part in text for part in (MARKUP, FORMULA, "toy-sized", "Figure 7", "weight-free fit", "=SUM(A1)"))
    assert "12 views, 12 photos" in page.inner_text("#unseen [data-row=mvrag] [data-metric=fid]")
    assert page.locator("b:text-is('x')").count() == 0
    assert "on other cases" in page.inner_text("#unseen [data-row=imagedream_p] [data-metric=dinov2]")
    if width == 360:
        assert page.evaluate(CUT_OFF) == []
    else:
        page.eval_on_selector_all(".scroll", "tables => tables.forEach(table => table.scrollLeft = 9999)")
        assert page.eval_on_selector_all(
            "tbody th", "labels => labels.every(one => one.getBoundingClientRect().x >= 0)"
        )

    cases = {case.id: case.facts["caption"] for case in studied.read("benchmark").items}
    ours = [row.facts for row in studied.read("eval_scores").items if row.facts["method"] == "mvrag"]
    ranked = [cases[row["case"]] for row in sorted(ours, key=lambda row: -row["scores"].get("dinov2", -1e9))][:3]
    for option, expected in (("-dinov2", ranked), ("+dinov2", ranked[::-1])):
        page.select_option("#order", option)
        assert page.locator(".case h3 span").all_inner_texts()[:3] == expected
    assert (studied.report / page.locator(".turntables a").first.get_attribute("href")).exists()


def test_a_spreadsheet_reads_prompts_as_text_and_scores_as_numbers(studied):
    def rows(name):
        return list(csv.DictReader((studied.report / name).read_text("utf-8-sig").splitlines()))

    assert {row["prompt"] for row in rows("scores.csv") if row["split"] == "unseen"} == {
        MARKUP,
        f"'{FORMULA}",
        UNSEEN[2],
    }
    assert any(float(row["difference_value"] or 0) < 0 for row in rows("tables.csv"))
    assert "era3d: =SUM(A1)" in [row["item"] for row in rows("dropped.csv")]


def test_the_report_accounts_for_every_file_of_the_corpus(lab, page):
    for name in "<i>DSC_1.CR2", "DSC_2.CR2", "broken.jpg":
        (lab.root / "photos" / name).touch()
    lab.run(["corpus", "eval_report"])
    page.goto((lab.report / "index.html").as_uri())
    counts = page.locator("#funnel tr:has(th:text-is('corpus')) td").all_inner_texts()
    assert counts == ["19", "15", "1", "1", "2"]
    assert ".cr2 2 skipped, such as <i>DSC_1.CR2" in page.inner_text("#funnel")
    assert "Some data was dropped. 1 of 16 photos of the corpus." in page.inner_text("#verdict")
    assert "One of 2 of type .cr2" in (lab.report / "dropped.csv").read_text("utf-8-sig")


def test_references_and_held_out_photos_are_credited(lab, page):
    credits = {
        "photos": {"author": "<b>x</b> Ana", "license": "CC BY 4.0", "url": "https://example.org/mug"},
        "benchmark": {"author": "Bo", "license": "CC0", "url": "javascript:alert(1)"},
    }
    for folder, credit in credits.items():
        table = lab.root / folder / "metadata.jsonl"
        table.write_text("".join(json.dumps(json.loads(row) | credit) + "\n" for row in table.read_text().splitlines()))
    lab.run(["corpus", "bm25_index", *EVALUATION])
    page.goto((lab.report / "index.html").as_uri())
    unseen = page.locator(".case", has_text=UNSEEN[2])
    known = page.locator(".case", has=page.locator("h3 small:text-is('known')")).first.locator(".photos").first
    assert known.locator("img").count() == known.locator(".credit a[href='https://example.org/mug']").count() > 0
    assert "by <b>x</b> Ana, CC BY 4.0" in known.inner_text()
    assert unseen.locator(".photos img").count() == unseen.locator(".credit", has_text="by Bo, CC0").count() == 8
    assert unseen.locator(".credit a").count() == 0


def test_held_out_photos_can_be_segmented_first(lab):
    torch.manual_seed(0)
    save_detector(lab.root / "detector")
    save_segmenter(lab.root / "segmenter")
    models = {name: str(lab.root / name) for name in ("detector", "segmenter")}
    whole = lab.cells()["unseen", "mvrag", "dinov2"]["value"]
    for threshold, changes in ((1, False), (0, True)):
        settings = {"evaluation.segment_photos": True, "evaluation.segmentation": models | {"threshold": threshold}}
        lab.run(["eval_scores", "eval_report"], **settings)
        assert (lab.cells()["unseen", "mvrag", "dinov2"]["value"] != whole) == changes
        assert (lab.read("eval_scores").facts["whole_photos"] < 12) == changes


def test_bm25_finds_real_photos_among_real_captions(shared, store):
    folders = sorted(shared.glob("data/photos*"))
    photos = [photo for folder in folders for photo in list_photos(store, folder).values()]
    distractors = read_distractors(shared / "data" / "captions" / "coco_val2017.jsonl.gz")
    prompts = {concept_key(photo["concept"]): photo["concept"] for photo in photos}
    rows = precision_at_5(store, retriever_for(RetrievalSettings(), store.workspace), photos, distractors, prompts)
    assert (len(photos), len(distractors), len(rows)) == (420, 22_514, 55)
    assert 0.8 < np.mean([row.facts["precision"] for row in rows]) < 1
