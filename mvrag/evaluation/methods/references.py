"""The photos that each case may take as references, and the choices among them that the ablations make."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mvrag.benchmark.cases import MAX_POOL, MAX_SCORED_PHOTOS, scored_photos
from mvrag.common import Failed, MVRAGError
from mvrag.config import Config, RetrievalSettings
from mvrag.evaluation.duplicates import copies_among
from mvrag.evaluation.pictures import all_views_of
from mvrag.retrieval.bm25 import MAX_PROMPT_LENGTH
from mvrag.retrieval.choice import POOL, choose
from mvrag.retrieval.stage import retriever_for
from mvrag.retrieval.web import WebPhotos, exact_ones
from mvrag.sources.photos.fetching import PhotoFetcher, impatient, without_download
from mvrag.store import Case, Facts, Item, Job, Manifest, Photo, Store, Task
from mvrag.store.records import Index
from mvrag_model.cameras import VIEW_COUNT

ByCase = dict[str, list[Photo]]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidates:
    relevant: dict[str, list[Photo]]
    """By case, best first."""
    unrelated: dict[str, list[Photo]]
    withheld: int
    """How many photos were passed over because they are scored against."""
    from_views: frozenset[str] = frozenset()
    """The cases whose references are views of their own object."""


def _other_views(store: Store, case: Item[Case]) -> list[Photo]:
    """The renders of its object from cameras other than the four that are scored against."""
    if not (key := case.facts["true_views"]):
        return []
    views = all_views_of(store, key)
    scored = {view.key for view in views[:VIEW_COUNT]}
    return [
        Photo(id=f"{case.id}, view {index}", key=view.key, caption=case.facts["caption"], file=str(view.place))
        for index, view in enumerate(views)
        if view.key not in scored
    ]


def _retrieved(
    store: Store,
    stage: str,
    key: Any,
    prompts: Mapping[str, str],
    find: Callable[[str], tuple[list[Photo], bool]],
    fetcher: PhotoFetcher,
) -> dict[str, list[Photo]]:
    """By case. `find` also tells whether a fault of the network has left too few, so that the next run tries again."""
    unsettled: dict[str, list[Photo]] = {}

    def retrieve(prompt: str, out: Path) -> Facts:
        hits, cut_short = find(prompt[:MAX_PROMPT_LENGTH])
        if not hits:
            log.info("No photo passes the gate for %r", prompt)
        if cut_short:
            unsettled[prompt] = hits
            raise Failed("Some downloads failed.")
        return {"hits": hits}

    found = {}
    task = Task(stage, retrieve, key, version=2)
    for item in store.map(task, (Job(name, one, one) for name, one in prompts.items())):
        if not item.usable and prompts[item.id] not in unsettled:
            raise Failed(item.reason)
        hits = item.facts["hits"] if item.usable else unsettled[prompts[item.id]]
        # Asked for again, so that gc keeps the downloads, and one that has gone comes back.
        found[item.id] = list(fetcher.arrived(map(without_download, hits)))
    return found


def _from_corpus(store: Store, config: Config, index: Manifest[Index], prompts: Mapping[str, str]) -> ByCase:
    deep = _deep(config, MAX_POOL)
    with closing(retriever_for(deep, store.workspace).open(index.items[0])) as retriever:
        retriever.fetcher = fetcher = PhotoFetcher(store, impatient(config.download))

        def find(prompt: str) -> tuple[list[Photo], bool]:
            fetcher.problems.clear()
            hits = retriever.references(prompt)
            return hits, len(hits) < deep.references and fetcher.may_yet_arrive

        return _retrieved(store, "retrievals", [retriever.index_key, deep.model_dump()], prompts, find, fetcher)


def _from_web(store: Store, config: Config, prompts: Mapping[str, str]) -> ByCase:
    deep = _deep(config, max(POOL, config.retrieval.references))
    web = WebPhotos(store, deep, config.download)

    def find(prompt: str) -> tuple[list[Photo], bool]:
        hits = list(islice(web.usable(prompt), deep.references))
        return hits, len(hits) < deep.references and web.cut_short

    return _retrieved(store, "web_retrievals", deep.model_dump(), prompts, find, web.fetcher)


def _deep(config: Config, wanted: int) -> RetrievalSettings:
    # The held-out photos are taken out afterwards, so that one case's search does not depend on the others.
    return config.retrieval.changed(references=wanted + MAX_SCORED_PHOTOS, choice="top")


def _chosen_first(store: Store, settings: RetrievalSettings, by_case: ByCase) -> ByCase:
    """The photos that `mvrag generate` would choose, then the rest."""
    if settings.choice == "top":
        return by_case

    def chosen(photos: list[Photo], out: Path) -> Facts:
        return {"keys": [photo["key"] for photo in choose(store.workspace.root, photos, settings)]}

    jobs = (Job(name, [[p["key"], p["score"]] for p in photos], photos) for name, photos in by_case.items())
    ordered = {}
    for item in store.map(Task("reference_choices", chosen, settings.references), jobs):
        if not item.usable:
            raise MVRAGError(item.reason)
        photos, keys = by_case[item.id], item.facts["keys"]
        # With too few to choose, the rest are near-duplicates.
        rest = [photo for photo in photos if photo["key"] not in keys and len(keys) == settings.references]
        ordered[item.id] = [photo for photo in photos if photo["key"] in keys] + rest
    return ordered


def find_candidates(store: Store, config: Config, index: Manifest[Index], benchmark: Manifest[Case]) -> Candidates:
    cases = {case.id: case.facts for case in benchmark.items}
    withheld: set[str] = set()

    def allowed(*groups: ByCase) -> list[ByCase]:
        offered = [photo for by_case in groups for photos in by_case.values() for photo in photos]
        withheld.update(copies_among(store, offered, scored_photos(benchmark)))
        return [
            {name: [p for p in photos if p["key"] not in withheld][:MAX_POOL] for name, photos in by_case.items()}
            for by_case in groups
        ]

    prompts = {name: case["caption"] for name, case in cases.items() if case["pool"] is None}
    pools, retrieved, unrelated = allowed(
        {name: case["pool"] or [] for name, case in cases.items()},
        _from_corpus(store, config, index, prompts),
        {name: case["unrelated"] for name, case in cases.items()},
    )
    if config.retrieval.web:
        exact = {name: sum(not photo.get("near") for photo in photos) for name, photos in retrieved.items()}
        short = {name: prompts[name] for name, count in exact.items() if count < config.retrieval.references}
        for name, photos in allowed(_from_web(store, config, short))[0].items():
            known = {photo["key"] for photo in retrieved[name]}
            retrieved[name] = exact_ones(retrieved[name], [photo for photo in photos if photo["key"] not in known])
    relevant = pools | _chosen_first(store, config.retrieval, retrieved)
    # From the text alone, a held-out object would say nothing about the adapter.
    lacking = (case for case in benchmark.items if case.facts["split"] == "unseen" and not relevant[case.id])
    own = {case.id: views for case in lacking if (views := _other_views(store, case))}
    return Candidates(relevant | own, unrelated, len(withheld), frozenset(own))


def by_variance(vectors: np.ndarray, count: int, *, alike: bool) -> list[int]:
    """`count` rows of unit vectors: the most or least alike pair, then whichever row keeps the set so."""
    distance = (1 - vectors @ vectors.T) * (1 if alike else -1)
    pairs = distance + np.diag(np.full(len(vectors), np.inf))
    chosen = [int(row) for row in np.unravel_index(pairs.argmin(), pairs.shape)]
    while len(chosen) < count:
        chosen.append(int(pairs[chosen].max(axis=0).argmin()))
    return sorted(chosen)
