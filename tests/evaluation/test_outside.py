"""Views from other programs."""

import json
import shutil

import pytest
from PIL import Image

from mvrag.common import MVRAGError
from mvrag.common.images import contact_sheet
from mvrag.evaluation.outside import suitable_profile
from tests.support.lab import draw_views


@pytest.fixture
def score(mvrag, dinov2):
    models = {"evaluation.dinov2_model": dinov2, "evaluation.clip_model": "null", "evaluation.siglip_model": "null"}

    def call(views, benchmark="truth", *options, **settings):
        return json.loads(mvrag("score", views, "--benchmark", benchmark, "--json", *options, **models | settings))

    return call


def test_views_score_the_same_however_they_are_saved(score, tmp_path):
    draw_views(tmp_path / "truth" / "Citroën 2CV", "car")
    plain = draw_views(tmp_path / "plain" / "Citroën 2CV", "another car")
    views = [Image.open(plain / f"view_{index}.png") for index in range(4)]
    for name in ("numbered/citroen_2cv", "row", "grid"):
        (tmp_path / name).mkdir(parents=True)
    for view, angle in zip(views, (0, 90, 180, 270), strict=True):
        view.save(tmp_path / "numbered" / "citroen_2cv" / f"azimuth {angle}.TIFF")
    contact_sheet([views], 64).save(tmp_path / "row" / "CITROEN-2CV.png")
    contact_sheet([views[:2], views[2:]], 64).save(tmp_path / "grid" / "a citroen 2cv.png")
    generated = shutil.copytree(plain, tmp_path / "generated" / "result-17")
    (generated / "record.json").write_text(json.dumps({"prompt": "Citroën 2CV"}))
    views[0].save(generated / "reference_0.png")
    draw_views(generated / "cutouts", "car")
    expected = score("plain")["unseen"]["plain"]
    assert expected["psnr"]["value"] < 50
    for folder in ("numbered", "row", "grid", "generated", plain, generated):
        assert next(iter(score(folder)["unseen"].values())) == expected, folder


def test_only_toy_sized_views_get_the_demos_metrics(tmp_path):
    for side, profile in ((64, "demo"), (256, "finetune")):
        folder = draw_views(tmp_path / str(side) / "jug", "jug", side)
        Image.new("RGB", (320 - side, 320 - side)).save(folder / "reference_0.png")
        assert suitable_profile(folder.parent) == profile


def test_the_best_attempt_counts_and_bad_ones_are_named(score, tmp_path, caplog):
    for name in ("jug", "mug", "lamp"):
        draw_views(tmp_path / "truth" / name, name)
    for attempt, drawn in enumerate(("boot", "jug", "hat")):
        draw_views(tmp_path / "made" / "jug" / str(attempt), drawn)
    (draw_views(tmp_path / "made" / "mug", "mug") / "view_3.png").unlink()
    (draw_views(tmp_path / "made" / "lamp", "lamp") / "view_3.png").write_text("half a file")
    draw_views(tmp_path / "made" / "stray", "stray")
    cell = score("made")["unseen"]["made"]["psnr"]
    assert (cell["value"], cell["n"]) == (100, 1)
    assert all(part in caplog.text for part in ("mug has 3 pictures", "view_3.png is not a picture", "no prompt of"))
    for folder, problem in (("stray", "named after a prompt"), ("mug", "no usable views")):
        with pytest.raises(MVRAGError, match=problem):
            score(tmp_path / "made" / folder)


def test_exported_inputs_come_back_as_a_method_with_the_reports_numbers(lab, mvrag, score, tmp_path):
    mvrag("benchmark", "export", "inputs", "--workdir", lab.root / "work")
    ours = {row.facts["case"]: row for row in lab.read("generations").items if row.facts["method"] == "mvrag"}
    for folder in (tmp_path / "inputs").iterdir():
        row = ours.pop(folder.name.replace("_", " "))
        assert len(list(folder.glob("reference_*.png"))) == len(row.facts["references"]) > 0
        assert len(json.loads((folder / "inputs.json").read_bytes())["views"]) == 4
        shutil.copytree(lab.store().folder(row), tmp_path / "copy" / folder.name)
    scores, cells = score("copy", lab.root / "work"), lab.cells()
    assert not ours
    assert scores["unseen"]["copy"]["dinov2"]["low"] == cells["unseen", "mvrag", "dinov2"]["low"]
    assert scores["known"]["mean_view"]["psnr"]["value"] == cells["known", "mean_view", "psnr"]["value"]


def test_views_without_an_object_are_rerendered_as_an_empty_scene(score, lab, tmp_path):
    (tmp_path / "blank").mkdir()
    Image.new("RGB", (256, 64), "white").save(tmp_path / "blank" / "citroen lamp.png")
    scores = score("blank", lab.root / "benchmark", "--3d")["unseen"]
    assert scores["blank"]["dinov2_rerendered"]["value"] == scores["flat_grey"]["dinov2"]["value"]


@pytest.mark.parametrize("option", ["--model", "--benchmark"])
def test_evaluate_refuses_two_of_what_it_takes_one_of(mvrag, tmp_path, option):
    with pytest.raises(MVRAGError, match=f"{option} takes one value, and was given first and second. Evaluate"):
        mvrag("evaluate", option, "first", option, "second")
    assert not (tmp_path / "work").exists()
