"""From the raters' page, in a browser, to the report."""

import json
import os

import pytest

from mvrag.common import MVRAGError
from mvrag.evaluation.report.ratings import QUESTIONS, export_study, rated_studies
from mvrag.evaluation.report.tables import Tables
from mvrag.store import Workspace
from tests.support.browser import CUT_OFF
from tests.support.lab import MARKUP

NO_STORAGE = "Object.defineProperty(window, 'localStorage', { get() { throw new DOMException('', 'SecurityError') } })"


class Study:
    def __init__(self, work, folder):
        self.work, self.folder, self.file = work, folder, folder / "rate.html"
        export_study(Workspace(work), self.file, [], 8, 0)
        [key] = work.glob("ratings/*/key.json")
        self.id, self.key = key.parent.name, json.loads(key.read_bytes())

    def scores(self, ours):
        """Ours for the model's views, and 1 for all others."""
        return {
            code: dict.fromkeys(QUESTIONS, ours if one["method"] == "mvrag" else 1) for code, one in self.key.items()
        }

    def answer(self, page, ours, first=None):
        scores = list(self.scores(ours).items())[:first]
        chosen = [f'[name="{code} {name}"][value="{score}"]' for code, one in scores for name, score in one.items()]
        page.evaluate("chosen => chosen.forEach(one => document.querySelector(one).click())", chosen)

    def save(self, page, name):
        with page.expect_download() as download:
            page.click("text=Save my answers")
        download.value.save_as(self.folder / name)
        return name

    def write(self, file, ours, rater="a" * 12, **more):
        answers = {"study": self.id, "rater": rater, "ratings": self.scores(ours)}
        (self.folder / file).write_text(json.dumps(answers | more))
        return file

    def counted(self):
        [study] = rated_studies(Workspace(self.work))
        return sorted(one["realism"] for one in study["methods"]["mvrag"].values())


@pytest.fixture
def study(lab, tmp_path):
    return Study(lab.root / "work", tmp_path)


@pytest.fixture
def counted(study, mvrag):
    def after_importing(*files):
        mvrag("ratings", "import", *files, "--workdir", study.work)
        return study.counted()

    return after_importing


def on_screen(page):
    order = page.eval_on_selector_all(".set", "sets => sets.map(set => set.dataset.code)")
    return order, page.evaluate("[...new FormData(document.forms[0])]"), page.input_value("#name")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_rater_loses_nothing_and_counts_once(study, counted, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(study.file.as_uri())
    assert page.evaluate(CUT_OFF) == [] and MARKUP in page.locator("h2").all_inner_texts()
    page.fill("#name", "Ana")
    study.answer(page, 2, first=2)
    before = on_screen(page)
    assert len(before[1]) == 6 and not page.evaluate("document.forms[0].checkValidity()")
    page.reload()
    assert on_screen(page) == before and page.inner_text("output") == "6 of 27 answered."

    with page.context.new_page() as tab:
        tab.goto(study.file.as_uri())
        assert on_screen(tab) == before
        study.answer(tab, 2)
        study.save(tab, "ratings.json")
    page.wait_for_selector("text=27 of 27 answered. Saved.")
    study.answer(page, 5)
    assert "Save again" in page.inner_text("output")
    page.reload()
    # As a browser names it, and a shell then puts it first.
    assert counted(study.save(page, "ratings (1).json"), "ratings.json") == counted("ratings.json") == [5]


def test_people_who_share_a_browser_count_apart(study, counted, page):
    page.goto(study.file.as_uri())
    page.fill("#name", "Ana")
    study.answer(page, 5)
    study.save(page, "ana.json")
    orders = {tuple(on_screen(page)[0])}
    for _ in range(3):
        page.once("dialog", lambda dialog: dialog.accept())
        page.click("text=New rater")
        orders.add(tuple(on_screen(page)[0]))
    assert len(orders) > 1 and on_screen(page)[1:] == ([], "")
    # Cy does not clear the page, and is asked. Then Cy is asked again, having added a surname.
    for name, score, is_the_same in ("Bo", 4, None), ("Cy", 3, False), ("Cy Li", 2, True):
        page.fill("#name", name)
        study.answer(page, score)
        if is_the_same is not None:
            page.once("dialog", lambda dialog, same=is_the_same: dialog.accept() if same else dialog.dismiss())
        study.save(page, f"{name}.json")
    assert counted("ana.json", "Bo.json", "Cy Li.json", "Cy.json") == [2, 4, 5]


def test_without_storage_the_page_says_so_and_still_outlasts_a_reload(study, page):
    page.add_init_script(NO_STORAGE)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(study.file.as_uri())
    study.answer(page, 2, first=2)
    before = on_screen(page)
    page.reload()
    assert on_screen(page) == before and len(before[1]) == 6 and page.is_visible("#unkept")


def test_one_name_from_two_browsers_counts_once_until_they_are_told_apart(study, counted, caplog):
    phone = study.write("phone.json", 4, "b" * 12, name=" zoe  LI", saved=2)
    assert counted(phone, study.write("laptop.json", 2, name="Zoë Li", saved=1)) == [4]
    assert "Two raters are called 'Zoë Li'" in caplog.text
    assert counted(study.write("renamed.json", 4, "b" * 12, name="Zoe Li Jr", saved=3)) == [2, 4]


def test_files_of_a_page_without_a_clock_go_by_their_own_time(study, counted):
    os.utime(study.folder / study.write("ratings.json", 2), (1000, 1000))
    assert counted(study.write("ratings (1).json", 5), "ratings.json") == [5]


def test_the_page_is_blind_and_bad_files_change_nothing(study, counted, mvrag):
    assert not any(name in study.file.read_text() for name in ("mvrag", "text_only", "generations/"))
    code, *_ = scores = study.scores(5)
    for changed, problem in (
        ({"ratings": scores | {code: scores[code] | {"realism": 6}}}, "less than or equal to 5"),
        ({"ratings": {code: scores[code]}}, "exactly the questions"),
        ({"study": "0" * 12}, "did not export"),
    ):
        with pytest.raises(MVRAGError, match=problem):
            counted(study.write("good.json", 5), study.write("bad.json", 5, **changed))
    assert not list(study.work.glob("ratings/*/raters"))
    for arguments, problem in (
        (["rate.html"], "exists.*Give another name"),
        (["a.html", "--method", "clay"], "no method"),
    ):
        with pytest.raises(MVRAGError, match=problem):
            mvrag("ratings", "export", *arguments, "--workdir", study.work)


def test_ratings_stand_as_a_runs_only_while_it_has_the_rated_views(lab, study, mvrag):
    assert "No ratings have been imported" in (lab.report / "index.html").read_text()
    files = study.write("a.json", 5), study.write("b.json", 4, "b" * 12)
    assert "4.50" in mvrag("ratings", "import", *files, "--workdir", study.work)
    assert lab.run(["eval_report"]) == {"eval_report": ["report"]}
    ours, theirs = (lab.cells()["ratings_1", method, "realism"] for method in ("mvrag", "text_only"))
    assert (ours["value"], ours["n"], theirs["value"], theirs["difference_value"]) == (4.5, 2, 1, -3.5)
    assert ours["cases"] == lab.cells()["unseen", "mvrag", "dinov2"]["cases"]

    record = json.loads((lab.report / "report.json").read_bytes())
    record["run"]["benchmark"]["is_ood_eval"] = True
    for row in (row for row in record["results"] if row["method"] == "mvrag"):
        row["views"] += " after retraining"
    [table] = [table for table in Tables(record).all() if "ratings" in table.id]
    assert (table.id, table.title) == ("other_ratings_1", "Ratings of another run")
    assert table.rows[0].cells["realism"]["value"] == 4.5 and not any(row.published for row in table.rows)
