"""The verdict, the worse cases and the comparison of runs, on records with scores that the tests choose."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from mvrag.evaluation.report.files import rebuild, write_files
from mvrag.evaluation.report.promotion import show_promotions
from mvrag.evaluation.report.record import as_earlier
from mvrag.evaluation.report.tables import Tables
from mvrag.evaluation.report.verdict import verdict
from mvrag.store import Workspace
from mvrag.store.promoted import History
from tests.support.browser import CUT_OFF

CLEAR = [5 + index / 10 for index in range(21)]
GAINS = [*range(4, 14), -1, -4, -2, *range(14, 25), -5, -3]
WORST_FIRST = ["Case 24", "Case 11", "Case 25", "Case 12", "Case 10"]


@pytest.fixture(scope="module")
def record_of():
    """A released record, with one unseen case for each gain of the model over the text alone."""
    with tarfile.open(Path(__file__).parents[2] / "fixtures/format-1.tar.xz") as archive:
        stored = archive.extractfile(next(one for one in archive if one.name.endswith("latest/report.json"))).read()

    def make(gains, untuned=2.0, grey=20.0, without_references=0, **settings):
        record = json.loads(stored)
        case, result = next(iter(record["cases"].values())), record["results"][0]
        names = [f"case {index:02}" for index in range(len(gains))]
        record["cases"] = {name: case | {"caption": name.title(), "key": name, "true_views": None} for name in names}
        record |= {"results": [], "reconstructions": [], "ratings": [], "sets": {}}
        for index, (name, gain) in enumerate(zip(names, gains, strict=True)):
            scores = {"mvrag": 50 + gain, "untuned": 50 + untuned, "text_only": 50, "flat_grey": grey}
            row = result | {"case": name} | ({"references": []} if index < without_references else {})
            record["results"] += [row | {"method": one, "scores": {"dinov2": scores[one]}} for one in scores]
        record["methods"] = dict.fromkeys(scores, record["methods"]["mvrag"])
        record["run"] |= {"profile": "demo", "settings": {"training.seed": 0, "training.steps": 2} | settings}
        return record

    return make


def said(record):
    return {finding.id: str(finding) for finding in verdict(record)}


@pytest.mark.parametrize(
    ("gains", "claim"),
    [
        (CLEAR, "Retrieval helped."),
        ([-gain for gain in CLEAR], "Retrieval did harm."),
        ([3, -2] * 10, "It is not clear whether retrieval helped."),
        ([0] * 10, "It is not clear whether retrieval helped."),
        (CLEAR[:7], "It is not clear whether retrieval helped."),
        (CLEAR[:1], "It is not clear whether retrieval helped."),
    ],
)
def test_a_claim_needs_its_whole_interval_and_enough_cases(record_of, gains, claim):
    text = said(record_of(gains))["retrieval"]
    assert text.startswith(claim) and f"is {50 + np.mean(gains):.2f} against 50.00" in text
    assert ("interval" in text) == (len(gains) >= 8) != ("It takes 8" in text)


def test_luck_is_rarely_called_a_gain_or_a_loss(record_of):
    random = np.random.default_rng(0)
    draws = [1 - random.exponential(size=count) for count in (8, 12, 26) * 40]
    assert sum("not clear" not in said(record_of(gains))["retrieval"] for gains in draws) <= 6


def test_retrieval_and_training_are_judged_apart_and_a_failed_check_comes_first(record_of):
    found = said(record_of(CLEAR, untuned=9, grey=70))
    assert list(found) == ["quality", "retrieval", "training", "promotion", "dropped"]
    assert found["quality"].endswith("does not beat untuned, flat_grey.")
    assert found["retrieval"].startswith("Retrieval helped.") and found["training"].startswith("Training did harm.")
    assert "quality" not in said(record_of(CLEAR))


def test_it_says_what_was_not_tested(record_of):
    record = record_of([0, 0, *CLEAR], without_references=2)
    record["run"] |= {"training": None, "from_views": ["case 05"]}
    found = said(record)
    assert all(part in found["retrieval"] for part in ("56.00 against 50.00", "on 21 ", "out 2 cases", "In 1 case the"))
    assert found["training"].startswith("Training was not tested") and "does not compete" in found["promotion"]
    assert said(record_of([0, 0], without_references=2))["retrieval"].startswith("Retrieval was not tested")


def test_it_takes_the_metric_that_decides_promotion(record_of):
    record = record_of(CLEAR)
    for row in record["results"]:
        row["scores"] |= {"psnr": 100 - row["scores"]["dinov2"], "lpips": 0.5}
    for metric, start in ("psnr", "did harm. PSNR"), ("dinov2_views", "helped. DINOv2 is"), ("lpips", "helped. DINOv2"):
        record["run"]["metric"] = metric
        assert said(record)["retrieval"].startswith(f"Retrieval {start}")


def test_each_column_of_two_runs_is_on_the_cases_that_both_have(record_of):
    before, record = record_of(CLEAR), record_of(CLEAR[:15])
    for run, reconstructed in (before, range(6)), (record, range(4, 8)):
        for index in reconstructed:
            run["results"][4 * index]["scores"]["dinov2_rerendered"] = 10.0 * index
    record["cases"]["case 00"]["key"] = "other photos"
    then, now = Tables(record | {"earlier": as_earlier(before)}).earlier().rows
    assert [row.cells["dinov2_rerendered"]["value"] for row in (then, now)] == [45, 45]
    assert [row.cells["dinov2"]["cases"] for row in (then, now)] == [list(record["cases"])[1:]] * 2


def test_runs_are_called_by_their_names_or_by_what_differs(record_of):
    before, record = record_of(CLEAR), record_of([2 * gain for gain in CLEAR], **{"training.seed": 1})
    record["earlier"] = as_earlier(before) | {"name": "previous"}
    assert [row.about for row in Tables(record).earlier().rows] == ["training.seed=0", "training.seed=1"]
    text = said(record)["earlier"]
    assert text.startswith("This run beats the previous run.") and text.endswith("training.seed went from 0 to 1.")
    record |= {"name": "seed-1", "earlier": as_earlier(before | {"name": "seed-0"})}
    assert [row.about for row in Tables(record).earlier().rows] == ["seed-0", "seed-1"]
    assert "`mvrag promote seed-1`" in said(record)["promotion"]


@pytest.fixture(scope="module")
def report(record_of, tmp_path_factory):
    record = record_of(GAINS, untuned=-10, **{"training.seed": 1}) | {"name": "<i>seed-1"}
    record["earlier"] = as_earlier(record_of(GAINS) | {"name": "seed-0"})
    long_name = "photos/" + "IMG_20270108_" * 8 + ".jpg"
    record["funnel"][0] |= {"kept": 9, "dropped": [[long_name, "rejected", "It is not a 3D file."]]}
    record["funnel"] = record["funnel"][:1]
    folder = tmp_path_factory.mktemp("report")
    write_files(folder, record, {})
    return folder


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_with_its_verdict_which_leads_to_the_worse_cases(report, page, width):
    def shown():
        return page.input_value("#order"), page.locator(".case h3 span").all_inner_texts()[:5]

    page.set_viewport_size({"width": width, "height": 800})
    page.goto((report / "index.html").as_uri())
    assert page.inner_text("h1") == "MV-RAG evaluation: <i>seed-1" and page.evaluate(CUT_OFF) == []
    assert page.locator("h1 + #verdict b").all_inner_texts() == [
        "Retrieval helped.",
        "Training helped.",
        "It is not clear whether this run beats seed-0.",
        "The model has not been promoted.",
        "Some data was dropped.",
    ]
    assert page.locator("#verdict-dropped b").bounding_box()["y"] < 800
    assert "1 of 10 3D files" in page.inner_text("#verdict-dropped")
    assert page.locator("#differing tbody > tr > *").all_inner_texts() == ["training.seed", "0", "1"]

    page.click("text=5 of 26 scored worse")
    assert shown() == ("+gain:retrieval", WORST_FIRST)
    assert page.locator(".case:has([data-worse=retrieval]) h3 span").all_inner_texts() == WORST_FIRST
    assert page.locator("mark").first.inner_text() == "Worse than the text alone: -5.00"
    assert page.locator("mark").count() == 5 and 0 < page.locator("mark").first.bounding_box()["y"] < 800

    page.select_option("#order", "-gain:retrieval")
    best_first = shown()
    assert best_first[1][0] == "Case 23"
    page.click("#unseen [data-row=mvrag] a")
    assert page.inner_text(":target").startswith("Case 00; Case 01") and page.is_visible(":target")
    page.goto("about:blank")
    page.go_back()
    assert shown() == best_first
    page.reload()
    assert shown() == best_first


def test_a_published_report_follows_its_models_standing(report, tmp_path):
    workspace = Workspace.create(tmp_path / "work")
    folder = shutil.copytree(report, workspace.root / "reports/seed-1")
    revision = json.loads((folder / "report.json").read_bytes())["run"]["model"]["revision"]
    ours = {"key": f"training_run/7d/{revision}", "facts": {}, "verdict": "Promoted by hand."}
    refusal = {"candidate": ours["key"], "promoted": False, "verdict": r"Refused: </li> \1 is too little."}
    other = ours | {"key": "training_run/00/00"}
    for history, decision, expected in (
        (History([other]), refusal | {"candidate": "training_run/11/11"}, "has not been promoted."),
        (History(), refusal, r"was not promoted.</b>  <span>&lt;/li&gt; \1 is too little."),
        (History([ours]), refusal, "was promoted."),
        (History([ours, other]), None, "was promoted, and a later one has replaced it."),
        (History([], [revision]), None, "was promoted, and then rolled back."),
    ):
        history.write(workspace)
        show_promotions(workspace, decision)
        assert f"The model {expected}" in (folder / "index.html").read_text().replace("\n", "")
    assert rebuild(folder, tmp_path / "again", None).read_text() == (folder / "index.html").read_text()
