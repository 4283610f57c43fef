"""Judges a model by its scores on the unseen cases: against the controls, and against the model that serves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from mvrag.common import MVRAGError
from mvrag.config import Config, PromotionSettings
from mvrag.evaluation.checks.exposure import trained_cases
from mvrag.evaluation.gains import COUNTERPARTS, gains, unbeaten, unseen_scores
from mvrag.evaluation.intervals import CAUTIOUS_LEVEL, MIN_CASES, cautious_interval
from mvrag.evaluation.methods.names import UNTUNED
from mvrag.evaluation.methods.stage import Generations
from mvrag.evaluation.report.promotion import show_promotions
from mvrag.evaluation.scoring.metric import Column, Metric
from mvrag.evaluation.scoring.metrics import columns, own_metrics
from mvrag.evaluation.scoring.stage import score_generations
from mvrag.store import Case, Checkpoint, Item, Manifest, Store
from mvrag.store.promoted import is_untuned
from mvrag.store.workspace import model_source
from mvrag.training.promotion import Decision, promote


def deciding_metric(config: Config, benchmark: Manifest[Case]) -> str:
    """promotion.metric, except that DINOv2 compares with whichever the benchmark has: photos or true views."""
    metric = config.promotion.metric
    known: dict[str, Column | Metric] = {**columns({}), **own_metrics(config.evaluation)}
    if metric in known and not known[metric].higher_is_better:
        raise MVRAGError(f"promotion.metric is {metric}, for which lower is better. Choose another, such as dinov2.")
    if metric not in COUNTERPARTS:
        return metric
    needs, counterpart = COUNTERPARTS[metric]
    has_it = any(case.facts.get(needs) for case in benchmark.items if case.facts["split"] == "unseen")
    return metric if has_it else counterpart


def decide(
    settings: PromotionSettings,
    pairs: Sequence[tuple[float, float]],
    incumbent: str = UNTUNED,
    controls: Sequence[str] = (),
    left_out: Mapping[str, int] | None = None,
) -> Decision:
    """From the candidate's and the incumbent's score on each case, and the controls that the candidate did not beat."""
    found, missing = [], []
    if pairs:
        ours, theirs = map(fmean, zip(*pairs, strict=True))
        found.append(f"{settings.metric} {ours:.3f} against {theirs:.3f} for {incumbent}, on {len(pairs)} cases.")
    if len(pairs) < MIN_CASES:
        remedy = "Add concepts, or raise benchmark.held_out_share or benchmark.max_cases in a new work folder."
        missing.append(f"It takes {MIN_CASES} cases to tell a gain from luck, and {len(pairs)} count. {remedy}")
    else:
        low, high = cautious_interval([new - old for new, old in pairs])
        interval = f"The gain's {CAUTIOUS_LEVEL:.1%} interval, {low:+.3f} to {high:+.3f},"
        if low > settings.min_gain:
            found.append(f"{interval} lies above {settings.min_gain:g}.")
        else:
            missing.append(f"{interval} does not lie above promotion.min_gain, {settings.min_gain:g}.")
    if controls:
        missing.append(f"It fails the quality check, as it does not beat {', '.join(controls)}.")
    notes = [f"Left out, as {why}: {count}." for why, count in (left_out or {}).items() if count]
    if missing:
        notes.append(f"{incumbent[0].upper()}{incumbent[1:]} serves; `mvrag promote` overrides this.")
    return Decision(not missing, " ".join(["Refused:" if missing else "Promoted:", *found, *missing, *notes]))


def promote_if_better(
    store: Store,
    config: Config,
    benchmark: Manifest[Case],
    training_run: Manifest[Checkpoint],
    base_model: Manifest[Checkpoint],
) -> Manifest[Checkpoint]:
    [candidate], [base] = training_run.items, base_model.items
    unseen = [case for case in benchmark.items if case.facts["split"] == "unseen"]
    metric = deciding_metric(config, benchmark)

    def judge(incumbent: Item[Checkpoint]) -> Decision:
        # Not from eval_scores, which may be of a given checkpoint or an earlier run. If it is not, all this is cached.
        generations = Generations(store, config)
        scores = score_generations(
            store, config, benchmark, generations.defaults(candidate, base, unseen), Manifest([])
        )
        results = [row.facts for row in scores.items]
        if not (new := unseen_scores(results, "mvrag", metric)):
            names = ", ".join(sorted({name for row in scores.items for name in row.facts["scores"]}))
            raise MVRAGError(f"No benchmark case has a {metric} score. Set promotion.metric to one of: {names}.")
        models = (Path(model_source(store.workspace, model)) for model in (candidate, incumbent))
        trained = set().union(*(trained_cases(model, unseen) for model in models))
        trained |= {case.id for case in unseen if case.id in incumbent.facts.get("trained_cases", ())}
        fresh = [case for case in unseen if case.id not in trained]
        # Without references neither adapter plays a part.
        fair = [case for case in fresh if generations.references(case)]
        try:
            rows = generations.sample(incumbent, incumbent, generations.trials("mvrag", fair))["mvrag"]
        except MVRAGError as error:
            remedy = "Mend that, or run `mvrag rollback` or `mvrag promote`."
            raise MVRAGError(f"The promoted model cannot be scored: {error}. {remedy}") from error
        made = Manifest(rows, {"methods": {"mvrag": {"group": "main"}}})
        scored = score_generations(store, config, benchmark, made, Manifest([])).items if rows else []
        old = unseen_scores([row.facts for row in scored], "mvrag", metric)
        pairs = [(new[case], old[case]) for case in sorted(new.keys() & old.keys())]
        left_out = {
            "one of the models trained on them": len(trained),
            "they have no references": len(fresh) - len(fair),
            f"they have no {metric} score": len(fair) - len(pairs),
        }
        name = f"the {UNTUNED} model" if is_untuned(incumbent) else "the promoted model"
        return decide(config.promotion.changed(metric=metric), pairs, name, unbeaten(gains(results, metric)), left_out)

    result = promote(store.workspace, candidate, judge)
    show_promotions(store.workspace, result.facts)
    return result
