"""The photos that each case may take as references, and the choices among them that the ablations make."""

import logging
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvrag.benchmark.cases import MAX_POOL, MAX_SCORED_PHOTOS, scored_photos
from mvrag.config import Config
from mvrag.evaluation.duplicates import copies_among
from mvrag.evaluation.pictures import all_views_of
from mvrag.retrieval.bm25 import MAX_PROMPT_LENGTH
from mvrag.retrieval.stage import retriever_for
from mvrag.store import Case, Facts, Item, Job, Manifest, Photo, Store, Task
from mvrag.store.records import Index
from mvrag_model.cameras import VIEW_COUNT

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


def find_candidates(store: Store, config: Config, index: Manifest[Index], benchmark: Manifest[Case]) -> Candidates:
    # The held-out photos are taken out afterwards, so that one case's search does not depend on the others.
    deep = config.retrieval.changed(references=MAX_POOL + MAX_SCORED_PHOTOS)
    retriever = retriever_for(deep, store.workspace).open(index.items[0])

    def retrieve(prompt: str, out: Path) -> Facts:
        if not (hits := retriever.references(prompt[:MAX_PROMPT_LENGTH])):
            log.info("No photo passes the gate for %r", prompt)
        return {"hits": hits}

    task = Task("retrievals", retrieve, [retriever.index_key, deep.model_dump()], version=2)
    cases = {case.id: case.facts for case in benchmark.items}
    prompts = (Job(name, case["caption"], case["caption"]) for name, case in cases.items() if case["pool"] is None)
    relevant = {name: case["pool"] or [] for name, case in cases.items()}
    with closing(retriever):
        relevant |= {item.id: item.facts["hits"] for item in store.map(task, prompts)}
    unrelated = {name: case["unrelated"] for name, case in cases.items()}
    offered = [photo for group in (*relevant.values(), *unrelated.values()) for photo in group]
    withheld = copies_among(store, offered, scored_photos(benchmark))

    def allowed(by_case: dict[str, list[Photo]]) -> dict[str, list[Photo]]:
        return {name: [p for p in photos if p["key"] not in withheld][:MAX_POOL] for name, photos in by_case.items()}

    relevant = allowed(relevant)
    # From the text alone, a held-out object would say nothing about the adapter.
    lacking = (case for case in benchmark.items if case.facts["split"] == "unseen" and not relevant[case.id])
    own = {case.id: views for case in lacking if (views := _other_views(store, case))}
    return Candidates(relevant | own, allowed(unrelated), len(withheld), frozenset(own))


def by_variance(vectors: np.ndarray, count: int, *, alike: bool) -> list[int]:
    """`count` rows of unit vectors: the most or least alike pair, then whichever row keeps the set so."""
    distance = (1 - vectors @ vectors.T) * (1 if alike else -1)
    pairs = distance + np.diag(np.full(len(vectors), np.inf))
    chosen = [int(row) for row in np.unravel_index(pairs.argmin(), pairs.shape)]
    while len(chosen) < count:
        chosen.append(int(pairs[chosen].max(axis=0).argmin()))
    return sorted(chosen)
