"""Asset checks."""

from itertools import islice

import dagster as dg

from .project import Project, user_errors

MAX_DROPPED_SHARE = 0.2
LISTED_LEAKS = 20


@dg.asset_check(asset="generations", blocking=True, required_resource_keys={"project"})
def no_leakage(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    """No benchmark photo or copy of one is a reference or is trained on, and no unseen concept is trained on."""
    from mvrag.evaluation.checks.leakage import leaks

    project: Project = context.resources.project
    with user_errors():
        found = list(islice(leaks(project.store, project.config, project.read), LISTED_LEAKS))
    return dg.AssetCheckResult(passed=not found, description=found[0] if found else None, metadata={"leaks": found})


@dg.asset_check(asset="eval_scores", required_resource_keys={"project"})
def quality(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    """On unseen concepts, the model beats the text alone, unrelated references and the trivial baselines."""
    from mvrag.evaluation.checks.contest import deciding_metric, gains

    project: Project = context.resources.project
    with user_errors():
        metric = deciding_metric(project.config, project.read("benchmark"))
        found = gains(project.read("eval_scores"), metric)
    unbeaten = [name for name, gain in found.items() if gain["value"] <= 0]
    verdict = f"does not beat {', '.join(unbeaten)}" if unbeaten else "beats every control" if found else "has no score"
    return dg.AssetCheckResult(
        passed=bool(found) and not unbeaten,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"On unseen concepts, by {metric}, the model {verdict}.",
        metadata={f"gain over {name}": gain["value"] for name, gain in found.items()},
    )


def _few_dropped(asset: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(asset=asset, name="few_dropped", required_resource_keys={"project"})
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """At most a fifth of the files are unusable. More points to a fault in the source."""
        counts = context.resources.project.workspace.headers()[asset]["counts"]
        share = (counts["rejected"] + counts["failed"]) / sum(counts.values())
        return dg.AssetCheckResult(
            passed=share <= MAX_DROPPED_SHARE,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"{share:.0%} of the items of {asset} were dropped.",
            metadata={"dropped_share": share},
        )

    return check


CHECKS = [no_leakage, quality, *map(_few_dropped, ("objects", "renders", "image_classes", "corpus"))]
