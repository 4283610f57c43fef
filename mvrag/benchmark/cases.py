"""The cases that a model is evaluated on."""

import posixpath
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Literal

from mvrag.benchmark.download import DOWNLOADS, download_benchmark
from mvrag.benchmark.files import GivenConcept, read_benchmark
from mvrag.benchmark.held_out import HeldOut
from mvrag.benchmark.memory import Memory
from mvrag.common import MVRAGError, concept_key, digest, fraction_for
from mvrag.config import Config
from mvrag.config.evaluation import OOD_EVAL
from mvrag.sources.files import list_files
from mvrag.sources.photos.files import as_photo, by_concept
from mvrag.store import Case, Facts, Item, Job, Manifest, Photo, Render, Store, Summary, Task, rejection
from mvrag.store.needs import Cost, EarlyCheck, Needs, Size, Survey, Work

STAGE = "benchmark"
MAX_SCORED_PHOTOS = 8
MAX_POOL = 24
TRAINED_ON = "An earlier model of this work folder was trained on it. To hold it out, use a new work folder."
Split = Literal["unseen", "known"]


def scored_photos(benchmark: Manifest[Case]) -> list[Photo]:
    return [photo for case in benchmark.items for photo in case.facts["photos"]]


def benchmark_needs(config: Config, survey: Survey) -> Needs:
    settings = config.benchmark
    count = settings.max_cases + settings.known_cases
    if settings.folder:
        count = len(set(map(posixpath.dirname, list_files(settings.folder, "benchmark"))))
    elif settings.dataset:
        yield Work(DOWNLOADS, 1, Cost(download=1000, disk=1000, requests=2000))
    if settings.folder or settings.dataset:
        yield EarlyCheck("The benchmark", lambda store: _read_given(store, config))
    yield from (Size(count), Work(STAGE, count, Cost(), "case"))


def _read_given(store: Store, config: Config) -> tuple[dict[str, GivenConcept], list[Item], Summary]:
    """Raises if no case can come of it, whatever the other data are."""
    settings = config.benchmark
    if folder := settings.folder:
        facts: Summary = {"source": folder.name, "is_ood_eval": settings.is_ood_eval}
    else:
        folder, revision = download_benchmark(store, config.download, dataset := str(settings.dataset))
        facts = {"source": dataset, "revision": revision, "is_ood_eval": dataset == OOD_EVAL}
    beside_corpus = settings.folder and config.corpus.folders
    own = settings.references == "own" or (settings.references == "auto" and not beside_corpus)
    concepts, dropped = read_benchmark(store, folder, config.generation.elevation)
    if own and all(concept.is_single for concept in concepts.values()):
        raise MVRAGError(
            f"Each prompt of the benchmark has only one photo, such as {min(concepts)!r}. Put each prompt's photos "
            "in one folder, give them the same `prompt` in the metadata, or set benchmark.references=corpus."
        )
    return concepts, dropped, facts | {"references": "own" if own else "corpus"}


def choose_cases(store: Store, config: Config, corpus: Manifest[Photo]) -> Manifest[Case]:
    renders: Manifest[Render] = store.read("renders", if_any=True)
    settings, in_corpus = config.benchmark, by_concept(corpus.items)
    facts: Summary = {"source": "A held-out share of the data", "references": "corpus", "is_ood_eval": False}
    dropped: list[Item] = []
    if settings.folder or settings.dataset:
        concepts, dropped, given = _read_given(store, config)
        facts |= given
        own = facts["references"] == "own"
        cases, left_out = _Draw(store, config, facts, renders.items, in_corpus).given(concepts, own)
        dropped += left_out
    else:
        facts["drawn_with"] = {"share": settings.held_out_share, "max_cases": settings.max_cases}
        cases = _Draw(store, config, facts, renders.items, in_corpus).held_out()
    scored = {photo["key"] for case in cases.values() for photo in case["photos"]}
    unrelated = _unrelated_photos(in_corpus, scored, config.retrieval.references)
    jobs = (
        Job(name, [case["caption"], case["split"], [p["key"] for p in case["photos"]], case["true_views"]])
        for name, case in cases.items()
    )
    # Only the fact that a case has been seen is stored, so that a changed one counts as computed.
    seen = store.map(Task(STAGE, lambda *_: Case()), jobs)
    rows = [item.with_facts(cases[item.id] | {"unrelated": unrelated(item.id)}) for item in seen]
    return Manifest(rows + dropped, facts)


class _Draw:
    """Keeps the cases that the work folder has, and fills the places that are free in a seeded order."""

    def __init__(
        self,
        store: Store,
        config: Config,
        facts: Summary,
        renders: list[Item[Render]],
        in_corpus: dict[str, list[Item[Photo]]],
    ) -> None:
        self.store, self.settings, self.renders, self.in_corpus = store, config.benchmark, renders, in_corpus
        self.draw = cache(partial(fraction_for, config.seed, "benchmark"))
        self.memory = Memory(store, facts)
        self.objects: dict[str, list[Item[Render]]] = defaultdict(list)
        for item in renders:
            self.objects[concept_key(item.facts["caption"])].append(item)
        self.cases: dict[str, Case] = {}

    def given(self, concepts: dict[str, GivenConcept], own: bool) -> tuple[dict[str, Case], list[Item]]:
        """The given prompts as the unseen cases, and a seeded sample of the objects as the known ones."""
        self.memory.follow({name: concept.photos for name, concept in concepts.items()}, {})
        single = {name for name, one in concepts.items() if own and one.is_single}

        def case(name: str) -> Case:
            concept, earlier = concepts[name], self.memory.cases.get(name, {})
            half = concept.scored or len(concept.photos) // 2
            scored = _scored(concept.photos, half if own or concept.scored else len(concept.photos), earlier)
            made = _case(concept.prompt, "unseen", scored, concept.photos, None)
            made["true_views"] = concept.true_views
            if own and concept.photos:
                pool = _listed(concept.photos, earlier.get("pool", [])) + concept.photos[half:]
                made["pool"] = _without(pool, scored) or _without(concept.photos, scored)
            return made

        order = sorted(concepts.keys() - single, key=lambda name: (not self._was(name, "unseen"), self.draw(name)))
        kept = [name for name in order if self._is(name, "unseen")][: self.settings.max_cases]
        self.cases = {name: case(name) for name in kept}
        trained = self._fill([name for name in order if name not in kept], case, self.settings.max_cases)
        if not self.cases:
            raise MVRAGError(f"No prompt of the benchmark is unseen, such as {order[0]!r}. {TRAINED_ON}")
        reasons = dict.fromkeys(single, "It has one photo, and needs one to score against and one as a reference.")
        reasons |= dict.fromkeys(trained, TRAINED_ON)
        full = f"benchmark.max_cases is {self.settings.max_cases}."
        left_out = [rejection(name, reasons.get(name, full)) for name in sorted(concepts.keys() - self.cases.keys())]
        return self._with_known(sorted(self.objects, key=self.draw), {}), left_out

    def held_out(self) -> dict[str, Case]:
        share, most, memory = self.settings.held_out_share, self.settings.max_cases, self.memory
        memory.follow(self.in_corpus, self.objects)
        photos = {name: group for name, group in self.in_corpus.items() if len(group) >= 2}
        if len(names := photos.keys() | self.objects.keys()) < 2:
            raise MVRAGError("There is only one concept, so none can be held out. Add some, or set benchmark.folder.")
        # Concepts with photos come first, since only they can show what retrieval does.
        order = sorted(names, key=lambda name: (name not in photos, self.draw(name)))
        order = [name for name in order if name in photos or self._object(name, "unseen")]
        kept = [name for name in order if self._is(name, "unseen")]
        # Only asking for fewer cases makes any leave.
        if memory.drawn_with and share < memory.drawn_with["share"]:
            kept = [name for name in kept if self.draw(name) < share]
        if memory.drawn_with and most < memory.drawn_with["max_cases"]:
            kept = kept[:most]
        case = partial(self._own_case, "unseen", photos)
        self.cases = {name: case(name) for name in kept}

        owners: dict[str, str] = {}

        def is_first(name: str) -> bool:
            """A copy of a case would count twice."""
            keys = [photo.key for photo in photos.get(name, [])]
            keys += [one.facts["content"] for one in self.objects.get(name, [])]
            return 2 * sum(owners.setdefault(key, name) == name for key in keys) > len(keys)

        def new(names: Iterable[str]) -> Iterator[str]:
            return filter(is_first, (one for one in names if one not in self.cases and one not in memory.trained_names))

        for name in kept:
            is_first(name)
        drawn = [name for name in order if self.draw(name) < share]
        away = memory.cases.keys() - memory.current
        self._fill(new(name for name in drawn if name in away and self._was(name, "unseen")), case, most)
        self._fill(new(name for name in drawn if name in photos), case, most)
        if photos.keys().isdisjoint(self.cases):
            self._fill(new(name for name in order if name in photos), case, min(most, len(self.cases) + 1))
        self._fill(new(name for name in drawn if name not in photos), case, most)
        self._fill(new(order), case, 1)
        if not self.cases:
            raise MVRAGError(
                "Earlier models of this work folder were trained on every concept, so none can be held out. "
                "Add concepts, set benchmark.folder, or use a new work folder."
            )
        return self._with_known(order, photos)

    def _was(self, name: str, split: Split) -> bool:
        return name in self.memory.cases and self.memory.cases[name]["split"] == split

    def _is(self, name: str, split: Split) -> bool:
        return name in self.memory.current and self._was(name, split)

    def _fill(self, names: Iterable[str], case: Callable[[str], Case], count: int) -> set[str]:
        """Adds the first of these that no model has seen, up to `count` cases. Returns those that one has."""
        waiting, trained = iter(names), set[str]()
        while offered := {name: case(name) for name in islice(waiting, max(0, count - len(self.cases)))}:
            trained |= self.memory.trained_on(offered, self.renders, self.in_corpus)
            self.cases |= {name: one for name, one in offered.items() if name not in trained}
        return trained

    def _with_known(self, order: list[str], photos: dict[str, list[Item[Photo]]]) -> dict[str, Case]:
        """A known case must be one that packing does not leave out."""
        held_out = HeldOut(Item(name, "", "reused", case) for name, case in self.cases.items())

        def is_packed(name: str) -> bool:
            own = [(one.facts["caption"], one.facts["content"], one.key) for one in self.objects.get(name, [])[:1]]
            group = {name: photos.get(name, [])[:MAX_POOL]}
            return not (
                held_out.among_objects(self.store, own)
                or len(held_out.among_photos(self.store, group).get(name, {})) > len(group[name]) / 2
            )

        kept = [name for name in order if self._is(name, "known")]
        # Bounded, since each try is a search, and in a set of near copies every one fails.
        others = (name for name in dict.fromkeys(kept + order) if name not in self.cases and not held_out.named(name))
        tried = islice(others, 10 * self.settings.known_cases)
        known = islice(filter(is_packed, tried), self.settings.known_cases)
        return dict(sorted(self.cases.items())) | {
            name: self._own_case("known", photos, name) for name in sorted(known)
        }

    def _object(self, name: str, split: Split) -> Item[Render] | None:
        renders = self.objects.get(name, [])
        if self._was(name, split):
            same = [one for one in renders if one.facts["content"] == self.memory.cases[name]["object"]]
            if same or split == "known":
                renders = same + renders
            elif name in self.memory.current:
                # A trained object may have been given the case's name.
                renders = [one for one in renders if one.facts["content"] not in self.memory.trained_contents]
        return renders[0] if renders else None

    def _own_case(self, split: Split, photos: dict[str, list[Item[Photo]]], name: str) -> Case:
        group, render = photos.get(name, []), self._object(name, split)
        earlier = self.memory.cases[name] if self._was(name, split) else {}
        caption = render.facts["caption"] if render else group[0].facts["concept"]
        # The other half stays in the corpus, to be retrieved. A case of an object alone is not scored anew.
        count = 0 if render and earlier.get("photos") == [] else len(group) // 2
        return _case(caption, split, _scored(group, count, earlier), group, render)


def _listed(photos: list[Item[Photo]], keys: list[str]) -> list[Item[Photo]]:
    return [photo for photo in photos if photo.key in keys]


def _without(photos: list[Item[Photo]], taken: list[Item[Photo]]) -> list[Photo]:
    keys = {photo.key for photo in taken}
    distinct = {photo.key: photo for photo in photos if photo.key not in keys}
    return list(map(as_photo, islice(distinct.values(), MAX_POOL)))


def _scored(photos: list[Item[Photo]], count: int, earlier: Facts) -> list[Item[Photo]]:
    """The same as before, for as long as any of them is left."""
    return _listed(photos, earlier.get("photos", [])) or photos[: min(count, MAX_SCORED_PHOTOS)]


def _case(
    caption: str, split: Split, scored: list[Item[Photo]], photos: list[Item[Photo]], render: Item[Render] | None
) -> Case:
    return {
        "caption": caption,
        "split": split,
        "photos": list(map(as_photo, scored)),
        "pool": None,
        "other_photos": _without(photos, scored) if split == "unseen" else [],
        "true_views": render.key if render else None,
        "object_content": render.facts["content"] if render else None,
    }


def _unrelated_photos(
    in_corpus: dict[str, list[Item[Photo]]], scored: set[str], count: int
) -> Callable[[str], list[Photo]]:
    """From the concepts that follow a case on a ring of digests, so that no case depends on another."""
    ring = sorted((digest(name), name) for name in in_corpus)

    def of(case: str) -> list[Photo]:
        start = bisect(ring, (digest("unrelated", case), ""))
        others = (ring[(start + step) % len(ring)][1] for step in range(len(ring)))
        halves = (in_corpus[name][len(in_corpus[name]) // 2 :] for name in others if name != case)
        return list(islice((as_photo(photo) for half in halves for photo in half if photo.key not in scored), count))

    return of
