"""Scores of each generation against its case's true views, held-out photos and prompt, and of all cases together."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mvrag.common import MVRAGError, digest
from mvrag.config import Config
from mvrag.evaluation.freshness import made_from, require_fresh
from mvrag.evaluation.methods.generators import mean_view
from mvrag.evaluation.methods.names import TRIVIAL, compared_cases
from mvrag.evaluation.pictures import Picture, Vectors, embed, ground_truth, keys_of, novel_views_of, views_of
from mvrag.evaluation.scoring.metric import Column, Metric, Sample
from mvrag.evaluation.scoring.metrics import OUR_METRICS, RERENDERED, OurMetric, SetMetric, our_metrics, own_metrics
from mvrag.evaluation.scoring.networks import Networks
from mvrag.models.files import TRANSFORMERS_FILES
from mvrag.store import (
    Case,
    Choice,
    Cost,
    Facts,
    Item,
    Job,
    Manifest,
    Model,
    Needs,
    Result,
    Store,
    Summary,
    Survey,
    Task,
    Work,
)

SCORES, OWN_SCORES = "eval_scores", "own_scores"
# Methods that every case has.
METHODS = 6
# A bootstrap would repeat pictures, which inflates FID. So the intervals come from leaving out groups of cases.
JACKKNIFE_GROUPS = 8
Cases = list[tuple[list[str], list[str]]]
"""For each case, the keys of its views and of its photos."""


def _method_and_case(row: Item[Result]) -> tuple[str, str]:
    return row.facts["method"], row.facts["case"]


def _applied(
    metrics: Iterable[tuple[str, OurMetric]], sample: Sample, novel: list[Picture]
) -> Iterator[tuple[str, OurMetric, Sample]]:
    """Each score that a sample gets. Those against photos are also taken of the reconstruction's novel views."""
    # Copies, so that their decoded pixels do not outlive the scoring.
    sample, rerendered = replace(sample), replace(sample, views=novel)
    for name, metric in metrics:
        if metric.applies_to(sample):
            yield name, metric, sample
        if metric.against == "photos" and metric.applies_to(rerendered):
            yield name + RERENDERED, metric, rerendered


def _score(metrics: dict[str, OurMetric], source: tuple[Sample, list[Picture]], out: Path) -> Result:
    scores = {name: metric.score(sample) for name, metric, sample in _applied(metrics.items(), *source)}
    return {"scores": {name: float(score) for name, score in scores.items() if score is not None}}


def _score_own(name: str, metric: Metric, source: Sample, out: Path) -> Result:
    score = metric.score(replace(source)) if metric.applies_to(source) else None
    if score is not None and not math.isfinite(score):
        raise MVRAGError(f"{name} scores {source.prompt!r} as {score}. Return a finite number, or None.")
    return {"scores": {} if score is None else {name: float(score)}}


def _novel_views(
    store: Store, config: Config, generations: Manifest[Result], built: Manifest[Result]
) -> dict[tuple[str, str], list[Picture]]:
    if not built.rows:
        return {}
    # Views that yield no object count as an empty scene. Leaving them out would reward the worst failures.
    empty = views_of(store, mean_view(store, [], config.render.size).key)
    solved = (row for row in built.rows if row.state != "failed")
    novel = {_method_and_case(row): novel_views_of(store, row.key) if row.usable else empty for row in solved}
    cases = {case for _, case in novel}
    # A trivial baseline has no shape, and shows its own views from every side.
    trivial = (row for row in generations.items if row.facts["method"] in TRIVIAL and row.facts["case"] in cases)
    return novel | {_method_and_case(row): views_of(store, row.key) for row in trivial}


def scoring_needs(config: Config, survey: Survey) -> Needs:
    settings, cases = config.evaluation, survey.size("benchmark").rows
    yield Work(SCORES, cases, Cost(serial=2), "case")
    own = own_metrics(settings)
    for name, metric in own.items():
        yield from (Choice("evaluation.metrics", name), Work(OWN_SCORES, METHODS * cases, metric.cost))
    for metric in (*our_metrics(settings).values(), *own.values()):
        yield from metric.models()
        yield from metric.credentials()
    if settings.segment_photos:
        yield Model("evaluation.segmentation.detector", settings.segmentation.detector, files=TRANSFORMERS_FILES)
        yield Model("evaluation.segmentation.segmenter", settings.segmentation.segmenter, files=TRANSFORMERS_FILES)


def _prepared(
    store: Store, config: Config, samples: Sequence[tuple[Sample, list[Picture]]]
) -> tuple[Task[Result], Networks]:
    """With every metric whose network can be had, and the vectors that they read."""
    networks = Networks(store, config, {metric.network for metric in our_metrics(config.evaluation).values()})
    # A stored item's key names only the networks, so it has all the scores that they give.
    settings = config.evaluation
    metrics = {name: kind(settings) for name, kind in OUR_METRICS.items() if kind.network not in networks.missing}
    for network, encoder in networks.encoders.items():
        users = [(name, metric) for name, metric in metrics.items() if metric.network == network]
        read = [metric.embeds(one) for sample in samples for _, metric, one in _applied(users, *sample)]
        pictures, texts = [picture for some, _ in read for picture in some], [text for _, some in read for text in some]
        networks.vectors[network] = embed(store, encoder, pictures, texts)
    for metric in metrics.values():
        metric.networks = networks
    key = {name: model["revision"] for name, model in networks.used.items() if name != SetMetric.network}
    return Task(SCORES, partial(_score, metrics), key), networks


def score_generations(
    store: Store,
    config: Config,
    benchmark: Manifest[Case],
    generations: Manifest[Result],
    reconstructions: Manifest[Result],
) -> Manifest[Result]:
    """A row for each generation. FID and IS, which score sets, are in the summary."""
    cases = {case.id: case.facts for case in benchmark.items}
    made = {_method_and_case(item): item for item in generations.items}
    scored = {case for _, case in made}
    truths = ground_truth(store, config, [case for case in benchmark.items if case.id in scored])
    novel = _novel_views(store, config, generations, reconstructions)
    samples, keys = {}, {}
    for (method, case), item in made.items():
        one = Sample(cases[case]["caption"], views_of(store, item.key), *truths[case])
        more = novel.get((method, case), [])
        samples[method, case] = one, more
        keys[method, case] = list(map(keys_of, (one.views, more, one.photos, one.true_views)))
    task, networks = _prepared(store, config, list(samples.values()))
    shown = {}
    rows = store.map(task, (Job(made[name].id, [one[0].prompt, *keys[name]], one) for name, one in samples.items()))
    for name, metric in own_metrics(config.evaluation).items():
        jobs = (Job(name, [one.prompt, keys[at][0], keys[at][2:]], one) for at, (one, _) in samples.items())
        task = Task(OWN_SCORES, partial(_score_own, name, metric), [name, metric.fingerprint()])
        rows = [_joined(*pair) for pair in zip(rows, store.map(task, jobs), strict=True)]
        networks.used[name] = {"source": name, "revision": metric.fingerprint()}
        shown[name] = Column.of(type(metric), name)._asdict()
    labels = (Result(method=method, case=case, split=cases[case]["split"]) for method, case in made)
    rows = [row.with_facts(label) for row, label in zip(rows, labels, strict=True)]
    shapes = {
        _method_and_case(row): row.facts["shape"]["scores"] for row in reconstructions.rows if "shape" in row.facts
    }
    for index, row in enumerate(rows):
        if row.usable and (shape := shapes.get(_method_and_case(row))):
            rows[index] = row.with_facts({"scores": row.facts["scores"] | shape})
    sets: Facts = {}
    if "inception" in networks.vectors:
        with_photos = [row.facts for row in rows if row.facts["split"] == "unseen" and truths[row.facts["case"]].photos]
        sets = score_sets(store, networks, compared_cases(generations.facts["methods"], with_photos), keys)
    whole = sum(not isinstance(photo.place, str) for truth in truths.values() for photo in truth.photos)
    summary = Summary(models=networks.used, not_computed=networks.missing, own_metrics=shown, sets=sets)
    return Manifest(rows, summary | {"whole_photos": whole})


def score_all(
    store: Store,
    config: Config,
    benchmark: Manifest[Case],
    generations: Manifest[Result],
    reconstructions: Manifest[Result],
) -> Manifest[Result]:
    upstream: dict[str, Manifest] = {
        "benchmark": benchmark,
        "generations": generations,
        "reconstructions": reconstructions,
    }
    require_fresh(**upstream)
    scores = score_generations(store, config, benchmark, generations, reconstructions)
    return Manifest(scores.rows, scores.facts | made_from(**upstream))


def _joined(row: Item[Result], own: Item[Result]) -> Item[Result]:
    if not own.usable:
        raise MVRAGError(f"{own.id} gave no score for {row.id}: {own.reason}")
    row = row.with_facts({"scores": row.facts["scores"] | own.facts["scores"]})
    return replace(row, state="computed") if own.state == "computed" else row


def _set_scores(vectors: Vectors, cases: Cases) -> dict[str, float]:
    views, photos = (vectors.of([key for case in cases for key in case[side]]) for side in (0, 1))
    scores = {name: kind.score_set(views, photos) for name, kind in OUR_METRICS.items() if issubclass(kind, SetMetric)}
    return {name: score for name, score in scores.items() if score is not None}


def _with_jackknife(vectors: Vectors, source: Cases, out: Path) -> Facts:
    groups = JACKKNIFE_GROUPS if len(source) >= JACKKNIFE_GROUPS else 0
    kept = ([case for index, case in enumerate(source) if index % groups != group] for group in range(groups))
    without = [_set_scores(vectors, cases) for cases in kept]
    views, photos = (sum(len(case[side]) for case in source) for side in (0, 1))
    scores = {}
    for metric, value in _set_scores(vectors, source).items():
        score = {"value": value, "without": [one[metric] for one in without], "n": len(source), "views": views}
        scores[metric] = score | ({"photos": photos} if metric == "fid" else {})
    return scores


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
