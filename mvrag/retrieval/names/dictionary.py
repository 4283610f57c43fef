"""What English knows of a word: how common it is, and which things it names in WordNet."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA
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
# A stem has a vowel, so "sting" and "shred" have no ending.
_ADJECTIVE_ENDING = "[aeiouy].*((?<!e)ed|ing|ful|less|ous|ish|ly)$"


@cache
def _occurrences() -> dict[str, int]:
    return dict(SpellChecker().word_frequency.dictionary)


def is_word(forms: Collection[str]) -> bool:
    return not (_occurrences().keys().isdisjoint(forms) and _things().keys().isdisjoint(forms))


def is_adjective(word: str) -> bool:
    """Known by its ending or by what is made from it, such as "chubbiness". Participles count."""
    known = _occurrences()
    if len(word) < 4 or word not in known or families(senses([word])):
        return False
    made = [f"{word}ness", f"{word.removesuffix('y')}iness" if word.endswith("y") else ""]
    made += (
        [f"{word}ly", f"{word}ally", f"{word}ism"]
        if word.endswith(("al", "ic", "ive", "ant", "ent", "ar", "ate"))
        else []
    )
    return bool(re.search(_ADJECTIVE_ENDING, word)) or any(one in known for one in made)


def is_everyday(forms: Iterable[str]) -> bool:
    return any(_occurrences().get(form, 0) >= _EVERYDAY for form in forms)


@cache
def _words_by_initial_and_length() -> dict[tuple[str, int], list[str]]:
    words = defaultdict(list)
    for word in _occurrences():
        words[word[0], len(word)].append(word)
    return words


@cache
def _words_like(initial: str, length: int) -> list[str]:
    near = range(length - 1, length + 2)
    return [word for other in near for word in _words_by_initial_and_length().get((initial, other), ())]


def corrections(word: str, slips: int) -> list[str]:
    """The nearest words with the same initial."""
    found = process.extract(word, _words_like(word[0], len(word)), scorer=OSA.distance, score_cutoff=slips, limit=8)
    return [correction for correction, *_ in found]


def _lemmas(sense: Synset) -> list[str]:
    return sense.lemmas.lower().replace("-", " ").split(", ")


@cache
def _things() -> dict[str, list[Synset]]:
    things = defaultdict(list)
    for sense in synsets().values():
        for lemma in _lemmas(sense):
            for spelling in {lemma, lemma.replace(" ", ""), lemma.replace("'s ", " ")}:
                things[spelling].append(sense)
    return things


def senses(spellings: Iterable[str]) -> list[Synset]:
    return [sense for spelling in spellings for sense in _things().get(spelling, ())]


def respellings(word: str) -> list[str]:
    """Synonyms that differ in one letter, such as "capibara"."""
    meanings = _things().get(word, ()) if len(word) > 4 else ()
    return [
        lemma for sense in meanings for lemma in _lemmas(sense) if lemma.isalpha() and OSA.distance(word, lemma) == 1
    ]


def _number(sense: Synset) -> int:
    return int(sense.wnid[1:])


def families(meanings: Iterable[Synset]) -> set[str]:
    return {family for sense in meanings for family, numbers in _FAMILIES.items() if _number(sense) in numbers}


@cache
def genus(sense: Synset) -> frozenset[str]:
    """What its definition and synonyms call it: "melon" for a cantaloupe, but not the "milk" inside a coconut."""
    words = {lemma.split()[-1] for lemma in _lemmas(sense)}
    clauses = re.sub(r"\(.*?\)|\b(any|one|either|type|kind|variety|breed) of", "", sense.definition).split(";")
    # An animal's later clauses tell of its habits.
    for clause in clauses[:1] if families([sense]) == {"animal"} else clauses:
        for word in re.findall(r"[a-z-]+", clause.lower()):
            if word in {"that", "having", "used"} or word in JOINTS - {"and", "or", "to"}:
                break
            words |= {word, word.removesuffix("s")}
    return frozenset(words)


def is_animal_among(kind: Iterable[Synset], animal: Iterable[Synset]) -> bool:
    """Whether `kind` is one of `animal`, as a grizzly bear is, and a sea lion is not."""
    starts = [_number(sense) for sense in animal if families([sense]) == {"animal"}]
    return any(0 <= _number(sense) - start < _KINDS_FOLLOW_WITHIN for sense in kind for start in starts)
