"""Every command takes its settings in the same way."""

import json
from pathlib import Path

import pytest
import trimesh
from PIL import Image
from typer.main import get_command

from mvrag.cli import app
from mvrag.common import MVRAGError
from mvrag.config.loading import load_config
from mvrag.demo.concepts import concept, write_object
from tests.support.lab import draw_views, write_photos


def leaves(command):
    children = getattr(command, "commands", None)
    return [leaf for child in children.values() for leaf in leaves(child)] if children else [command]


def faces(path):
    return len(trimesh.load_mesh(path).faces)


def test_every_command_takes_config_and_set():
    options = {one.name: {flag for part in one.params for flag in part.opts} for one in leaves(get_command(app))}
    assert "generate" in options and [name for name in options if not {"--config", "--set"} <= options[name]] == []


@pytest.mark.parametrize("command", ["status", "gc", "search x", "render x --out y", "generate x", "init"])
def test_a_mistake_in_them_is_named(mvrag, command):
    with pytest.raises(MVRAGError, match=r"Did you mean reconstruction\.faces"):
        mvrag(*command.split(), faces=500)


def test_the_file_reaches_generate_and_reconstruct(mvrag, tmp_path):
    mvrag("init")
    file = tmp_path / "mvrag.yaml"
    file.write_text(
        file.read_text().replace("# faces: 3000", "faces: 500\n  tolerance: 0") + "generation: {steps: 2}\nseed: 7\n"
    )
    folder = Path(mvrag("generate", "a mug", "--model", "starter", "--3d", "--set=reconstruction.formats=stl").strip())
    assert faces(folder / "model.stl") == faces(folder / "model.glb")
    record = json.loads((folder / "record.json").read_bytes())
    assert 400 < faces(folder / "model.glb") <= 500 and (record["steps"], record["seed"]) == (2, 7)
    mvrag("reconstruct", folder, "--out", "file.glb")
    assert 400 < faces("file.glb") <= 500
    # The file names the demo profile, whose turntable is 128 px.
    assert Image.open("file.turntable.webp").width == 256


def test_set_beats_the_file_that_config_names(mvrag, tmp_path):
    (tmp_path / "other.yaml").write_text("reconstruction: {faces: 500, render_size: 32}")
    views = draw_views(tmp_path / "views", "jug")
    mvrag("reconstruct", views, "--out", "set.glb", "--config", "other.yaml", **{"reconstruction.faces": 200})
    assert faces("set.glb") <= 200 and Image.open("set.turntable.webp").width == 32


def test_the_file_reaches_search_and_render(mvrag, tmp_path):
    (tmp_path / "mvrag.yaml").write_text("profile: paper\nretrieval: {references: 2}\nrender: {size: 24}")
    photos = write_photos(tmp_path / "photos", ["red jug"], 4)
    # The paper's gate, which suits its own corpus, would let none of these pass.
    assert len(mvrag("search", "red jug", "--photos", photos).splitlines()) == 2
    assert len(mvrag("search", "red jug", "--photos", photos, "-k", 3).splitlines()) == 3
    write_object(concept("tests", 0), tmp_path / "mug.glb")
    mvrag("render", "mug.glb", "--out", "views")
    assert Image.open("views/mug/view_0.png").width == 24
    assert json.loads(Path("views/mug/cameras.json").read_bytes())["views"][0]["azimuth"] == 0


def test_init_is_short_and_writes_what_is_set(mvrag, tmp_path):
    mvrag("init", "--profile", "finetune")
    mvrag("init", "--all", "--config", "all.yaml", **{"render.size": 48})
    assert len(Path("mvrag.yaml").read_text().splitlines()) <= 40 < len(Path("all.yaml").read_text().splitlines())
    assert load_config(tmp_path / "mvrag.yaml").profile == "finetune"
    assert load_config(tmp_path / "all.yaml").render.size == 48
