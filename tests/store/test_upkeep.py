import shutil
import time

import pytest

from mvrag.common import MVRAGError
from mvrag.config import PromotionSettings
from mvrag.store import Manifest
from mvrag.store.upkeep import collect_garbage, verify
from mvrag.training.promotion import History, promote, roll_back
from tests.support.tasks import Shout, jobs


def run(store, *words):
    items = store.map(Shout(), jobs(*words))
    store.workspace.write_manifest("shouts", Manifest(items))
    return items


def offer(store, candidate, **quality):
    def scores_of(model):
        return {"case": {"dinov2": quality["abc"[model.facts["length"] - 1]]}}

    return promote(store.workspace, PromotionSettings(), candidate, scores_of)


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


def test_only_a_better_candidate_is_promoted_and_a_rollback_holds(store):
    a, b, c = run(store, "a", "bb", "ccc")
    quality = {"a": 50, "b": 40, "c": 60}
    assert offer(store, a, **quality).facts["promoted"]
    with pytest.raises(MVRAGError, match="no earlier"):
        roll_back(store.workspace)
    refused = offer(store, b, **quality)
    assert refused.facts["verdict"].startswith("Refused: dinov2 40.000 against the current model's 50.000")
    assert refused.items[0].key == a.key
    assert offer(store, c, **quality).items[0].key == c.key
    roll_back(store.workspace)
    assert not offer(store, c, **quality).facts["promoted"]
    assert History.read(store.workspace).current.key == a.key


def test_a_lost_model_gives_way_to_any_candidate(store):
    lost, worse = run(store, "a", "bb")
    offer(store, lost)
    shutil.rmtree(store.folder(lost))
    assert offer(store, worse, a=50, b=40).items[0].key == worse.key
