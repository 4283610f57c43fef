import json
import shutil
import time

import pytest

from mvrag.common import MVRAGError
from mvrag.runs.steps import Stage, Step
from mvrag.store import Item, Manifest
from mvrag.store.upkeep import collect_garbage, verify
from tests.support.checkpoints import offer, start, train
from tests.support.tasks import Shout, jobs, run


def test_gc_frees_only_what_nothing_uses(store):
    old, rated, _ = run(store, "old", "x", "kept")
    (store.workspace.root / "ratings/study").mkdir(parents=True)
    (store.workspace.root / "ratings/study/key.json").write_text(json.dumps({"code": {"views": rated.key}}))
    [kept] = run(store, "kept")
    time.sleep(0.02)
    [interrupted] = store.map(Shout(), jobs("interrupted"))
    assert collect_garbage(store.workspace, dry_run=True)["shouts"][0] == 1
    assert store.folder(old).exists()
    collect_garbage(store.workspace, dry_run=False)
    assert [store.folder(item).exists() for item in (old, rated, kept, interrupted)] == [False, True, True, True]


def test_gc_keeps_the_work_of_an_interrupted_asset_until_it_has_finished(store, configure):
    def build(asset, *words):
        step = Step(asset, [], lambda: Stage(lambda store, _: Manifest(store.map(Shout(), jobs(*words)))))
        store.workspace.write_manifest(asset, step.build(configure(compute={"workers": 1}), store.workspace))
        time.sleep(0.02)

    def left_by_gc():
        collect_garbage(store.workspace, dry_run=False)
        return sorted(path.read_text() for path in store.workspace.store.rglob("text.txt"))

    build("renders", "old")
    build("renders", "last")
    for word in ("one", "two"):
        with pytest.raises(MVRAGError):
            build("renders", word, "fatal")
        time.sleep(0.02)
    build("bm25_index", "index")
    assert left_by_gc() == ["INDEX!", "LAST!", "ONE!", "TWO!"]
    build("renders", "two")
    assert left_by_gc() == ["INDEX!", "TWO!"]


def test_gc_frees_the_cached_copy_of_a_promoted_model_only_if_it_has_a_record(store):
    start(store)
    recorded, unrecorded = train(store, "a"), train(store, "b")
    for model in (recorded, unrecorded):
        offer(store, model)
    shutil.rmtree(store.workspace.root / "promoted" / unrecorded.key)
    time.sleep(0.02)
    train(store, "c")
    collect_garbage(store.workspace, dry_run=False)
    assert [store.folder(model).exists() for model in (recorded, unrecorded)] == [False, True]


def test_verify_finds_damage_and_the_next_run_repairs_it(store):
    words = "changed", "gutted", "gone", "whole", "flaky", "bad"
    changed, gutted, gone, *_ = run(store, *words)
    assert verify(store.workspace) == {}
    (store.folder(changed) / "text.txt").write_text("CHANGEd!")
    (store.folder(gutted) / "text.txt").unlink()
    shutil.rmtree(store.folder(gone))
    assert verify(store.workspace) == {
        f"store/{changed.key}": "text.txt has changed",
        f"store/{gutted.key}": "text.txt is missing",
        f"store/{gone.key}": "it is missing",
    }
    assert [path.read_text() for path in (store.workspace.root / "damaged").rglob("text.txt")] == ["CHANGEd!"]
    assert [item.state for item in run(store, *words)[:4]] == ["computed"] * 3 + ["reused"]
    assert verify(store.workspace) == {}


def test_gc_and_verify_follow_references_and_not_text_that_looks_like_one(store):
    render, source, base, unused = store.map(Shout(), jobs("render", "source", "base", "unused"))
    store.workspace.touched.clear()
    facts = {
        "render": render.key,
        "photos": [{"file": f"store/{source.key}/text.txt"}],
        "caption": unused.key,
        "base": base.key,
    }
    by_content = {"file": f"/data/images/ab/{'ab' * 16}.jpg"}
    time.sleep(0.02)
    store.workspace.write_manifest(
        "later", Manifest([Item("a", "a", "reused", facts), Item("b", "b", "reused", by_content)])
    )
    assert verify(store.workspace) == {}
    collect_garbage(store.workspace, dry_run=False)
    assert [store.folder(item).exists() for item in (render, source, base, unused)] == [True, True, True, False]
