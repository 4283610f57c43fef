import shutil
import time

from mvrag.store import Item, Manifest
from mvrag.store.upkeep import collect_garbage, verify
from tests.support.tasks import Shout, jobs, offer, run


def test_gc_frees_only_what_nothing_uses(store):
    old, promoted, _ = run(store, "old", "x", "kept")
    offer(store, promoted)
    [kept] = run(store, "kept")
    time.sleep(0.02)
    [interrupted] = store.map(Shout(), jobs("interrupted"))
    assert collect_garbage(store.workspace, dry_run=True)["shouts"][0] == 1
    assert store.folder(old).exists()
    collect_garbage(store.workspace, dry_run=False)
    assert [store.folder(item).exists() for item in (old, promoted, kept, interrupted)] == [False, True, True, True]


def test_verify_finds_damage_and_the_next_run_repairs_it(store):
    words = "changed", "gutted", "gone", "whole", "flaky", "bad"
    changed, gutted, gone, *_ = run(store, *words)
    assert verify(store.workspace) == {}
    (store.folder(changed) / "text.txt").write_text("CHANGEd!")
    (store.folder(gutted) / "text.txt").unlink()
    shutil.rmtree(store.folder(gone))
    assert verify(store.workspace) == {
        changed.key: "text.txt has changed",
        gutted.key: "text.txt is missing",
        gone.key: "it is missing",
    }
    assert [path.read_text() for path in (store.workspace.root / "damaged").rglob("text.txt")] == ["CHANGEd!"]
    assert [item.state for item in run(store, *words)[:4]] == ["computed"] * 3 + ["reused"]
    assert verify(store.workspace) == {}


def test_gc_and_verify_follow_references_and_not_text_that_looks_like_one(store):
    render, source, base, unused = store.map(Shout(), jobs("render", "source", "base", "unused"))
    store.workspace.touched.clear()
    facts = {"render": render.key, "photos": [{"file": f"store/{source.key}/text.txt"}], "caption": unused.key}
    by_content = {"file": f"/data/images/ab/{'ab' * 16}.jpg"}
    time.sleep(0.02)
    store.workspace.write_manifest(
        "later", Manifest([Item("a", "a", "reused", facts), Item("b", "b", "reused", by_content)])
    )
    offer(store, Item("model", render.key, "reused", {"base": base.key}))
    assert verify(store.workspace) == {}
    collect_garbage(store.workspace, dry_run=False)
    assert [store.folder(item).exists() for item in (render, source, base, unused)] == [True, True, True, False]
