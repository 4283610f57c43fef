"""Which words of a prompt name the thing, and which only describe it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile
from typing import Self

from mvrag.retrieval.names import dictionary, vocabulary
from mvrag.retrieval.names.words import Word, as_typed, meanings, words_in

# They stand inside names: "Statue of Liberty", "salt and pepper shaker", "case for iPhone 15".
_LINKS = {"of", "for", "and", "の"}
_TELLING = vocabulary.EXTRAS | vocabulary.ACCESSORIES | vocabulary.LIKENESSES | vocabulary.VARIANTS
_YEARS = range(1850, 2040)


@dataclass(frozen=True)
class Wanted:
    words: list[Word]
    name: list[Word]
    """A caption must hold these, but for designators and links."""
    kinds: list[Word]
    """The "car" of "Cadillac 341 car", which a caption may leave unsaid."""
    looks: list[Word]
    """Its colour, size, age and the like."""
    scene: list[Word]

    @classmethod
    def by(cls, prompt: str) -> Self:
        words = words_in(prompt)
        phrases = [_with_descriptions(phrase) for phrase in _phrases(_with_compounds(words))]
        first = next((phrase for phrase in phrases if any(word.role in {"name", "code"} for word in phrase)), None)
        if first is None:
            # In "a small violet" or "silver", the last word is the thing.
            said = [
                word for word in words if word.role not in {"joint", "size"} and not word.among(vocabulary.ARTICLES)
            ]
            return cls(words, [word._replace(role="name") for word in said[-1:]], [], said[:-1], [])
        name, looks = _split(first)
        scene = []
        name, kinds, trailing = _without_kinds(name)
        start = _start_of_name(name)
        name, looks = name[start:], [*name[:start], *looks, *trailing]
        for phrase in phrases:
            for word in phrase if phrase is not first else ():
                # "Milk, Arla" and "Ferrari, F40" go on with the name.
                goes_on = word.role == "name" and not dictionary.is_word(word.forms) and not is_particular(name)
                if goes_on or (word.role == "code" and _is_model(word, phrase)):
                    name.insert(0 if goes_on else len(name), word)
                elif word.role not in {"idle", "joint"}:
                    scene.append(word)
        return cls(words, name, kinds, looks, scene)

    @property
    def details(self) -> list[Word]:
        return self.looks + self.scene

    @cached_property
    def needed(self) -> list[Word]:
        return [word for at, word in enumerate(self.name) if word.role in {"name", "code"} or at == 0]


def name_in(prompt: str) -> str:
    """The name as typed, without sizes and descriptive words: "Arla Milk" for "a fresh Arla Milk 1.5L"."""
    return as_typed(Wanted.by(prompt).name)


def has_code(name: Sequence[Word]) -> bool:
    return any(word.role == "code" for word in name)


def is_particular(name: Sequence[Word]) -> bool:
    """Whether it holds a model's code or a word that few things share."""
    return any(word.role == "code" or (word.role == "name" and not dictionary.is_everyday(word.forms)) for word in name)


@lru_cache(10_000)
def kinds_of(word: Word) -> frozenset[str]:
    """The listed kinds that it is, or is defined as: a parrot is a bird."""
    listed = vocabulary.FAMILY_OF_KIND.keys()
    if word.among(listed):
        return frozenset(word.forms & listed)
    each = [dictionary.genus(thing) for thing in meanings([word]) if dictionary.families([thing])]
    defined = set(listed).intersection(*each) - vocabulary.GENERAL if each else set()
    return frozenset(kind for kind in defined if vocabulary.FAMILY_OF_KIND[kind] in {"animal", "artifact"})


def family_of(word: Word) -> str | None:
    return min((vocabulary.FAMILY_OF_KIND[kind] for kind in kinds_of(word)), default=None)


def is_a(name: Sequence[Word], kind: Word) -> bool:
    """Whether `kind` only says what sort of thing the name is: "kiwi fruit", but not "kiwi juice"."""
    things = meanings(name[-2:]) or meanings(name[-1:])
    family = family_of(kind)
    if has_code(name):
        return family == "artifact"
    is_make_and_model = (
        len(name) > 1 and name[-1].typed.istitle() and is_particular(name[:-1]) and not meanings(name[-2:])
    )
    if not things or is_make_and_model:
        is_title = len(name) > 1 and all(word.typed.istitle() for word in name) and kind.typed.islower()
        # A spiny lionfish is no "spiny" that happens to be a lionfish.
        if name[-1].typed.islower() and dictionary.is_word(name[-1].forms) and is_particular([kind]):
            return False
        return (is_particular(name) or is_title) and bool(family or kind.among(vocabulary.LIKENESSES))
    families = dictionary.families(things)
    if family == "plant" and "food" in families and kind.text != "mushroom":
        return False
    solid = [thing for thing in (*things, *meanings(name[-1:])) if dictionary.families([thing])]
    if "animal" in families and not is_particular(name):
        solid = [thing for thing in solid if dictionary.families([thing]) == {"animal"}]
    called = {word for thing in solid for word in dictionary.genus(thing)}
    # A seabird is a bird.
    if kind.role == "name" and (kind.among(called) or (family and any(word.endswith(kind.text) for word in called))):
        return True
    if family not in families:
        return False
    if family == "animal" and dictionary.is_animal_among(things, meanings([kind])):
        return True
    is_general = kind.among(vocabulary.GENERAL) and is_particular(name)
    return is_general or family == "plant" or (len(name) > 1 and family != "animal")


def _without_kinds(name: list[Word]) -> tuple[list[Word], list[Word], list[Word]]:
    """The name, the kinds after it, and the other words after a model's code: "Porsche 356", "car" and "race"."""
    name = list(name)
    kinds: list[Word] = []
    others: list[Word] = []
    while len(name) > 1:
        last = name[-1]
        follows_model = has_code(name[:-1]) and len(name) > 2 and last.role == "name" and last.gap != "none"
        if _is_unsaid(name[:-1], last) or (kinds and last.text in vocabulary.DESCRIPTIVE):
            kinds.insert(0, name.pop())
        elif follows_model and last.typed.islower() and dictionary.is_word(last.forms) and not last.among(_TELLING):
            others.insert(0, name.pop())
        else:
            break
    return name, kinds, others


def _start_of_name(name: Sequence[Word]) -> int:
    """After the ordinary words of "a glass vase" or "an orange Vespa". A glass frog and oat milk keep theirs."""
    if len(name) < 2:
        return 0
    compound, head = meanings(name[-2:]), meanings(name[-1:])
    is_artifact = dictionary.families(compound or head) <= {"artifact"}
    is_rare = bool(compound) or is_particular(name[-1:])
    for at, word in enumerate(name[:-1]):
        if word.role != "name" or word.among(_TELLING) or meanings(name[at : at + 2]) or name[at + 1].text.isdigit():
            return at
        # A thing before a thing says what that is for, as in "garlic peeler".
        is_common = word.typed.islower() and dictionary.is_word(word.forms)
        sorts = dictionary.families(meanings([word]))
        is_plain, is_material = is_common and not sorts, word.among(vocabulary.MATERIALS)
        # "A chocolate Labrador" and "twin-rotor CH-47" describe, while "kettle Dualit" names.
        is_shade = sorts == {"food"} and "animal" in dictionary.families(compound or head)
        describes = is_plain or is_material or (is_common and (is_shade or "none" in {word.gap, name[at + 1].gap}))
        if describes and any(one.typed[0].isupper() and is_particular([one]) for one in name[at + 1 :]):
            continue
        is_known = bool(dictionary.families(compound or head))
        qualifies = (_is_origin(word) and (is_known or is_rare)) or (is_plain and is_known and is_rare)
        if not (is_artifact and (is_material or qualifies)) or has_code(name):
            return at
    return len(name) - 1


def _is_origin(word: Word) -> bool:
    looks_like_one = word.typed.istitle() and word.text.endswith(("ian", "ean", "ese", "nal"))
    return word.among(vocabulary.ORIGINS) or (looks_like_one and dictionary.is_word([word.text]))


def _is_unsaid(name: Sequence[Word], last: Word) -> bool:
    """Whether a caption may leave out the word after the name."""
    if name[-1].role == "joint":
        return False
    is_compound = dictionary.senses(name[-1].text + form for form in last.forms)
    if is_compound and not has_code(name):
        return name[-1].text in vocabulary.DESCRIPTIVE and len(name) > 1 and is_a(name[:-1], last)  # "Sports car"
    # Without its "submarine", a nautilus is the animal.
    sorts = dictionary.families(meanings([last]))
    if "artifact" in sorts and "animal" in dictionary.families(meanings(name)) - sorts:
        return False
    return is_a(name, last) or (last.among(vocabulary.HOLDERS) and is_particular(name) and name[-1].role != "code")


def _is_model(word: Word, phrase: Sequence[Word]) -> bool:
    return phrase[0].gap == "stop" and len(phrase) == 2 and phrase[1].gap == "none" and not _is_year(word)


def _is_year(word: Word) -> bool:
    return word.text.isdecimal() and int(word.text) in _YEARS and word.gap != "none"


def _with_compounds(words: list[Word]) -> list[Word]:
    """The "red" of "red panda" or "Red Bull" is part of the name."""
    words = list(words)
    for length in (4, 3, 2):
        for at in range(len(words) - length + 1):
            run = words[at : at + length]
            if any(word.gap == "stop" for word in run[1:]):
                continue
            is_listed = run[0].text not in vocabulary.ARTICLES and meanings(run)
            # WordNet also lists shades, such as "jet black".
            if run[-1].text in vocabulary.COLOURS and not dictionary.families(meanings(run)):
                continue
            if is_listed or (length == 2 and (_is_title(*run) or (len(words) == 2 and _is_species(*run)))):
                words[at : at + length] = [word if word.role == "code" else word._replace(role="name") for word in run]
    return words


def _with_descriptions(phrase: list[Word]) -> list[Word]:
    """Between "a" and its noun, the order of words shows what describes, where no list or ending does."""
    start = next((at + 1 for at, word in enumerate(phrase) if word.text in {"a", "an"} and word.role == "idle"), None)
    run = list(takewhile(lambda word: word.role != "joint", phrase[start:])) if start else []
    while run and run[-1].role not in {"name", "code"}:
        run.pop()
    described = 0
    for at, (word, after) in enumerate(pairwise(run)):
        if (word.role == "name" and not _is_ordinary(word)) or word.role == "code":
            break
        is_thing = dictionary.families(meanings(run[max(0, at - 1) : at + 1]))
        is_hyphenated = word.gap == "none" and after.gap == "space" and word.text not in vocabulary.MARKINGS
        is_before_rare = not dictionary.families(meanings([word])) and _is_rare_thing(run[at + 1 :])
        if word.role == "descriptive" or (is_hyphenated and not is_thing):
            described = at + 1
        elif is_before_rare and word.gap == "space" and not (meanings(run[at:]) or meanings([word, after])):
            described = at + 1 if described == at else described
    first = start or 0
    return [
        word._replace(role="descriptive") if first <= at < first + described and word.role == "name" else word
        for at, word in enumerate(phrase)
    ]


def _is_ordinary(word: Word) -> bool:
    is_common = word.typed.islower() and dictionary.is_word(word.forms)
    return (is_common or _is_origin(word)) and not word.among(_TELLING)


def _is_rare_thing(name: Sequence[Word]) -> bool:
    return name[0].gap == "space" and bool(dictionary.families(meanings(name))) and is_particular(name)


def _is_title(first: Word, second: Word) -> bool:
    """As in "Red Bull", "Big Ben" and "One Plus", but not in a catalogue's "Fresh Tomato" or "Red Ferrari"."""
    may_lead = first.role == "descriptive" or first.text == "one"
    if not (may_lead and second.role == "name" and first.typed.istitle() and second.typed.istitle()):
        return False
    return not is_particular([second]) and (
        first.among(vocabulary.COLOURS) or not dictionary.families(meanings([second]))
    )


def _is_species(first: Word, second: Word) -> bool:
    """A bare "snowy owl" or "blue crab", where "a chubby cat" describes one."""
    marks = first.among(vocabulary.COLOURS) or not (first.among(vocabulary.DESCRIPTIVE) or first.text.endswith("ing"))
    is_animal = "animal" in dictionary.families(meanings([second]))
    return first.role == "descriptive" and marks and is_animal and not is_particular([second])


def _phrases(words: Sequence[Word]) -> list[list[Word]]:
    phrases: list[list[Word]] = [[]]
    for word in words:
        last = phrases[-1]
        if word.text == "of" and last and (last[-1].among(vocabulary.HOLDERS) or last[-1].text == "model"):
            # "A panoramic shot of" and "a big bunch of" only lead to the thing.
            last.pop()
            while last and last[-1].role == "name":
                last.pop()
            if any(one.role == "name" for one in last):
                phrases.append([])
        elif word.gap == "stop" or (word.role == "joint" and word.text not in _LINKS) or _starts_another(last, word):
            phrases.append([word])
        else:
            last.append(word)
    return phrases


def _starts_another(phrase: Sequence[Word], word: Word) -> bool:
    return bool(phrase) and phrase[-1].text == "and" and word.text in {"a", "an"} and word.role == "idle"


def _split(phrase: list[Word]) -> tuple[list[Word], list[Word]]:
    """The name and the details."""
    name: list[Word] = []
    details = []
    for at, word in enumerate(phrase):
        later = [other for other in phrase[at + 1 :] if other.role in {"name", "code"}]
        stands_alone = at + 1 == len(phrase) or phrase[at + 1].gap != "none"
        # "Peugeot 2008" is a model, and "Ford Mustang 1967" a year.
        is_year = _is_year(word) and stands_alone and (len(name) > 1 or (not name and later))
        is_plural = later and (later[-1].text.endswith("s") or "food" in dictionary.families(meanings(later[-1:])))
        is_count = word.text.isdecimal() and len(word.text) < 3 and not name and stands_alone and is_plural
        # The "punnet" of "kumquats 250 g punnet".
        is_packing = (
            name and phrase[at - 1].role == "size" and not later and word.typed.islower() and not family_of(word)
        )
        if word.role in {"descriptive", "size"} or is_year or is_packing:
            details.append(word)
        elif not is_count and word.role != "idle" and (word.role != "joint" or (name and later)):
            # A hyphen joins it only to the word that stood before it.
            is_parted = word.gap == "none" and (not name or name[-1] is not phrase[at - 1])
            name.append(word._replace(gap="space", typed=word.typed.lstrip("-")) if is_parted else word)
    return name, details
