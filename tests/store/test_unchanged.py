"""An asset that is skipped as a whole gives just what it would have built."""

import hashlib
import json
import random
import shutil
import time

import pytest

import mvrag
from mvrag.runs.steps import Stage, Step
from mvrag.store import Item, Manifest, Workspace
from mvrag.store.unchanged import unless_unchanged
from mvrag.store.upkeep import used_keys
from tests.support.site import CONCEPTS
from tests.support.tasks import Shout, jobs


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr("mvrag.store.cache.MIN_RECORDS", 3)


class Shouts:
    """An asset with a large stage, and a small one that its rows do not name."""

    def __init__(self, workspace, skipping):
        self.workspace, self.builds, self.outside = workspace, 0, "a"
        build = unless_unchanged("shouts", self.build, lambda config: self.outside) if skipping else self.build
        self.step = Step("shouts", ["words"], lambda: Stage(build))

    def build(self, store, config, words):
        self.builds += 1
        [aside] = store.map(Shout("?"), jobs("aside"))
        rows = store.map(Shout(f"{config.seed}{self.outside}"), jobs(*(row.id for row in words.items)))
        return Manifest(rows, {"source": aside.key})

    def run(self, config, words):
        self.workspace.write_manifest("words", Manifest([Item(word, word, "computed", {}) for word in words]))
        manifest = self.step.build(config, self.workspace)
        self.workspace.write_manifest("shouts", manifest)
        written = self.workspace.manifest_path("shouts").read_bytes()
        return written, manifest.digest, manifest.counts, manifest.rows, manifest.dropped, used_keys(self.workspace)


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_the_plain_asset_after_any_change(tmp_path, configure, seed):
    both = [Shouts(Workspace.create(tmp_path / str(skipping)), skipping) for skipping in (True, False)]
    rng, config, words = random.Random(seed), configure(compute={"workers": 1}), ["one", "two", "three"]
    for change in ["word", *rng.sample(["word", "flaky", "bad", "seed", "outside", "item", "manifest"] * 2, 14)]:
        if change in ("word", "flaky", "bad"):
            words = sorted(set(words) ^ {rng.choice("xyz") if change == "word" else change})
        elif change == "seed":
            config = config.changed(seed=config.seed + 1)
        time.sleep(0.02)  # A folder's time has the kernel's tick as its step.
        pick = rng.random()
        for asset in both:
            asset.outside += "a" * (change == "outside")
            if change == "item":
                keys = sorted(used_keys(asset.workspace))
                shutil.rmtree(asset.workspace.folder(keys[int(pick * len(keys))]))
            elif change == "manifest":
                path = asset.workspace.manifest_path("shouts")
                path.write_bytes(path.read_bytes()[:-20])
        for _ in range(2):
            builds = both[0].builds
            assert both[0].run(config, words) == both[1].run(config, words)
        assert both[0].builds - builds == ("flaky" in words)


def test_the_pipeline_skips_the_objects_assets_and_still_notices_files_and_items(site, monkeypatch):
    def run():
        workspace = mvrag.run("aesthetic_subset", workdir=site.root / "work", config=site.root / "mvrag.yaml")
        return [workspace.header(name)["counts"]["computed"] for name in ("objects", "renders", "aesthetic_subset")]

    run()
    with monkeypatch.context() as patch:
        patch.delattr("mvrag.store.Store.map")
        assert run() == [0, 0, 0]
    (site.root / "objects" / f"{CONCEPTS[0].name}.glb").unlink()
    (site.root / "objects" / f"{CONCEPTS[1].name}.txt").write_text("A new caption")
    assert run() == [0, 0, 0]
    rated = site.workspace.read_manifest("aesthetic_subset").items
    assert len(rated) == 5 and "A new caption" in {item.facts["caption"] for item in rated}
    shutil.rmtree(site.workspace.folder(rated[0].key))
    assert run() == [0, 0, 1]


def test_rows_and_their_digest_are_plain_json_whatever_their_text(store):
    odd = 'é "\\\n\udcff", "state": "computed", "facts": '
    rows = [Item(odd, "k", "computed", {"caption": odd}), Item("b", "l", "reused", {"state": "failed"})]
    manifest = Manifest([*rows, Item("c", "", "rejected", {}, odd)])
    store.workspace.write_manifest("odd", manifest)
    read = store.workspace.read_manifest("odd")
    assert (read.rows, read.dropped, read.first(1)) == (manifest.rows, manifest.rows[2:], rows[:1])
    plain = "".join(json.dumps([row.id, row.key, row.facts.get("caption")]) for row in rows)
    assert read.digest == hashlib.sha256(plain.encode()).hexdigest()[:32]
