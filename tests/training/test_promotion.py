import random
import shutil
from contextlib import suppress

import pytest

from mvrag.common import MVRAGError
from mvrag.store.upkeep import collect_garbage, verify
from mvrag.training.promotion import promote_by_hand, roll_back
from tests.support.checkpoints import offer, served, start, train


def test_a_refused_model_never_serves_and_a_rollback_holds_until_a_person_overrides_it(store):
    start(store)
    offer(store, train(store, "refused"), wins=False)
    assert served(store) == "starter"
    with pytest.raises(MVRAGError, match="no earlier"):
        roll_back(store.workspace)
    offer(store, train(store, "first"))
    offer(store, second := train(store, "second"))
    assert served(store) == "second"
    roll_back(store.workspace)
    assert offer(store, second).facts["verdict"] == "Refused: this candidate was rolled back."
    assert served(store) == "first"
    assert roll_back(store.workspace) == served(store) == "starter"
    promote_by_hand(store.workspace)
    assert served(store) == "second" and "already" in offer(store, second, wins=False).facts["verdict"]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_lost_plot_costs_no_promoted_model(store, has_record):
    start(store)
    offer(store, first := train(store, "first"))
    offer(store, second := train(store, "second"))
    if not has_record:
        shutil.rmtree(store.workspace.root / "promoted")
    refused = train(store, "refused")
    for model in (first, second):
        (store.folder(model) / "losses.png").unlink()
    assert len(verify(store.workspace)) == 2 and verify(store.workspace) == {}
    assert not offer(store, refused, wins=False).facts["promoted"] and served(store) == "second"
    collect_garbage(store.workspace, dry_run=False)
    roll_back(store.workspace)
    assert served(store) == "first"


def test_damaged_weights_are_restored_or_give_way_to_the_model_before_and_not_to_a_refused_one(store):
    start(store)
    offer(store, train(store, "first"))
    offer(store, second := train(store, "second"))
    weights = store.workspace.root / "promoted" / second.key / "model/adapter.safetensors"
    weights.write_text("garbled")
    assert "restored" in verify(store.workspace)[f"promoted/{second.key}"] and served(store) == "second"
    weights.unlink()
    shutil.rmtree(store.folder(second))
    offer(store, train(store, "refused"), wins=False)
    assert served(store) == "first"


def test_a_rollback_with_nothing_whole_to_return_to_changes_nothing(store):
    start(store)
    offer(store, train(store, "only"))
    store.workspace.manifest_path("base_model").unlink()
    with pytest.raises(MVRAGError, match="current one stays"):
        roll_back(store.workspace)
    assert served(store) == "only"


@pytest.mark.parametrize("seed", range(6))
def test_no_order_of_upkeep_and_damage_to_the_cache_changes_the_model_that_serves(store, seed):
    rng, from_scratch = random.Random(seed), bool(seed % 2)
    start(store, from_scratch)
    expected = ["scratch" if from_scratch else "starter"]
    for step in range(40):
        action = rng.choice(["train", "train", "damage", "verify", "gc", "rollback"])
        if action == "train":
            verify(store.workspace)
            start(store, from_scratch)
            if offer(store, train(store, str(step)), rng.random() < 0.6).facts["promoted"]:
                expected.append(f"{step} on scratch" if from_scratch else str(step))
        elif action == "damage":
            for plot in store.workspace.store.glob("*/*/*/losses.png"):
                plot.unlink()
        elif action == "verify":
            verify(store.workspace)
        elif action == "gc":
            collect_garbage(store.workspace, dry_run=False)
        else:
            with suppress(MVRAGError):
                roll_back(store.workspace)
            expected = expected[:-1] or expected
        assert served(store) == expected[-1]
