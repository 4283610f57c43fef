"""What English knows of a word: how common it is, and which things it names in WordNet."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from spellchecker import SpellChecker

from mvrag.retrieval.names.vocabulary import JOINTS
from mvrag.sources.photos.imagenet_names import Synset, synsets

# Occurrences in the spelling dictionary's corpus. "Wheelbarrow" has 675, "Porsche" 259 and "okapi" 50.
_EVERYDAY = 600
# WordNet 3.0 numbers its nouns family by family, and each animal's kinds directly after it.
_FAMILIES = {
    "animal": range(1_313_093, 2_665_985),
    "artifact": range(2_665_985, 4_615_866),
    "food": range(7_555_863, 7_938_773),
    "plant": range(11_529_603, 13_240_514),
}
_KINDS_FOLLOW_WITHIN = 30_000


@cache
def _speller() -> SpellChecker:
    return SpellChecker(distance=1)


def is_word(forms: Iterable[str]) -> bool:
    return any(_speller()[form] for form in forms)


def is_everyday(forms: Iterable[str]) -> bool:
    return any(_speller()[form] >= _EVERYDAY for form in forms)


@lru_cache(1024)
def corrections(word: str) -> frozenset[str]:
    """The words that are one slip away."""
    return frozenset(_speller().candidates(word) or ())


def _lemmas(sense: Synset) -> list[str]:
    return sense.lemmas.lower().replace("-", " ").split(", ")


@cache
def _things() -> dict[str, list[Synset]]:
    things = defaultdict(list)
    for sense in synsets().values():
        for lemma in _lemmas(sense):
            things[lemma].append(sense)
    return things


def senses(spellings: Iterable[str]) -> list[Synset]:
    return [sense for spelling in spellings for sense in _things().get(spelling, ())]


def _number(sense: Synset) -> int:
    return int(sense.wnid[1:])


def families(meanings: Iterable[Synset]) -> set[str]:
    return {family for sense in meanings for family, numbers in _FAMILIES.items() if _number(sense) in numbers}


@cache
def genus(sense: Synset) -> frozenset[str]:
    """What its definition and synonyms call it: "melon" for a cantaloupe, but not the "milk" inside a coconut."""
    words = {lemma.split()[-1] for lemma in _lemmas(sense)}
    for clause in re.sub(r"\(.*?\)|\b(any|one|either|type|kind|variety|breed) of", "", sense.definition).split(";"):
        for word in re.findall(r"[a-z]+", clause.lower()):
            if word in {"that", "having", "used"} or word in JOINTS - {"and", "or", "to"}:
                break
            words |= {word, word.removesuffix("s")}
    return frozenset(words)


def is_animal_among(kind: Iterable[Synset], animal: Iterable[Synset]) -> bool:
    """Whether `kind` is one of `animal`, as a grizzly bear is, and a sea lion is not."""
    starts = [_number(sense) for sense in animal if families([sense]) == {"animal"}]
    return any(0 <= _number(sense) - start < _KINDS_FOLLOW_WITHIN for sense in kind for start in starts)
