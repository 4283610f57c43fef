"""The cases that a model is evaluated on."""

import posixpath
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from mvrag.benchmark.files import DOWNLOADS, GivenConcept, download_benchmark, read_benchmark
from mvrag.common import MVRAGError, concept_key, digest, fraction_for
from mvrag.config import Config
from mvrag.config.evaluation import OOD_EVAL
from mvrag.sources.files import list_files
from mvrag.sources.photos.files import as_photo, by_concept
from mvrag.store import (
    Case,
    Cost,
    Item,
    Job,
    Manifest,
    Needs,
    Photo,
    Render,
    Size,
    Store,
    Summary,
    Survey,
    Task,
    Work,
    rejection,
)

STAGE = "benchmark"
MAX_SCORED_PHOTOS = 8
MAX_POOL = 24


@dataclass(frozen=True)
class HeldOut:
    """What training must not see: a concept by its name, and a file by its content, under any name."""

    concepts: frozenset[str]
    contents: frozenset[str]

    @classmethod
    def of(cls, benchmark: Manifest[Case]) -> "HeldOut":
        unseen = [case for case in benchmark.items if case.facts["split"] == "unseen"]
        names = {name for case in unseen for name in (case.id, concept_key(case.facts["caption"]))}
        photos = scored_photos(benchmark) + [photo for case in unseen for photo in case.facts["pool"] or []]
        objects = {content for case in unseen if (content := case.facts["object_content"])}
        return cls(frozenset(names), frozenset({photo["key"] for photo in photos} | objects))

    def has(self, name: str, content: str) -> bool:
        return content in self.contents or concept_key(name) in self.concepts


def scored_photos(benchmark: Manifest[Case]) -> list[Photo]:
    return [photo for case in benchmark.items for photo in case.facts["photos"]]


def benchmark_needs(config: Config, survey: Survey) -> Needs:
    settings = config.benchmark
    count = settings.max_cases + settings.known_cases
    if settings.folder:
        count = len(set(map(posixpath.dirname, list_files(settings.folder, "benchmark"))))
    elif settings.dataset:
        yield Work(DOWNLOADS, 1, Cost(download=1000, disk=1000, requests=2000))
    yield from (Size(count), Work(STAGE, count, Cost(), "case"))


def choose_cases(store: Store, config: Config, corpus: Manifest[Photo]) -> Manifest[Case]:
    renders: Manifest[Render] = store.read("renders", if_any=True)
    settings, in_corpus = config.benchmark, by_concept(corpus.items)
    objects = {concept_key(item.facts["caption"]): item for item in reversed(renders.items)}
    facts: Summary = {"source": "A held-out share of the data", "references": "corpus", "is_ood_eval": False}
    dropped: list[Item] = []
    folder = settings.folder
    if folder:
        facts |= {"source": folder.name, "is_ood_eval": settings.is_ood_eval}
    elif settings.dataset:
        folder, revision = download_benchmark(store, config.download, settings.dataset)
        facts |= {"source": settings.dataset, "revision": revision, "is_ood_eval": settings.dataset == OOD_EVAL}
    if folder:
        beside_corpus = settings.folder and config.corpus.folders
        own = settings.references == "own" or (settings.references == "auto" and not beside_corpus)
        concepts, dropped = read_benchmark(store, folder, config.generation.elevation)
        cases, left_out = _given_cases(config, concepts, own, objects)
        facts["references"], dropped = "own" if own else "corpus", dropped + left_out
    else:
        cases = _held_out_cases(config, in_corpus, objects)
    unrelated = _unrelated_photos(in_corpus, config.retrieval.references)
    jobs = (
        Job(name, [case["caption"], case["split"], [p["key"] for p in case["photos"]], case["true_views"]])
        for name, case in cases.items()
    )
    # Only the fact that a case has been seen is stored, so that a changed one counts as computed.
    seen = store.map(Task(STAGE, lambda *_: Case()), jobs)
    rows = [item.with_facts(cases[item.id] | {"unrelated": unrelated(item.id)}) for item in seen]
    return Manifest(rows + dropped, facts)


def _given_cases(
    config: Config, concepts: dict[str, GivenConcept], own: bool, objects: dict[str, Item[Render]]
) -> tuple[dict[str, Case], list[Item]]:
    """The given prompts as the unseen cases, and a seeded sample of the objects as the known ones."""
    settings = config.benchmark
    cases: dict[str, Case] = {}
    left_out = []
    for name in sorted(concepts, key=lambda name: fraction_for(config.seed, "benchmark", name)):
        concept = concepts[name]
        half = len(concept.photos) // 2
        if own and not half and not concept.true_views:
            reason = "It has one photo, and needs one to score against and one as a reference."
        elif len(cases) == settings.max_cases:
            reason = f"benchmark.max_cases is {settings.max_cases}."
        else:
            cases[name] = _case(concept.prompt, "unseen", concept.photos[:half] if own else concept.photos, None)
            cases[name]["true_views"] = concept.true_views
            if own and concept.photos:
                cases[name]["pool"] = list(map(as_photo, concept.photos[half:][:MAX_POOL]))
            continue
        left_out.append(rejection(name, reason))
    if not cases:
        raise MVRAGError(
            f"Each prompt of the benchmark has only one photo, such as {left_out[0].id!r}. Put each prompt's photos "
            "in one folder, give them the same `prompt` in the metadata, or set benchmark.references=corpus."
        )
    taken = cases.keys() | {concept_key(case["caption"]) for case in cases.values()}
    known = sorted(objects.keys() - taken, key=lambda name: fraction_for(config.seed, "benchmark", name))
    cases = dict(sorted(cases.items()))
    for name in sorted(known[: settings.known_cases]):
        cases[name] = _case(objects[name].facts["caption"], "known", [], objects[name])
    return cases, left_out


def _held_out_cases(
    config: Config, in_corpus: dict[str, list[Item[Photo]]], objects: dict[str, Item[Render]]
) -> dict[str, Case]:
    settings = config.benchmark
    photos = {name: group for name, group in in_corpus.items() if len(group) >= 2}
    draws = {name: fraction_for(config.seed, "benchmark", name) for name in photos.keys() | objects.keys()}
    if len(draws) < 2:
        raise MVRAGError("There is only one concept, so none can be held out. Add some, or set benchmark.folder.")
    # Concepts with photos come first, since only they can show what retrieval does.
    order = sorted(draws, key=lambda name: (name not in photos, draws[name]))
    unseen = [name for name in order if draws[name] < settings.held_out_share][: settings.max_cases]
    if not unseen or (order[0] in photos and order[0] not in unseen):
        unseen.insert(0, order[0])
    known = [name for name in order if name not in unseen][: settings.known_cases]

    def case(split: Literal["unseen", "known"], name: str) -> Case:
        group, render = photos.get(name, []), objects.get(name)
        caption = render.facts["caption"] if render else group[0].facts["concept"]
        # The other half stays in the corpus, to be retrieved.
        return _case(caption, split, group[: len(group) // 2], render)

    cases = {name: case("unseen", name) for name in sorted(unseen)}
    return cases | {name: case("known", name) for name in sorted(known)}


def _case(
    caption: str, split: Literal["unseen", "known"], photos: list[Item[Photo]], render: Item[Render] | None
) -> Case:
    return {
        "caption": caption,
        "split": split,
        "photos": list(map(as_photo, photos[:MAX_SCORED_PHOTOS])),
        "pool": None,
        "true_views": render.key if render else None,
        "object_content": render.facts["content"] if render else None,
    }


def _unrelated_photos(in_corpus: dict[str, list[Item[Photo]]], count: int) -> Callable[[str], list[Photo]]:
    """From the concepts that follow a case on a ring of digests, so that no case depends on another."""
    ring = sorted((digest(name), name) for name in in_corpus)

    def of(case: str) -> list[Photo]:
        start = bisect(ring, (digest("unrelated", case), ""))
        others = (ring[(start + step) % len(ring)][1] for step in range(len(ring)))
        # A concept's second half is never held out.
        halves = (in_corpus[name][len(in_corpus[name]) // 2 :] for name in others if name != case)
        return list(islice((as_photo(photo) for half in halves for photo in half), count))

    return of
