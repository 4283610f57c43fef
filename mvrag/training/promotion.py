"""Which model a work folder serves. A candidate replaces it only on evidence, or by hand."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from mvrag.common import MVRAGError
from mvrag.store import Checkpoint, Item, Manifest, Workspace
from mvrag.store.promoted import History, keep, keep_all, located, serving
from mvrag.store.workspace import model_source

log = logging.getLogger(__name__)


class Decision(NamedTuple):
    wins: bool
    text: str


Judge = Callable[[Item[Checkpoint]], Decision]
"""The incumbent → whether the candidate has shown itself better."""


def _name(key: str) -> str:
    return key.rpartition("/")[2]


def promote(
    workspace: Workspace, candidate: Item[Checkpoint], judge: Judge, *, by_hand: bool = False
) -> Manifest[Checkpoint]:
    """Its one row is the model that serves afterwards."""
    history = History.read(workspace)
    if history.current and not workspace.read_only:
        keep(workspace, history.current)
    if not (incumbent := serving(workspace)):
        raise MVRAGError(f"{workspace.root} has no starting checkpoint. Run `mvrag run base_model`.")
    if candidate.key == incumbent.key:
        verdict = Decision(False, "The candidate is already the promoted model.")
    elif _name(candidate.key) in history.rolled_back and not by_hand:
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
    row = replace(incumbent, id="model", state="computed" if verdict.wins else "reused")
    return Manifest([row], {"promoted": verdict.wins, "verdict": verdict.text})


def promote_by_hand(workspace: Workspace) -> str:
    """Promotes the last training run, whatever its scores. Returns its folder."""
    with workspace.exclusive():
        [candidate] = workspace.read_manifest("training_run").items
        result = promote(workspace, candidate, lambda _: Decision(True, "Promoted by hand."), by_hand=True)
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
