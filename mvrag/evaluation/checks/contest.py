"""Judges a model by its scores on the unseen cases: against the controls, and against the promoted model."""

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.evaluation.intervals import paired_difference
from mvrag.evaluation.methods.names import CONTROLS, described
from mvrag.evaluation.methods.stage import Generations
from mvrag.evaluation.scoring.metric import Column, Metric
from mvrag.evaluation.scoring.metrics import columns, own_metrics
from mvrag.evaluation.scoring.stage import score_generations
from mvrag.store import Case, Checkpoint, Facts, Item, Manifest, Result, Store
from mvrag.training.promotion import promote

_COUNTERPARTS = {"dinov2": ("photos", "dinov2_views"), "dinov2_views": ("true_views", "dinov2")}


def deciding_metric(config: Config, benchmark: Manifest[Case]) -> str:
    """promotion.metric, except that DINOv2 compares with whichever the benchmark has: photos or true views."""
    metric = config.promotion.metric
    known: dict[str, Column | Metric] = {**columns({}), **own_metrics(config.evaluation)}
    if metric in known and not known[metric].higher_is_better:
        raise MVRAGError(f"promotion.metric is {metric}, for which lower is better. Choose another, such as dinov2.")
    if metric not in _COUNTERPARTS:
        return metric
    needs, counterpart = _COUNTERPARTS[metric]
    has_it = any(case.facts.get(needs) for case in benchmark.items if case.facts["split"] == "unseen")
    return metric if has_it else counterpart


def promote_if_better(
    store: Store, config: Config, benchmark: Manifest[Case], training_run: Manifest[Checkpoint]
) -> Manifest[Checkpoint]:
    unseen = [case for case in benchmark.items if case.facts["split"] == "unseen"]

    def scores_of(model: Item[Checkpoint]) -> dict[str, Facts]:
        generations, [base] = Generations(store, config), store.read("base_model").items
        own_base = base if model.facts["base"] == base.key else model
        rows = generations.sample(model, own_base, generations.trials("mvrag", unseen))["mvrag"]
        made = Manifest(rows, {"methods": described("mvrag")})
        scored = score_generations(store, config, benchmark, made, Manifest([]))
        return {row.facts["case"]: row.facts["scores"] for row in scored.items}

    settings = config.promotion.changed(metric=deciding_metric(config, benchmark))
    return promote(store.workspace, settings, training_run.items[0], scores_of)


def gains(scores: Manifest[Result], metric: str) -> dict[str, Facts]:
    """Our method's paired gain over each control."""

    def by_case(method: str) -> dict[str, float]:
        rows = (row.facts for row in scores.items if (row.facts["method"], row.facts["split"]) == (method, "unseen"))
        return {row["case"]: row["scores"][metric] for row in rows if metric in row["scores"]}

    ours = by_case("mvrag")
    return {name: gain for name in CONTROLS if (gain := paired_difference(ours, by_case(name)))}
