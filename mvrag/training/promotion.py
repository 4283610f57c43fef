"""Which model a work folder serves. A candidate replaces it only on evidence, or by hand."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mvrag.common import MVRAGError
from mvrag.store import Checkpoint, Item, Manifest, Workspace
from mvrag.store.promoted import History, keep, keep_all, located, serving
from mvrag.store.workspace import model_source
from mvrag.training.adoption import adopted

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    wins: bool
    text: str


Judge = Callable[[Item[Checkpoint]], Decision]
"""The incumbent → whether the candidate has shown itself better."""


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def promote(workspace: Workspace, candidate: Item[Checkpoint], judge: Judge | None) -> Manifest[Checkpoint]:
    """Without a judge, it is promoted by hand. The one row is the model that serves afterwards."""
    history = History.read(workspace)
    if history.current and not workspace.read_only:
        keep(workspace, history.current)
    incumbent = serving(workspace)
    if incumbent and candidate.key == incumbent.key:
        verdict = Decision(False, "The candidate is already the promoted model.")
    elif not judge:
        verdict = Decision(True, "Promoted by hand.")
    elif not incumbent:
        raise MVRAGError(f"{workspace.root} has no starting checkpoint. Run `mvrag run base_model`.")
    elif _name(candidate.key) in history.rolled_back:
        verdict = Decision(False, "Refused: this candidate was rolled back.")
    else:
        verdict = judge(incumbent)
    if verdict.wins and not workspace.read_only:
        keep(workspace, candidate)
        if not (incumbent := located(workspace, candidate, thorough=True)):
            raise MVRAGError(f"The weights of {candidate.key} are damaged. Run `mvrag verify`, then `mvrag run`.")
        history.rolled_back = [name for name in history.rolled_back if name != _name(candidate.key)]
        history.promoted.append({"key": candidate.key, "facts": candidate.facts, "verdict": verdict.text})
        history.write(workspace)
    log.info("%s", verdict.text)
    row = replace(incumbent or candidate, id="model", state="computed" if verdict.wins else "reused")
    return Manifest([row], {"promoted": verdict.wins, "verdict": verdict.text, "candidate": candidate.key})


def promote_by_hand(run: Workspace) -> str:
    """Promotes the model of the last training run, or of an experiment, whatever its scores. Returns its folder."""
    workspace = run.served
    with workspace.exclusive():
        candidate = adopted(run) if run.experiment else workspace.read_manifest("training_run").items[0]
        result = promote(workspace, candidate, None)
        workspace.write_manifest("promoted_model", result)
    return model_source(workspace, result.items[0])


def roll_back(workspace: Workspace) -> str:
    """Returns the model that serves afterwards."""
    with workspace.exclusive():
        keep_all(workspace)
        history = History.read(workspace)
        left = serving(workspace)
        if not left or left.key not in {model.key for model in history.models}:
            raise MVRAGError(f"{workspace.root} serves no promoted model, so it has no earlier one to go back to.")
        history.promoted = [entry for entry in history.promoted if entry["key"] != left.key]
        history.rolled_back.append(_name(left.key))
        if not (earlier := serving(workspace, history)):
            raise MVRAGError(f"{workspace.root} has no earlier model that is whole, so the current one stays.")
        history.write(workspace)
        workspace.write_manifest("promoted_model", Manifest([earlier], {"promoted": False, "verdict": "Rolled back."}))
    return model_source(workspace, earlier)
