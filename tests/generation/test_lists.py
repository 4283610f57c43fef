import csv
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag.common import fold
from mvrag.generation import results
from mvrag.generation.lists.folders import AssetFolder
from mvrag.generation.sampling import generate_views
from tests.support.site import CONCEPTS

FIRST, SECOND = CONCEPTS[0].name, CONCEPTS[1].name
COMMAND = ["generate", "--prompts", "list.csv", "--out", "out", "--photos", "photos", "--model", "starter"]
COMMAND += ["--steps", "1", "--alpha", "0.5"]


class Shop:
    """A folder with photos and a list. It notes the prompts whose views each run computes."""

    def __init__(self, root):
        self.root, self.out, self.computed, self.hook = root, root / "out", [], lambda batch, folders: None

    def generate_views(self, pipeline, batch, folders, on_step):
        used = generate_views(pipeline, batch, folders, on_step)
        self.hook(batch, folders)
        self.computed += [one.prompt for one in batch]
        return used

    def run(self, rows, *options):
        """Gives the rows of index.csv by id."""
        (self.root / "list.csv").write_text("\n".join(["id,name,photos,height,seed", *rows]))
        self.computed = []
        self.result = CliRunner().invoke(app, [*COMMAND, *map(str, options)])
        if not isinstance(self.result.exception, SystemExit | None):
            raise self.result.exception
        with (self.out / "index.csv").open(encoding="utf-8-sig") as file:
            return {row["id"]: row for row in csv.DictReader(file)}


@pytest.fixture
def shop(new_site, mvrag, monkeypatch):
    monkeypatch.chdir(new_site.root)
    (new_site.root / "mvrag.yaml").unlink()
    shop = Shop(new_site.root)
    monkeypatch.setattr(results, "generate_views", shop.generate_views)
    return shop


def test_only_what_changed_is_computed_and_no_edition_is_lost(shop):
    rows = [f"007,{FIRST},,,", f"008,{SECOND},,,", f"009,my mug,photos/{CONCEPTS[2].name},,", f"010,{FIRST},,,"]
    index = shop.run(rows, "--batch-size", 2)
    assert shop.computed == [FIRST, SECOND, "my mug"] and shop.result.exit_code == 0
    assert [(row["result"], row["state"]) for row in index.values()] == [(row[:3], "ready") for row in rows]
    assert {Path(path).parent.name for path in index["009"]["references"].splitlines()} == {CONCEPTS[2].name}
    before = (shop.out / "008/view_0.png").read_bytes()
    single = CliRunner().invoke(
        app, ["generate", "my mug", "--seed=0", f"--photos=photos/{CONCEPTS[2].name}", *COMMAND[7:]]
    )
    made = [np.array(Image.open(Path(folder, "view_0.png")), int) for folder in (single.stdout.strip(), "out/009")]
    assert np.array_equal(*made)

    (shop.out / "008/notes.txt").write_text("approved")
    shop.run([*reversed(rows[2:]), rows[0], rows[1] + "5"])
    assert shop.computed == [SECOND] and (shop.out / "008/view_0.png").read_bytes() != before
    assert (shop.out / "earlier/008/1/notes.txt").read_text() == "approved"
    shop.run(rows)
    assert shop.computed == [] and (shop.out / "008/view_0.png").read_bytes() == before

    Image.new("RGB", (64, 64), "red").save(shop.root / "photos" / SECOND / "0.jpg")
    (shop.root / "photos" / CONCEPTS[2].name / "0.jpg").unlink()
    (shop.root / "photos" / FIRST / "0.jpg").touch()
    (shop.out / "010/view_3.png").unlink()
    shop.run(rows)
    assert shop.computed == [SECOND, "my mug", FIRST] and not (shop.out / "earlier/007").exists()

    code = "import sys; from mvrag.cli import app; app(standalone_mode=False); print(*sys.modules)"
    idle = subprocess.run([sys.executable, "-c", code, *COMMAND], capture_output=True, text=True, check=True)
    assert "mvrag.generation.lists.making" in idle.stdout and not {"torch", "jnius"} & set(idle.stdout.split())


def test_an_interrupted_run_says_what_waits_and_the_next_carries_on(shop):
    def interrupt(batch, folders):
        if batch[0].prompt == SECOND:
            raise KeyboardInterrupt

    rows, shop.hook = [f"1,{FIRST}", f"2,{SECOND}"], interrupt
    assert [row["state"] for row in shop.run(rows).values()] == ["ready", "waiting"]
    shop.hook = lambda batch, folders: None
    assert [row["state"] for row in shop.run(rows).values()] == ["ready", "ready"] and shop.computed == [SECOND]
    assert not [*shop.out.glob(".mvrag/*.tmp"), *shop.out.glob(".mvrag/pending/*")]


def test_photos_that_are_out_of_reach_for_a_while_cost_no_result(shop):
    shop.run(rows := [f"1,{FIRST}"])
    saved = {photo: photo.read_bytes() for photo in (shop.root / "photos" / FIRST).iterdir()}
    for photo in saved:
        photo.write_bytes(b"")
    assert "cannot be read" in shop.run(rows)["1"]["notes"] and shop.computed == []
    for photo, content in saved.items():
        photo.write_bytes(content)
    assert shop.run(rows)["1"]["state"] == "ready" and shop.computed == [] and not (shop.out / "earlier").exists()


def test_a_new_height_redoes_only_the_mesh_and_views_without_a_shape_stop_no_other_row(shop):
    def blank(batch, folders):
        for view in folders[0].glob("view_*.png") if batch[0].prompt == FIRST else ():
            Image.new("RGB", (64, 64), "grey").save(view)

    shop.hook = blank
    options = ["--3d", "--steps", 2, *(f"--set=reconstruction.{one}" for one in ("resolution=24", "render_size=32"))]
    for height, computed in ((0.3, [FIRST, SECOND]), (2, [])):
        index = shop.run([f"1,{FIRST}", f"2,{SECOND},,{height}"], *options)
        assert shop.computed == computed and shop.result.exit_code == 1
        assert trimesh.load(shop.out / index["2"]["mesh"], force="mesh").extents[1] == pytest.approx(height)
        assert (index["1"]["state"], index["1"]["mesh"]) == ("failed", "")
        assert index["1"]["notes"].startswith("Cannot reconstruct its views")
    assert [path.name for path in (shop.out / "earlier").iterdir()] == ["2"]


def test_the_page_puts_doubtful_rows_first_and_shows_text_as_text(shop, page):
    (shop.root / "broken.jpg").write_text("not a photo")
    credit = {"file_name": f"{FIRST}/0.jpg", "text": FIRST, "author": "=Ann <b>", "licence": "CC BY"}
    (shop.root / "photos/metadata.jsonl").write_text(json.dumps(credit | {"url": "javascript:alert(1)"}))
    odd = "../50% #1?<img src=x>"
    rows = [f"{odd},{FIRST}", f"near,{SECOND} Pro", "none,axolotl", "lost,mug,lost.jpg", "broken,mug,broken.jpg"]
    index = shop.run(rows)
    assert shop.result.exit_code == 1 and "Ann <b>, CC BY" in index[odd]["credits"]
    assert "'=Ann" in index[odd]["credits"]

    page.set_viewport_size({"width": 360, "height": 3000})
    page.goto((shop.out / "index.html").as_uri())
    assert page.locator(".id").all_text_contents() == ["lost", "broken", "none", "near", odd]
    notes = page.locator(".problem").all_text_contents()
    expected = ["does not exist", "is not a picture", "from the name alone", "only a near match"]
    assert all(part in note for part, note in zip(expected, notes, strict=True))
    page.wait_for_function("document.images.length == 3 && [...document.images].every(one => one.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert "=Ann <b>" in page.locator("ol").last.text_content() and not page.locator("[href^=javascript]").count()


def test_no_file_of_the_users_is_written_over(shop):
    (shop.out / "1").mkdir(parents=True)
    (shop.out / "1/view_0.png").write_text("mine")
    (shop.out / "index.html").write_text("mine")
    with pytest.raises(Exception, match=r"index\.html is in the way"):
        shop.run([f"1,{FIRST}"])
    (shop.out / "index.html").unlink()
    result = shop.run([f"1,{FIRST}"])["1"]["result"]
    assert result.startswith("1-") and (shop.out / "1/view_0.png").read_text() == "mine"

    (shop.out / "index.csv").write_text("my remarks")
    shutil.rmtree(shop.out / "1")
    assert shop.run([f"1,{FIRST}"])["1"]["result"] == result and shop.computed == []
    assert [path.read_text() for path in shop.out.glob("earlier/**/*.*") if path.is_file()] == ["my remarks"]
    for options, message in ((["--prompts", "out/index.csv"], "Copy it"), (["--out", "photos/new"], "lies in photos")):
        with pytest.raises(Exception, match=message):
            shop.run([f"1,{FIRST}"], *options)


def test_ids_stay_inside_the_folder_and_never_share_one(tmp_path):
    parts = [*"./\\aAée :\0", "..", "CON", "earlier", "index.csv", ".mvrag", "猫" * 90]
    draw = random.Random(0)
    ids = {"".join(draw.choices(parts, k=draw.randint(1, 3))) for _ in range(1500)}
    out = AssetFolder(tmp_path)
    places = [out.place(one) for one in sorted(ids)]
    for place in places:
        place.mkdir()
    assert len({fold(path.name) for path in tmp_path.iterdir()}) == len(ids)
    assert not [path for path in places if path.name[0] == "." or fold(path.name) in ("earlier", "index.csv", "con")]
