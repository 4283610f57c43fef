"""FID and IS, which score a method's views of all cases together."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mvrag.common import digest
from mvrag.evaluation.pictures import Vectors
from mvrag.evaluation.scoring.metrics import OUR_METRICS, RERENDERED, SetMetric
from mvrag.evaluation.scoring.networks import Networks
from mvrag.store import Facts, Job, Store, Task

# A bootstrap would repeat pictures, which inflates FID. So the intervals come from leaving out groups of cases.
JACKKNIFE_GROUPS = 8
Cases = list[tuple[list[str], list[str]]]
"""For each case, the keys of its views and of its photos."""


def _scores(vectors: Vectors, cases: Cases) -> dict[str, float]:
    views, photos = (vectors.of([key for case in cases for key in case[side]]) for side in (0, 1))
    scores = {name: kind.score_set(views, photos) for name, kind in OUR_METRICS.items() if issubclass(kind, SetMetric)}
    return {name: score for name, score in scores.items() if score is not None}


def _with_jackknife(vectors: Vectors, source: Cases, out: Path) -> Facts:
    groups = JACKKNIFE_GROUPS if len(source) >= JACKKNIFE_GROUPS else 0
    without = [
        _scores(vectors, [case for index, case in enumerate(source) if index % groups != group])
        for group in range(groups)
    ]
    views, photos = (sum(len(case[side]) for case in source) for side in (0, 1))
    return {
        metric: {"value": value, "without": [one[metric] for one in without], "n": len(source), "views": views}
        | ({"photos": photos} if metric == "fid" else {})
        for metric, value in _scores(vectors, source).items()
    }


def score_sets(
    store: Store,
    networks: Networks,
    groups: Mapping[str, Mapping[str, list[str]]],
    keys: Mapping[tuple[str, str], list[list[str]]],
) -> Facts:
    """Group → method → metric → score. `keys` gives a method's views, novel views and photos of a case."""
    wanted: dict[tuple[str, str, str], Cases] = {}
    for group, methods in groups.items():
        for method, cases in methods.items():
            for side, suffix in enumerate(("", RERENDERED)):
                pictures = (keys[method, case] for case in cases)
                if chosen := [(one[side], one[2]) for one in pictures if one[side]]:
                    wanted[group, method, suffix] = chosen
    key = [networks.used["inception"]["revision"], JACKKNIFE_GROUPS]
    task = Task("set_scores", partial(_with_jackknife, networks.vectors["inception"]), key)
    items = store.map(task, (Job(name[1], cases, cases) for name, cases in wanted.items()))
    sets: Facts = {}
    for ((group, method, suffix), scored), item in zip(wanted.items(), items, strict=True):
        # Scores are paired only if they share this.
        against = digest([[len(views), photos] for views, photos in scored])
        found = {metric + suffix: score | {"against": against} for metric, score in item.facts.items()}
        sets.setdefault(group, {}).setdefault(method, {}).update(found)
    return sets
