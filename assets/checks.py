"""Asset checks."""

from itertools import islice
from typing import Any

import dagster as dg

from .project import Project, user_errors

MAX_DROPPED_SHARE = 0.2
LISTED_LEAKS = 20
TRAINED_ON = ["benchmark", "training_run", "multiview_shards", "class_shards", "renders", "image_classes"]


def _warning(passed: bool, text: str, metadata: dict[str, Any]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=passed, severity=dg.AssetCheckSeverity.WARN, description=text, metadata=metadata)


@dg.asset_check(asset="generations", additional_deps=TRAINED_ON, blocking=True)
def no_leakage(project: dg.ResourceParam[Project]) -> dg.AssetCheckResult:
    """No benchmark photo or copy of one is a reference or is trained on, and no unseen concept is trained on."""
    from mvrag.evaluation.checks.leakage import leaks

    with user_errors():
        found = list(islice(leaks(project.store("generations", *TRAINED_ON), project.config), LISTED_LEAKS))
    return dg.AssetCheckResult(passed=not found, description=found[0] if found else None, metadata={"leaks": found})


@dg.asset_check(asset="eval_scores", additional_deps=["benchmark"])
def quality(project: dg.ResourceParam[Project]) -> dg.AssetCheckResult:
    """On unseen concepts, the model beats its starting checkpoint, the text alone and the other controls."""
    from mvrag.evaluation.checks.contest import deciding_metric
    from mvrag.evaluation.gains import gains, unbeaten

    store = project.store("eval_scores", "benchmark")
    with user_errors():
        metric = deciding_metric(project.config, store.read("benchmark"))
        found = gains([row.facts for row in store.read("eval_scores").items], metric)
    ahead = unbeaten(found)
    verdict = f"does not beat {', '.join(ahead)}" if ahead else "beats every control" if found else "has no score"
    description = f"On unseen concepts, by {metric}, the model {verdict}."
    metadata = {f"gain over {name}": gain["value"] for name, gain in found.items()}
    return _warning(bool(found) and not ahead, description, metadata)


def _few_dropped(asset: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=asset, name="few_dropped")
    def check(project: dg.ResourceParam[Project]) -> dg.AssetCheckResult:
        """At most a fifth of the files are unusable. More points to a fault in the source."""
        counts = project.workspace.header(asset)["counts"]
        share = (counts["rejected"] + counts["failed"]) / max(1, sum(counts.values()))
        description = f"{share:.0%} of the items of {asset} were dropped."
        return _warning(share <= MAX_DROPPED_SHARE, description, {"dropped_share": share})

    return check


CHECKS = [no_leakage, quality, *map(_few_dropped, ("objects", "renders", "image_classes", "corpus"))]
