"""What two runs have in common, and how they differ. `earlier` is the other run's record, through `as_earlier`."""

from collections import defaultdict

from mvrag.config.uses import shown_value
from mvrag.evaluation.scoring.metrics import TO_PHOTOS, columns
from mvrag.store import Facts

# What stands for the name of a run that is no experiment.
_UNNAMED = ("latest", "previous", "earlier")


def differing_settings(record: Facts, earlier: Facts) -> dict[str, tuple[object, object]]:
    """Name → its earlier and its present value, among the settings that went into both runs."""
    now, then = record["run"].get("settings", {}), earlier.get("settings", {})
    return {name: (then[name], value) for name, value in now.items() if then.get(name, value) != value}


def shared_scores(record: Facts, earlier: Facts) -> dict[str, dict[str, tuple[float, float]]]:
    """Metric → case → our method's earlier and present score, on the unseen cases that both scored in the same way."""
    run, shown = record["run"], columns(record.get("own_metrics", {}))
    pairs: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    for row in (row for row in record["results"] if (row["method"], row["split"]) == ("mvrag", "unseen")):
        case = row["case"]
        if earlier["cases"].get(case) == record["cases"][case]["key"]:
            then = earlier["scores"].get(case, {})
            for metric in then.keys() & row["scores"].keys():
                pairs[metric][case] = then[metric], row["scores"][metric]

    def measured_alike(metric: str) -> bool:
        models = run["scoring_models"], earlier["models"]
        revisions = {used.get(shown[metric].model, {}).get("revision") for used in models}
        return len(revisions) == 1 and (metric not in TO_PHOTOS or run["segmented"] == earlier["segmented"])

    return {metric: pairs[metric] for metric in shown if metric in pairs and measured_alike(metric)}


def run_title(earlier: Facts) -> str:
    """For a sentence."""
    name = earlier.get("name") or "earlier"
    return f"the {name} run" if name in _UNNAMED else name


def run_label(run: Facts, values: dict[str, object]) -> str:
    """An experiment's name or a given checkpoint's, or else the first of the `values` that set the run apart."""
    if run.get("name") not in (None, *_UNNAMED):
        return run["name"]
    if "evaluation.checkpoint" in values or not values:
        return run["model"]["name"]
    first = [f"{name}={shown_value(value)}" for name, value in values.items()][:2]
    return ", ".join(first) + (f" and {len(values) - 2} more" if len(values) > 2 else "")
