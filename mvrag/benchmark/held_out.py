"""What training must not see: a case under its name, under a longer one, or by its content under any."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.benchmark.copies import VERSION, object_copies, photo_copies
from mvrag.common import concept_key, digest
from mvrag.store import Case, Facts, Item, Manifest, Photo, Store, Task

# What tools and people add to the name of a copy.
_COPY_MARKS = re.compile(r"( (lod ?\d*|copy( \d+)?))+$")


class Leak(NamedTuple):
    case: str
    how: str
    """Completes "It ..."."""
    is_own: bool = False
    """One of the case's own files, whose absence from training surprises no one."""


Rendered = tuple[str, str, str]
"""An object's caption, its content, and the key of its renders."""


def _words(name: str) -> tuple[str, ...]:
    return tuple(map(_stem, _COPY_MARKS.sub("", name).split()))


@lru_cache(2**16)
def _stem(word: str) -> str:
    """The same for an English noun and its regular plural."""
    singular = re.sub(r"(?<=.[^s])s$", "", word)
    return re.sub(r"ie$", "y", re.sub(r"(?<=.[ox]|ch|sh|ss)e$", "", singular))


def _phrases(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (words[start:end] for start in range(len(words)) for end in range(start + 1, len(words) + 1))


def _is_telling(words: tuple[str, ...]) -> bool:
    """A name such as "2" or "b" says nothing when it turns up in another."""
    return any(word.isalpha() and (len(word) > 1 or not word.isascii()) for word in words)


class HeldOut:
    def __init__(self, cases: Iterable[Item[Case]]) -> None:
        """Each mapping leads to the id of the case."""
        self.concepts: dict[str, str] = {}
        self.contents: dict[str, str] = {}
        self.renders: dict[str, str] = {}
        self.photos: dict[str, Photo] = {}
        self.albums: dict[str, int] = {}
        """How many photos each unseen case has."""
        self._in_captions: dict[tuple[str, ...], str] = {}
        for case in cases:
            facts, photos = case.facts, case.facts["photos"]
            if facts["split"] == "unseen":
                photos = photos + (facts["pool"] or []) + facts.get("other_photos", [])
                self.albums[case.id] = len({photo["key"] for photo in photos})
                self.concepts |= dict.fromkeys((case.id, concept_key(facts["caption"])), case.id)
                if content := facts["object_content"]:
                    self.contents[content] = case.id
                    self._in_captions |= dict.fromkeys(_phrases(_words(case.id)), case.id)
                if facts["true_views"]:
                    self.renders[facts["true_views"]] = case.id
            self.photos |= {photo["key"]: photo for photo in photos}
            self.contents |= {photo["key"]: case.id for photo in photos}
        self._names = {words: case for name, case in self.concepts.items() if _is_telling(words := _words(name))}
        self._first_words = {words[0] for words in self._names}
        self.digest = digest(VERSION, self.concepts, self.contents, self.renders, self.albums)

    @classmethod
    def of(cls, benchmark: Manifest[Case]) -> HeldOut:
        return cls(benchmark.items)

    def has(self, name: str, content: str) -> bool:
        """By names and bytes alone, without opening a file."""
        return content in self.contents or self.named(name) is not None

    def named(self, name: str, *, is_class: bool = False) -> Leak | None:
        """A caption such as "A ripe mango" names the case "mango". A class is also named by a case's object."""
        key = concept_key(name)
        words = _words(key)
        case = self.concepts.get(key)
        if not case and not self._first_words.isdisjoint(words):
            case = next(filter(None, map(self._names.get, _phrases(words))), None)
        if not case and is_class and _is_telling(words):
            case = self._in_captions.get(words)
        return Leak(case, f"shares its name with the benchmark's case {case!r}", key in self.concepts) if case else None

    def among_objects(self, store: Store, objects: Sequence[Rendered]) -> dict[int, Leak]:
        """By their places in the list."""

        def find(store: Store) -> Iterator[tuple[int, Leak]]:
            copies = object_copies(store, (render for *_, render in objects if render), self.renders)
            for index, (caption, content, render) in enumerate(objects):
                case = self.contents.get(content) or self.renders.get(copies.get(render, ""))
                if leak := self.named(caption):
                    yield index, leak
                elif case:
                    yield index, Leak(case, f"is a copy of the benchmark's object {case!r}")

        return self._stored(store, "objects", objects, find)

    def among_photos(self, store: Store, classes: Mapping[str, Sequence[Item[Photo]]]) -> dict[str, dict[str, Leak]]:
        """By class and key."""
        photos = [(name, photo) for name, group in classes.items() for photo in group]

        def find(store: Store) -> Iterator[tuple[int, Leak]]:
            concepts = {photo.facts["concept"] for _, photo in photos}
            named = {concept: self.named(concept, is_class=True) for concept in concepts}
            others = {photo.key: photo.facts for _, photo in photos if not named[photo.facts["concept"]]}
            copies = photo_copies(store, others, self.photos)
            shared = Counter((name, self.contents[copies[p.key]]) for name, p in photos if p.key in copies)
            # The other photos of a folder that was copied show the same concept.
            copied = {}
            for (name, case), count in shared.items():
                if case in self.albums and 2 * count >= max(3, min(len(classes[name]), self.albums[case])):
                    copied[name] = Leak(case, f"lies among copies of the photos of the benchmark's case {case!r}")
            for index, (name, photo) in enumerate(photos):
                leak = named[photo.facts["concept"]]
                if not leak and (key := copies.get(photo.key)):
                    case, how = self.contents[key], f"is a copy of the benchmark photo {self.photos[key]['id']}"
                    leak = Leak(case, how, (name, photo.key) == (case, key))
                if leak := leak or copied.get(name):
                    yield index, leak

        leaks: dict[str, dict[str, Leak]] = {}
        content = [[name, photo.facts["concept"], photo.key] for name, photo in photos]
        for index, leak in self._stored(store, "photos", content, find).items():
            leaks.setdefault(photos[index][0], {})[photos[index][1].key] = leak
        return leaks

    def _stored(
        self, store: Store, kind: str, content: Sequence[Any], find: Callable[[Store], Iterable[tuple[int, Leak]]]
    ) -> dict[int, Leak]:
        """One stored answer for the whole set, so that a run with nothing to do looks at no item's own."""

        def compute(_: None, out: Path) -> Facts:
            apart = copy(store.workspace)
            apart.touched = set()
            return {"leaks": list(find(replace(store, workspace=apart))), "made_from": sorted(apart.touched)}

        if not content or not (self.contents or self.concepts):
            return {}
        facts = store.one(Task("leaks", compute, self.digest), [kind, content]).facts
        # So that gc keeps them for the next change.
        store.workspace.touched.update(key for key in facts["made_from"] if store.workspace.folder(key).exists())
        return {index: Leak(*leak) for index, leak in facts["leaks"]}
