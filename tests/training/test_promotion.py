import shutil

import pytest

from mvrag.common import MVRAGError
from mvrag.training.promotion import History, roll_back
from tests.support.tasks import offer, run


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
