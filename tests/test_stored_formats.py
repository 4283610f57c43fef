"""What a release stored opens whole in every later one. tests/fixtures/README.md says what each archive holds."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from mvrag import load_image
from mvrag.store.promoted import History, serving
from mvrag.views import four_views
from mvrag_model import MVRAGPipeline
from mvrag_model.training import train_adapter
from mvrag_model.training.settings import TrainingSettings
from tests.support.site import Site

NUMBERS = ("scores.json", "tables.json", "scores.csv")
# The renders could show scenery, so a run makes them again, and with them what is made from them.
DATA = {"objects", "image_classes", "class_subset", "class_shards", "corpus", "bm25_index"}


def cases_and_views(site):
    cases = site.workspace.read_manifest("benchmark").items
    renders = site.workspace.read_manifest("renders").items
    views = np.array([four_views(site.workspace.folder(item.key)) for item in renders]) / 255
    chosen = {case.id: (case.facts["split"], [photo["key"] for photo in case.facts["photos"]]) for case in cases}
    return chosen, views[..., :3] * views[..., 3:]


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Site(tmp_path)


def test_a_work_folder_verifies_keeps_its_data_and_records_and_loses_nothing_to_gc(stored):
    work, items = stored.root / "work", set(stored.workspace.store.glob("*/*/*"))
    before, numbers = stored.outputs(), [(work / "reports/latest" / name).read_bytes() for name in NUMBERS]
    ratings = {path: path.read_bytes() for path in (work / "ratings").rglob("*.json")}
    promoted = History.read(stored.workspace).current
    stored.call("verify")
    assert stored.call("gc").stdout == ""

    cases, views = cases_and_views(stored)
    computed = stored.run()
    assert computed.keys().isdisjoint(DATA) and computed["renders"] == len(views)
    new_cases, new_views = cases_and_views(stored)
    # These objects have no scenery, so only the noise differs.
    assert new_cases == cases
    assert np.abs(new_views - views).mean() < 0.008 and abs((new_views - views).mean()) < 0.001
    assert items <= set(stored.workspace.store.glob("*/*/*"))
    assert {place: value for place, value in before.items() if place[0] in DATA}.items() <= stored.outputs().items()
    assert [(work / "reports/previous" / name).read_bytes() for name in NUMBERS] == numbers

    stored.call("gc")
    assert serving(stored.workspace).key == promoted.key
    assert ratings and all(path.read_bytes() == content for path, content in ratings.items())


def test_its_report_is_drawn_again_with_the_same_numbers_and_ratings(stored):
    report = stored.root / "work/reports/latest"
    before = json.loads((report / "tables.json").read_bytes())
    stored.call("evaluate")
    cells = json.loads((report / "tables.json").read_bytes())
    # The meshes are made again, by the present method.
    kept = [cell for cell in before if not cell["metric"].endswith("_rerendered")]
    now = [{name: cell[name] for name in before[0]} for cell in cells]
    assert [cell for cell in kept if pytest.approx(cell, abs=1e-3) not in now] == []
    assert {(one["table"], one["row"], one["metric"]): one for one in cells}["ratings_1", "mvrag", "realism"][
        "value"
    ] == 4.5


def test_its_shards_train(stored):
    shards = [
        sorted(stored.workspace.store.glob(f"{name}/*/*/shard.tar")) for name in ("multiview_shards", "class_shards")
    ]
    result = train_adapter("starter", *shards, TrainingSettings(steps=2, batch_size=2), stored.root / "run")
    assert list(result.losses) == ["3d", "2d"]


def test_its_promoted_model_and_index_generate(stored):
    prompt = stored.workspace.read_manifest("objects").items[0].id
    [promoted] = json.loads((stored.root / "work/promotions.json").read_bytes())["promoted"]
    folder = stored.call("generate", prompt, "--workdir", "work", "--alpha", 0.5, "--steps", 1).stdout.strip()
    record = json.loads((stored.root / folder / "record.json").read_bytes())
    assert promoted["key"] in record["model"] and len(record["references"]) == 4


def test_an_adapter_gives_the_views_that_it_gave(stored):
    pipe = MVRAGPipeline.from_pretrained(stored.root / "adapter")
    photo = load_image(stored.root / "work/photos/zorbal_mug/0.png")
    views = pipe("zorbal mug", [photo], alpha=0.3, generator=torch.Generator().manual_seed(0)).images
    assert np.abs(views - np.load(stored.root / "adapter_views.npy")).max() < 2e-3
