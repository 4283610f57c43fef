"""The model's gains over its controls on the unseen cases, as the quality check, promotion and the verdict see them."""

from collections.abc import Mapping, Sequence
from typing import Any

from mvrag.evaluation.intervals import paired_difference
from mvrag.evaluation.methods.names import CONTROLS
from mvrag.store import Facts

# Metric → what a case must have for it, and the metric that stands in otherwise.
COUNTERPARTS = {"dinov2": ("photos", "dinov2_views"), "dinov2_views": ("true_views", "dinov2")}
Results = Sequence[Mapping[str, Any]]


def with_counterpart(metric: str) -> list[str]:
    """A case counts by the last of these that it has, so that objects and photos both count."""
    return [COUNTERPARTS[metric][1], metric] if metric in COUNTERPARTS else [metric]


def unseen_scores(results: Results, method: str, metric: str) -> dict[str, float]:
    names = with_counterpart(metric)
    rows = (row for row in results if (row["method"], row["split"]) == (method, "unseen"))
    return {row["case"]: row["scores"][name] for row in rows for name in names if name in row["scores"]}


def gains(results: Results, metric: str) -> dict[str, Facts]:
    """Our method's paired gain over each control."""
    ours = unseen_scores(results, "mvrag", metric)
    found = {name: paired_difference(ours, unseen_scores(results, name, metric)) for name in CONTROLS}
    return {name: gain for name, gain in found.items() if gain}


def unbeaten(found: Mapping[str, Facts]) -> list[str]:
    """The controls by which the quality check fails."""
    return [name for name, gain in found.items() if not gain["value"] > 0]
