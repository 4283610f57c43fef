"""Two runs against each other, paired on the unseen cases that both scored in the same way."""

from collections.abc import Iterator
from statistics import fmean

from mvrag.common import one_line
from mvrag.common.text import aligned
from mvrag.config.uses import shown_value
from mvrag.evaluation.intervals import bootstrap
from mvrag.evaluation.report.comparison import differing_settings, shared_scores
from mvrag.evaluation.report.record import as_earlier
from mvrag.evaluation.report.verdict import verdict
from mvrag.evaluation.scoring.metrics import columns
from mvrag.store import Facts

SHOWN_CASES = 5
_DATA = ("objects", "aesthetic_subset", "image_classes", "class_subset", "corpus")


def _sizes(record: Facts) -> dict[str, int]:
    return {stage["asset"]: stage["kept"] for stage in record["funnel"] if stage["asset"] in _DATA}


def _unseen(record: Facts) -> int:
    return sum(case["split"] == "unseen" for case in record["cases"].values())


def compare_runs(first: Facts, second: Facts) -> Facts:
    """From their records. Each pair is in their order, and each difference is the second minus the first."""
    earlier, shown = as_earlier(first), columns(second.get("own_metrics", {}))
    metrics: dict[str, Facts] = {}
    for metric, pairs in shared_scores(second, earlier).items():
        cases = dict(sorted(pairs.items()))
        means = list(map(fmean, zip(*cases.values(), strict=True)))
        difference = bootstrap([new - old for old, new in cases.values()])
        metrics[metric] = {"means": means, "difference": difference, "cases": cases}
        metrics[metric] |= {"digits": shown[metric].digits, "higher_is_better": shown[metric].higher_is_better}
    before, after = _sizes(first), _sizes(second)
    result: Facts = {
        "runs": [first["name"], second["name"]],
        "settings": differing_settings(second, earlier),
        "items": {name: (before[name], size) for name, size in after.items() if before.get(name, size) != size},
        "same_model": first["run"]["model"]["revision"] == second["run"]["model"]["revision"],
        "unseen_cases": [_unseen(first), _unseen(second)],
        "metrics": metrics,
        "verdict": None,
        "moved": None,
    }
    for finding in verdict(second | {"earlier": earlier}):
        if finding.id == "earlier" and (contrast := finding.contrast):
            digits, gains = contrast.column.digits, sorted(contrast.gains.items(), key=lambda one: one[1])
            worse, better = ({c: gain for c, gain in gains if sign * round(gain, digits) > 0} for sign in (-1, 1))
            result["moved"] = {"by": contrast.column.label, "digits": digits, "worse": worse, "better": better}
            claims = {"good": "{} beats {}.", "bad": "{} is worse than {}."}
            claim = claims.get(finding.tone, "It is not clear whether {} beats {}.")
            result["verdict"] = f"{claim.format(second['name'], first['name'])} {contrast.evidence()}"
    return result


def comparison_lines(result: Facts) -> Iterator[str]:
    names = result["runs"]
    if result["verdict"]:
        yield f"{result['verdict']}\n"
    rows = [[name, *map(shown_value, pair)] for name, pair in result["settings"].items()]
    if not rows:
        yield "No setting differs" + ("." if result["same_model"] else ", so the data or the software does.")
    rows += [[f"items in {name}", *map(str, pair)] for name, pair in result["items"].items()]
    yield from aligned([["differs", *names], *rows]) if rows else ()
    yield ""
    if not result["metrics"]:
        counts = " and ".join(map(str, result["unseen_cases"]))
        yield f"Of their {counts} unseen cases, they share none with the same truth and the same scoring model."
        return
    rows = [["metric", "shared cases", *names, "difference", "95% interval"]]
    for metric, one in result["metrics"].items():
        found, digits = one["difference"], one["digits"]
        interval = "" if found["low"] is None else f"{found['low']:+.{digits}f} to {found['high']:+.{digits}f}"
        label = metric if one["higher_is_better"] else f"{metric} (lower is better)"
        means = (f"{mean:.{digits}f}" for mean in one["means"])
        rows.append([label, str(found["n"]), *means, f"{found['value']:+.{digits}f}", interval])
    yield from aligned(rows)
    if not (moved := result["moved"]):
        return
    for way in ("worse", "better"):
        cases = sorted(moved[way].items(), key=lambda one: -abs(one[1]))
        most = f". The {SHOWN_CASES} that moved most" if len(cases) > SHOWN_CASES else ""
        yield f"\nCases that are {way} in {names[1]}, by {moved['by']}: {len(cases)}{most}"
        yield from (f"{gain:+9.{moved['digits']}f}  {one_line(case)}" for case, gain in cases[:SHOWN_CASES])
