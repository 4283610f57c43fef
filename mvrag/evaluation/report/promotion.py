"""Promotion is decided after the report is written, and can be undone. This keeps the published reports true."""

import json
import re

from mvrag.evaluation.report.pages import render
from mvrag.evaluation.report.record import RECORD
from mvrag.evaluation.report.verdict import promotion
from mvrag.store import Facts, Summary, Workspace
from mvrag.store.promoted import History
from mvrag.store.workspace import atomic_text

# Users' text in it is escaped, so it cannot end the match early.
_FINDING = re.compile(r'<li id="verdict-promotion".*?</li>', re.DOTALL)


def _standings(history: History, decision: Summary) -> dict[str, Facts]:
    """By the models' revisions."""
    found = {}
    if "candidate" in decision:
        found[decision["candidate"]] = {"state": "refused", "verdict": decision["verdict"]}
    for entry in history.promoted:
        state = "promoted" if entry is history.promoted[-1] else "replaced"
        found[entry["key"]] = {"state": state, "verdict": entry["verdict"]}
    found |= {name: {"state": "rolled_back", "verdict": ""} for name in history.rolled_back}
    return {key.rpartition("/")[2]: standing for key, standing in found.items()}


def show_promotions(workspace: Workspace, decision: Summary | None = None) -> None:
    """`decision` is the summary of `promoted_model`, if that is not yet written."""
    if workspace.read_only:
        return
    standings = _standings(History.read(workspace), decision or workspace.served.summary("promoted_model"))
    for file in workspace.root.glob(f"reports/*/{RECORD}"):
        try:
            record, page = json.loads(file.read_bytes()), file.with_name("index.html").read_text("utf-8")
        except OSError, ValueError:
            continue  # A damaged report is no reason to fail a promotion.
        standing = standings.get(record["run"]["model"]["revision"])
        if standing in (None, record.get("promotion")):
            continue
        record["promotion"] = standing
        # Only this line is drawn again: the figures take seconds.
        line = render("finding.html", finding=promotion(record))
        with atomic_text(file.with_name("index.html")) as new:
            new.write(line.join(_FINDING.split(page)))
        with atomic_text(file) as new:
            json.dump(record, new)
