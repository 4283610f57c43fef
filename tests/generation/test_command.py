import json
from pathlib import Path

import trimesh
from PIL import Image
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag.generation.sampling import generate_views
from tests.support.site import CONCEPTS

QUICK = ["--steps", 2, "--probe-steps", 1]


def generate(site, *arguments):
    result = site.call("generate", *arguments)
    folders = [site.root / line for line in result.stdout.splitlines()]
    return folders, [json.loads((folder / "record.json").read_bytes()) for folder in folders], result.stderr


def test_the_promoted_model_makes_a_mesh_and_its_record_reproduces_it(site):
    name = CONCEPTS[2].name
    site.call("promote")
    [folder], [record], messages = generate(site, name, "--workdir", "work", "--3d", *QUICK)
    assert Path(record["model"]).is_relative_to(site.root / "work") and "toy-sized" in messages
    assert [Path(photo["file"]).parent.name for photo in record["references"]] == [name] * 4
    assert len(trimesh.load(folder / "model.glb", force="mesh").faces) > 100

    [again], _, _ = generate(site, "--again", folder)
    assert again != folder
    assert (again / "view_2.png").read_bytes() == (folder / "view_2.png").read_bytes()


def test_pinned_and_excluded_photos_and_the_fallback_to_text(site):
    name = CONCEPTS[2].name
    pinned, excluded = site.root / "photos" / CONCEPTS[0].name / "0.jpg", site.root / "photos" / name / "1.jpg"
    common = ["--photos", "photos", "--model", "starter", *QUICK]
    _, [record], _ = generate(site, name, *common, "--pin", pinned, "--exclude", excluded)
    files = [Path(photo["file"]) for photo in record["references"]]
    assert len(files) == 4 and files[0] == pinned and excluded not in files

    folders, records, messages = generate(site, "axolotl", "axolotl", *common)
    assert "Falling back to text only" in messages and [one["references"] for one in records] == [[], []]
    assert len({(folder / "view_0.png").read_bytes() for folder in folders}) == 2


def test_views_that_yield_no_shape_do_not_stop_the_other_prompts(tmp_path, monkeypatch):
    def blank_the_first(pipeline, batch, folders, on_step):
        used = generate_views(pipeline, batch, folders, on_step)
        for view in folders[0].glob("view_*.png"):
            Image.new("RGB", (64, 64), "grey").save(view)
        return used

    monkeypatch.setattr("mvrag.generation.results.generate_views", blank_the_first)
    options = ["--model", "starter", "--seed", 0, "--batch-size", 2, "--3d", "--out", tmp_path, *QUICK]
    result = CliRunner().invoke(app, ["generate", "a mug", "a house", *map(str, options)])
    assert str(result.exception) == "1 of the 2 results have views but no 3D asset."
    assert [Path(folder, "model.glb").exists() for folder in result.stdout.splitlines()] == [False, True]


def test_new_photos_reach_search_without_training(site):
    site.add_photos(CONCEPTS[7])
    assert site.run("bm25_index").keys() == {"corpus", "bm25_index"}
    hits = json.loads(site.call("search", CONCEPTS[7].name.upper(), "--workdir", "work", "--json").stdout)
    assert [Path(hit["path"]).parent.name for hit in hits] == [CONCEPTS[7].name] * 4
