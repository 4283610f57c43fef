"""What a release stored opens whole in every later one. tests/fixtures/README.md says what each archive holds."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

from mvrag import load_image
from mvrag_model import MVRAGPipeline
from tests.support.site import Site

NUMBERS = ("scores.json", "tables.json", "scores.csv")


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Site(tmp_path)


def test_a_work_folder_verifies_computes_nothing_and_loses_nothing_to_gc(stored):
    report, items = stored.root / "work/reports/latest", set(stored.workspace.store.glob("*/*/*"))
    before, numbers = stored.outputs(), [(report / name).read_bytes() for name in NUMBERS]
    stored.call("verify")
    assert stored.call("gc").stdout == ""
    # The page is drawn again whenever its templates or a library's version change.
    assert stored.run().keys() <= {"generations", "eval_scores", "eval_report"}
    # Only the method `untuned` is new.
    for asset in ("generations", "eval_scores"):
        rows = stored.workspace.read_manifest(asset).rows
        assert {row.facts["method"] for row in rows if row.state == "computed"} == {"untuned"}
    assert items <= set(stored.workspace.store.glob("*/*/*")) and before.items() <= stored.outputs().items()
    assert set(numbers[2].splitlines()) < set((report / NUMBERS[2]).read_bytes().splitlines())
    assert all(cell in json.loads((report / NUMBERS[1]).read_bytes()) for cell in json.loads(numbers[1]))
    assert "already the promoted model" in stored.workspace.headers()["promoted_model"]["facts"]["verdict"]
    cells = {(one["table"], one["row"], one["metric"]): one for one in json.loads(numbers[1])}
    assert cells["ratings_1", "mvrag", "realism"]["value"] == 4.5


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
