"""Which trained model a work folder offers. A candidate replaces it only by beating it on the same cases."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from statistics import fmean

from mvrag.common import MVRAGError
from mvrag.config import PromotionSettings
from mvrag.store import Checkpoint, Facts, Item, Manifest, Workspace
from mvrag.store.workspace import PROMOTIONS, atomic_text

log = logging.getLogger(__name__)
CaseScores = Callable[[Item[Checkpoint]], dict[str, dict[str, float]]]
"""A model → its metrics on each unseen case of the current benchmark."""


@dataclass
class History:
    promoted: list[Facts] = field(default_factory=list)
    """Oldest first. The last is the current model."""
    rolled_back: list[str] = field(default_factory=list)
    """These are never promoted again, or the next scheduled run would undo the rollback."""

    @classmethod
    def read(cls, workspace: Workspace) -> "History":
        path = workspace.root / PROMOTIONS
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def write(self, workspace: Workspace) -> None:
        with atomic_text(workspace.root / PROMOTIONS) as file:
            json.dump(asdict(self), file, indent=2)

    @property
    def current(self) -> Item[Checkpoint] | None:
        return Item("model", self.promoted[-1]["key"], "reused", self.promoted[-1]["facts"]) if self.promoted else None


def promote(
    workspace: Workspace, settings: PromotionSettings, candidate: Item[Checkpoint], scores_of: CaseScores
) -> Manifest[Checkpoint]:
    history = History.read(workspace)
    current = history.current
    if current is None:
        wins, verdict = True, "Promoted: it is the first model."
    elif candidate.key == current.key:
        wins, verdict = False, "The candidate is already the promoted model."
    elif candidate.key.rpartition("/")[2] in history.rolled_back:
        wins, verdict = False, "Refused: this candidate was rolled back."
    elif not workspace.folder(current.key).exists():
        wins, verdict = True, "Promoted: the current model's files are gone."
    else:
        new = scores_of(candidate)
        try:
            old = scores_of(current)
        except MVRAGError as error:
            remedy = f"Mend that, or delete {PROMOTIONS} to start afresh."
            raise MVRAGError(f"The promoted model cannot be scored: {error}. {remedy}") from error
        wins, verdict = _compare(settings, new, old)
    log.info("%s", verdict)
    if wins:
        history.promoted.append({"key": candidate.key, "facts": candidate.facts, "verdict": verdict})
        history.write(workspace)
    offered = candidate if wins or current is None else current
    model = Item("model", offered.key, "computed" if wins else "reused", offered.facts)
    return Manifest([model], {"promoted": wins, "verdict": verdict})


def _compare(settings: PromotionSettings, new: dict[str, Facts], old: dict[str, Facts]) -> tuple[bool, str]:
    metric = settings.metric
    cases = [case for case in new if metric in new[case] and metric in old.get(case, {})]
    if not cases:
        found = sorted({name for scores in new.values() for name in scores})
        raise MVRAGError(f"No benchmark case has a {metric} score. Set promotion.metric to one of: {', '.join(found)}.")
    ours, theirs = (fmean(scores[case][metric] for case in cases) for scores in (new, old))
    wins = ours - theirs > settings.min_gain
    outcome = "Promoted" if wins else "Refused"
    return wins, f"{outcome}: {metric} {ours:.3f} against the current model's {theirs:.3f}, on {len(cases)} cases."


def roll_back(workspace: Workspace) -> str:
    """Returns the folder of the model that is current afterwards."""
    with workspace.exclusive():
        history = History.read(workspace)
        if len(history.promoted) < 2:
            raise MVRAGError(f"{workspace.root} has no earlier promoted model to go back to.")
        # Without its folder's name, so that `mvrag gc` may free it.
        history.rolled_back.append(history.promoted.pop()["key"].rpartition("/")[2])
        history.write(workspace)
    return str(workspace.folder(history.promoted[-1]["key"]))
