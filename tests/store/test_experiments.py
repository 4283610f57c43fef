"""Experiments' names, and upkeep in a work folder that has some."""

import shutil
from dataclasses import replace

import pytest

from mvrag.common import MVRAGError
from mvrag.runs.experiment import delete_experiments
from mvrag.store import Task
from mvrag.store.experiments import checked_name, existing, experiments, for_run, model_of
from mvrag.store.promoted import located
from mvrag.store.upkeep import collect_garbage, under_way, verify
from mvrag.training.logs import copy_logs, linked_logs
from mvrag.training.promotion import promote_by_hand, roll_back
from tests.support.checkpoints import offer, served, start, train


def named(store, name):
    return replace(store, workspace=for_run(store.workspace, name))


@pytest.mark.parametrize(
    "name",
    [
        *("", " ", "..", "../up", "/abs", "a/b", "a\\b", "C:x", ".hidden", "-x", "a b", "a\n", "<b>", "$(x)", "a."),
        *("x" * 61, "latest", "LATEST", "Previous", "nul", "COM1.txt", "run.tmp"),
    ],
)
def test_a_name_that_is_no_safe_folder_or_is_taken_by_a_report_is_refused(name):
    with pytest.raises(MVRAGError, match="name"):
        checked_name(name)


@pytest.mark.parametrize("name", ["lr-1e-4", "0.001", "lr=0.1,seed=2", "größer", "実験1", "हिन्दी", "renders.json"])
def test_a_name_is_kept_as_it_was_typed(store, name):
    start(named(store, name))
    assert [run.experiment for run in experiments(store.workspace)] == [name]


def test_case_and_the_form_of_an_accent_make_no_other_name(store):
    start(named(store, "Café"))
    for spelling in ("café", "CAFE\u0301"):
        assert for_run(store.workspace, spelling).experiment == existing(store.workspace, spelling).experiment == "Café"
    with pytest.raises(MVRAGError, match="Did you mean Café"):
        existing(store.workspace, "Cafe")
    with pytest.raises(MVRAGError, match="has no experiment"):
        delete_experiments(store.workspace, ["Café", ".."])
    with pytest.raises(MVRAGError, match="own run"):
        delete_experiments(store.workspace, ["Café", "latest"])
    assert len(experiments(store.workspace)) == 1


def test_an_unfinished_experiment_does_not_pass_the_work_folders_model_off_as_its_own(store):
    start(store)
    train(store, "the folder's")
    start(trial := named(store, "trial"))
    with pytest.raises(MVRAGError, match="trial has trained no model"):
        promote_by_hand(trial.workspace)


@pytest.mark.parametrize("from_scratch", [False, True])
def test_gc_and_verify_keep_its_model_and_its_deletion_spares_a_promoted_one(store, from_scratch):
    start(store)
    offer(store, train(store, "first"))
    start(trial := named(store, "trial"), from_scratch)
    model = train(trial, "tried")
    train(store, "later")
    collect_garbage(store.workspace, dry_run=False)
    assert served(store) == "first" and verify(store.workspace) == {}
    (store.folder(model) / "losses.png").unlink()
    assert list(verify(store.workspace)) == [f"store/{model.key}"]
    promote_by_hand(trial.workspace)
    delete_experiments(store.workspace, ["trial"])
    collect_garbage(store.workspace, dry_run=False)
    assert served(store) == ("tried on scratch" if from_scratch else "tried") and verify(store.workspace) == {}
    roll_back(store.workspace)
    assert served(store) == "first"


def test_gc_frees_a_deleted_experiment_and_keeps_an_interrupted_one(store):
    start(store)
    gone = train(named(store, "gone"), "gone")
    with pytest.raises(KeyboardInterrupt), under_way(named(store, "stopped").workspace, "renders"):
        half = store.one(Task("renders", lambda *_: {}), "half")
        raise KeyboardInterrupt
    store.workspace.touched.clear()
    with under_way(store.workspace, "renders"):
        train(store, "later")
    delete_experiments(store.workspace, ["gone"])
    collect_garbage(store.workspace, dry_run=False)
    assert store.folder(half).exists()
    delete_experiments(store.workspace, ["stopped"])
    collect_garbage(store.workspace, dry_run=False)
    assert not store.folder(half).exists() and not store.folder(gone).exists()


def test_a_folder_of_experiments_alone_can_promote_one_unless_it_is_damaged(store):
    for name in ("whole", "damaged"):
        start(trial := named(store, name))
        train(trial, name)
    (store.folder(model_of(trial.workspace)) / "model/adapter.safetensors").write_text("garbled")
    with pytest.raises(MVRAGError, match="weights of damaged are damaged"):
        promote_by_hand(trial.workspace)
    promote_by_hand(existing(store.workspace, "whole"))
    shutil.rmtree(store.workspace.store)
    assert served(store) == "whole" and located(store.workspace, model_of(existing(store.workspace, "whole")))


def test_tensorboard_has_the_name_while_it_trains_and_no_link_is_left(tmp_path):
    run, shown = tmp_path / "store/run", tmp_path / "tensorboard/trial"
    with linked_logs(run, shown):
        (run / "tensorboard").mkdir(parents=True)
        (run / "tensorboard/events").write_text("so far")
        assert (shown / "events").read_text() == "so far"
    copy_logs(run, shown)
    assert (shown / "events").read_text() == "so far" and not shown.is_symlink()
