import errno
import multiprocessing
import shutil
import tempfile
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings
from mvrag.store import Manifest, Store, Workspace
from mvrag.store.workspace import MARKER
from tests.support.tasks import Shout, jobs


def states(items):
    return [item.state for item in items]


def test_a_rejection_is_cached_and_a_failure_is_not(store, monkeypatch):
    assert states(store.map(Shout(), jobs("a", "bad", "flaky"))) == ["computed", "rejected", "failed"]
    attempts, compute = [], Shout.compute
    monkeypatch.setattr(Shout, "compute", lambda self, word, out: attempts.append(word) or compute(self, word, out))
    again = store.map(Shout(), jobs("a", "bad", "flaky"))
    assert attempts == ["flaky"]
    assert [(item.state, item.reason) for item in again[:2]] == [("reused", ""), ("rejected", "It is bad.")]
    assert [path.read_text() for path in store.workspace.store.rglob("text.txt")] == ["A!"]


def test_a_setting_changes_the_key_and_the_old_result_stays(store):
    assert [states(store.map(Shout(mark), jobs("a"))) for mark in "!?!"] == [["computed"], ["computed"], ["reused"]]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "bad", "flaky"]), unique=True), max_size=4))
def test_every_request_is_accounted_for_and_computed_once(runs):
    with tempfile.TemporaryDirectory() as folder:
        store, seen = Store(Workspace.create(Path(folder)), ComputeSettings(workers=1)), set()
        for words in runs:
            manifest = Manifest(store.map(Shout(), jobs(*words)))
            assert [row.id for row in manifest.rows] == words
            assert sum(manifest.counts.values()) == len(words)
            assert manifest.counts["computed"] == len(set(words) - seen - {"bad", "flaky"})
            seen |= set(words)


def test_processes_give_the_same_items(store, tmp_path):
    words = jobs(*"abcdefgh", "bad")
    pooled = Store(Workspace.create(tmp_path / "pooled"), ComputeSettings(workers=2)).map(Shout(delay=0.05), words)
    alone = store.map(Shout(), words)
    assert Manifest(pooled).digest == Manifest(alone).digest
    assert alone[0].facts["pid"] not in {item.facts.get("pid") for item in pooled}


@pytest.mark.parametrize(("word", "message"), [("crash", "ended early"), ("fatal", "Nothing can work")])
def test_an_error_in_a_worker_ends_the_pool(store, word, message):
    before = set(multiprocessing.active_children())
    with pytest.raises(MVRAGError, match=message):
        Store(store.workspace, ComputeSettings(workers=2)).map(Shout(), jobs(word, "a"))
    assert set(multiprocessing.active_children()) <= before


def test_a_full_disk_stores_nothing_half_done(store, monkeypatch):
    store.map(Shout(), jobs("a"))

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("mvrag.store.cache.checksums", full)
        store.map(Shout(), jobs("a", "b"))
    assert states(store.map(Shout(), jobs("a", "b"))) == ["reused", "computed"]


def test_too_many_failures_block_what_is_downstream(store):
    manifest = Manifest(store.map(Shout(), jobs("a", "flaky")))
    assert manifest.problem("shouts", 0.5, may_be_empty=False) is None
    store.workspace.write_manifest("shouts", manifest, str(manifest.problem("shouts", 0.1, may_be_empty=False)))
    with pytest.raises(MVRAGError, match=r"1 of the 2 items of shouts failed, such as flaky: It timed out"):
        store.workspace.read_manifest("shouts")


def test_a_newer_format_is_refused(store):
    (store.workspace.root / MARKER).write_text('{"format": 99}')
    with pytest.raises(MVRAGError, match=r"format 99.*Upgrade"):
        Workspace.create(store.workspace.root)


def test_two_runs_take_turns(store):
    order = []

    def second():
        with Workspace(store.workspace.root).exclusive():
            order.append("second")

    thread = threading.Thread(target=second)
    with store.workspace.exclusive():
        thread.start()
        time.sleep(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_large_stage_opens_no_record_and_still_notices_a_deleted_item(store, monkeypatch):
    monkeypatch.setattr("mvrag.store.cache.MIN_RECORDS", 3)
    words = "one", "two", "three", "bad", "flaky"
    first = store.map(Shout(), jobs(*words))
    for record in store.workspace.store.glob("*/*/*/record.json"):
        record.write_text("{")
    again = store.map(Shout(), jobs(*words))
    assert [item.state for item in again] == ["reused", "reused", "reused", "rejected", "failed"]
    assert [item.facts for item in again] == [item.facts for item in first]
    time.sleep(0.02)  # A folder's time has the kernel's tick as its step.
    shutil.rmtree(store.folder(first[1]))
    assert [item.state for item in store.map(Shout(), jobs(*words))[:3]] == ["reused", "computed", "reused"]
