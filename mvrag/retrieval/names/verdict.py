"""Whether a caption names the very thing that a prompt wants, something near it, or something else."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import OSA

from mvrag.retrieval.names import dictionary, east_asian, vocabulary
from mvrag.retrieval.names.prompt import Wanted, family_of, has_code, is_a, is_particular
from mvrag.retrieval.names.words import Word, meanings, quoted, words_in

EXACT = 1.0
ROUGH = 0.9
"""The very thing, but for a detail or a slip in typing."""
AKIN = 0.8
"""A variant or a likeness of it, or a scene that holds it."""
OTHER = 0.5
"""Another thing, which scores this times the share of the name that it holds."""
# A caption names its subject early, and an essay must not slow a search.
_READ = 600
_NOT_SHOWN_AFTER = {"for", "fits", "like", "from", "without"}


class Doubt(NamedTuple):
    grade: float
    reason: str


class Verdict(NamedTuple):
    grades: tuple[float, ...]
    """Worst first, so that verdicts sort."""
    reason: str

    @classmethod
    def of(cls, doubts: Sequence[Doubt]) -> Verdict:
        ordered = sorted(dict.fromkeys(doubts), key=lambda doubt: doubt.grade)
        reasons = [doubt.reason for doubt in ordered if doubt.grade > OTHER or doubt is ordered[0]]
        grades = (*sorted({doubt.grade for doubt in ordered}), EXACT)
        return cls(grades, "; ".join(reasons if grades[0] > OTHER else reasons[:1]))


def verdict(wanted: Wanted, caption: str) -> Verdict:
    """That of the caption's best phrase."""
    words = words_in(caption[:_READ])
    if wanted.name and [word.text for word in words] == [word.text for word in wanted.words]:
        return Verdict.of([])
    places = _places(wanted.needed, words)
    verdicts = [
        Verdict.of(list(_Reading(wanted, words, places, phrase).doubts()))
        for phrase in _phrases(words, wanted.name)
        if any(at in phrase for found in places for at in found)
    ]
    nothing = Verdict.of([Doubt(0, f"the caption lacks {quoted(wanted.name)}")])
    return max(verdicts, key=lambda one: one.grades, default=nothing)


def slips_allowed(word: Word) -> int:
    """None in a word of the dictionary, since "moose" is no slip for "mouse"."""
    if word.role != "name" or len(word.text) < 5 or not word.text.isascii() or dictionary.is_word(word.forms):
        return 0
    return 1 if len(word.text) < 8 else 2


def _slips_between(typed: Word, meant: Word, allowed: int) -> int | None:
    twice = None
    for form in meant.forms:
        if form[:1] != typed.text[0]:
            continue
        slips = min(OSA.distance(one, form, score_cutoff=allowed) for one in typed.forms)
        # Short words lie close together, so another letter makes another word.
        is_other = len(typed.text) == len(form) == 5 and sorted(typed.text) != sorted(form)
        if slips == 1 and not is_other:
            return 1
        if slips == allowed == 2 and (dictionary.is_word([form]) or _undoubled(form) == _undoubled(typed.text)):
            twice = 2
    return twice


def _undoubled(text: str) -> str:
    return re.sub(r"(.)\1", r"\1", text)


def _joined(words: Sequence[Word]) -> set[str]:
    forms = {""}
    for word in words:
        forms = {start + form for start in forms for form in word.forms}
    return forms


def _places(needed: Sequence[Word], words: Sequence[Word]) -> list[dict[int, Doubt | None]]:
    """For each word of the name, where the caption has it."""
    places: list[dict[int, Doubt | None]] = [
        {
            at: None
            for at, word in enumerate(words)
            if word.among(one.forms) and (one.text != "a" or word.role == "code")
        }
        for one in needed
    ]
    if all(places):
        return places
    for length in (2, 3):
        for start in range(len(needed) - length + 1):
            run = needed[start : start + length]
            if not all(places[start : start + length]) and not any(word.text.isdigit() for word in run):
                whole = _joined(run)
                for found in places[start : start + length]:
                    found |= {at: None for at, word in enumerate(words) if word.among(whole)}
    for one, found in zip(needed, places, strict=True):
        for length in (2, 3) if not found and not one.text.isdigit() else ():
            for at in range(len(words) - length + 1):
                if any(form.startswith(words[at].text) for form in one.forms):
                    found |= dict.fromkeys(
                        range(at, at + length) if one.among(_joined(words[at : at + length])) else ()
                    )
        allowed = slips_allowed(one)
        for at, word in enumerate(words) if not found else ():
            if allowed and (slips := _slips_between(one, word, allowed)):
                found[at] = Doubt(ROUGH if slips == 1 else AKIN, f"{quoted([one])} is read as {quoted([word])}")
            elif east_asian.is_sort_of(word.forms, one.forms):
                found[at] = Doubt(AKIN, f"the caption says {quoted([word])}")
    return places


def _phrases(words: Sequence[Word], name: Sequence[Word]) -> Iterator[range]:
    inside = {word.text for word in name}
    start = 0
    for at, word in enumerate(words):
        is_joint = word.role == "joint" and word.text not in inside
        if is_joint or word.gap == "stop":
            yield range(start, at)
            start = at + is_joint
    yield range(start, len(words))


def _is_own_name(word: Word) -> bool:
    return is_particular([word]) and (not word.typed.islower() or not dictionary.is_word(word.forms))


class _Reading:
    """One phrase of a caption, taken for the thing."""

    def __init__(self, wanted: Wanted, words: list[Word], places: list[dict[int, Doubt | None]], phrase: range) -> None:
        self.wanted, self.needed, self.words, self.phrase = wanted, wanted.needed, words, phrase
        # A maker may stand anywhere, as in "Barcelona chair by Knoll". The "oat" of "oat milk" may not.
        self.places = [
            {at: doubt for at, doubt in found.items() if at in phrase}
            or {at: doubt for at, doubt in found.items() if _is_own_name(words[at])}
            for found in places
        ]
        for index, one in enumerate(self.needed):
            if one.role == "code" or len(one.text) == 1:
                self.places[index] = {
                    at: doubt for at, doubt in self.places[index].items() if self._is_bound(index, at)
                }
        self.held = sorted({at for found in self.places for at in found if at in phrase})
        self.said = [words[at] for at in self.held]

    def _is_bound(self, index: int, at: int) -> bool:
        """A number or a letter counts only beside its own neighbour: "F-15 at gate 16" is no F-16."""
        needed = self.needed
        sides = [step for step in (-1, 1) if 0 <= index + step < len(needed)]
        joined = [step for step in sides if needed[max(index, index + step)].gap == "none"]

        def is_beside(step: int) -> bool:
            neighbour = at + step
            if 0 <= neighbour < len(self.words) and self.words[neighbour].role == "designator":
                return not {neighbour, neighbour + step}.isdisjoint(self.places[index + step])
            return not {at, neighbour}.isdisjoint(self.places[index + step])

        if joined:
            return all(map(is_beside, joined))
        return not sides or any(map(is_beside, sides)) or (len(needed[index].text) > 2 and at in self.phrase)

    def doubts(self) -> Iterator[Doubt]:
        lacking = [one for one, found in zip(self.needed, self.places, strict=True) if not found]
        if lacking or not self.held:
            share = 1 - len(lacking) / len(self.needed)
            grade = AKIN if self.held and self._is_shorter_name(lacking) else OTHER * share
            yield Doubt(grade, f"the caption lacks {quoted(lacking or self.needed)}")
            if grade <= OTHER:
                return
        for found in self.places:
            if found and all(found.values()):
                yield next(filter(None, found.values()))
        kinds = self.wanted.kinds
        if kinds and self._unsaid(kinds) == kinds and not has_code(self.said) and self._rivals():
            # A Volkswagen Golf is no Volkswagen Beetle, but a Vespa Primavera is a Vespa scooter.
            is_model = kinds[0].typed.istitle() and family_of(kinds[0]) != "artifact"
            yield Doubt(OTHER if is_model else AKIN, f"the caption lacks {quoted(kinds)}")
        neighbours = [*self._before(), *self._after()]
        yield from neighbours
        for doubt in self._setting():
            # A passing mention must at least fit in every other way.
            is_weak = neighbours or self._unsaid([*self.wanted.kinds, *self.wanted.looks])
            yield doubt._replace(grade=OTHER) if is_weak else doubt
        yield from self._details()

    def _unsaid(self, asked: Sequence[Word]) -> list[Word]:
        return [word for word in asked if not any(word.among(one.forms) for one in self.words)]

    def _is_shorter_name(self, lacking: list[Word]) -> bool:
        """ "F-16" may be all that a caption calls a "General Dynamics F-16 Fighting Falcon"."""
        if any(one.role == "code" or one.gap == "none" or one.among(vocabulary.EXTRAS) for one in lacking):
            return False
        if len(self.said) < 2 or not is_particular(self.said):
            return False
        rivals = self._rivals()
        if all(one.among(vocabulary.VARIANTS) for one in lacking):
            return not any(word.among(vocabulary.VARIANTS) for word in rivals)
        if self.needed[-1] in lacking and meanings(self.needed[-1:]) and self.needed[-1].typed.islower():
            return False
        # Without its maker, "Vespa Primavera" is still itself, but "vanilla yoghurt" could be anyone's.
        has_own_name = any(word.role == "code" or not dictionary.is_word(word.forms) for word in self.said)
        return has_own_name and not rivals

    def _before(self) -> Iterator[Doubt]:
        first = self.held[0]
        leading = self.words[self.phrase.start : first]
        about = f"the caption is about {quoted([*leading[-1:], *self.said])}"
        if any(word.among(vocabulary.LIKENESSES) for word in leading) and not self._wants_likeness():
            yield Doubt(AKIN, "the caption is about a likeness of it")
        if leading and not has_code(self.said) and self._is_other_kind(leading[-1]):
            yield Doubt(OTHER, about)
        if (
            not leading
            or leading[-1].among(vocabulary.COLOURS)
            or not (compound := meanings([leading[-1], *self.said]))
        ):
            return
        things = meanings(self.said)
        is_said_to_be = any(self.said[-1].among(dictionary.genus(one) - {"toy"}) for one in compound)
        if "animal" in dictionary.families(things):
            if not dictionary.is_animal_among(compound, things):
                # A computer mouse is also just "a mouse".
                yield Doubt(AKIN if set(compound) & set(things) else OTHER, about)
        elif not is_said_to_be:
            yield Doubt(AKIN, about)

    def _wants_likeness(self) -> bool:
        return any(word.among(vocabulary.LIKENESSES) for word in (*self.needed, *self.wanted.kinds))

    def _after(self) -> Iterator[Doubt]:
        last = self.held[-1]
        following = self.words[last + 1 : self.phrase.stop]
        about = f"the caption is about {quoted(self.words[self.held[0] : self.phrase.stop])}"
        is_proper = self._is_proper()
        # A milk cow is no cow milk.
        is_turned = (
            last not in self.places[-1] and self.places[-1] and not any(w.role == "joint" for w in self.wanted.name)
        )
        if is_turned and not is_proper and meanings(self.said[-1:]):
            yield Doubt(OTHER, about)
        if following and (following[0].among(vocabulary.VARIANTS) or self._is_suffix(following[0])):
            yield Doubt(AKIN, f"the caption is about {quoted([*self.said, following[0]])}")
        asked = {form for word in (*self.wanted.kinds, *self.wanted.details) for form in word.forms}
        nouns = [word for word in following if word.role == "name" and not word.among(vocabulary.HOLDERS)]
        if not is_proper and any(word.role == "code" and not word.text.isdigit() for word in following):
            yield Doubt(AKIN, about)
        for word in nouns if not any(word.among(asked) for word in nouns[-1:]) else ():
            if word.among(vocabulary.EXTRAS) or (word is nouns[-1] and self._is_other_kind(word)):
                yield Doubt(OTHER, about)
            elif is_a(self.said, word):
                continue
            elif word.among(vocabulary.LIKENESSES):
                yield from () if self._wants_likeness() else [Doubt(AKIN, about)]
            elif meanings([self.said[-1], word]):
                yield Doubt(OTHER, about)
            elif not is_proper:
                # "Okapi Chester Zoo" may well be an okapi.
                is_thing = meanings([word]) and not (word.typed.istitle() and is_particular(self.said))
                yield Doubt(OTHER if is_thing or east_asian.is_written(word.text) else AKIN, about)
            elif word is nouns[-1] and word.typed.islower():
                yield Doubt(OTHER if self.wanted.kinds and not has_code(self.said) else AKIN, about)

    def _is_suffix(self, word: Word) -> bool:
        return word.gap == "none" and word.text.isalpha() and self.said[-1].role == "code"

    def _is_proper(self) -> bool:
        """Whether the words are a make or a model, which any noun may follow: "Shure SM58 microphone"."""
        last = self.said[-1]
        if has_code(self.said):
            return True
        if meanings(self.said) or (last.typed.islower() and meanings([last])):
            # "Pink Lady apples", but not "Pumpkin Pie".
            following = self.words[self.held[-1] + 1 : self.phrase.stop]
            return last.typed.istitle() and last.gap != "stop" and bool(following) and following[-1].typed.islower()
        return any(word.typed[0].isupper() for word in self.said) or (last.text.isascii() and is_particular([last]))

    def _is_other_kind(self, word: Word) -> bool:
        """A kiwi fruit where a kiwi bird is wanted, or an IKEA table for an IKEA chair."""
        kinds = [kind for kind in self.wanted.kinds if family_of(kind)]
        if not kinds or not self._unsaid(kinds):
            return False
        if family_of(word):
            return not any(word.among(line) and kind.among(line) for _, line in vocabulary.KINDS for kind in kinds)
        families = dictionary.families(meanings([word]))
        return bool(families) and families.isdisjoint(map(family_of, kinds))

    def _rivals(self) -> list[Word]:
        """The words of the phrase that name something which the prompt does not."""
        others = (self.words[at] for at in self.phrase if at not in self.held)
        return [word for word in others if word.role in {"name", "code"} and not is_a(self.said, word)]

    def _setting(self) -> Iterator[Doubt]:
        """What the phrases around it make of it."""
        words, start, stop = self.words, self.phrase.start, self.phrase.stop
        clause = next(at for at in range(self.held[0], -1, -1) if words[at].gap == "stop")
        # "Boots, cherry red" has no new subject after its comma, but "aubergines (eggplants)" names one twice.
        if clause and words[clause].typed.islower() and not is_a(self.said, words[clause - 1]):
            clause = 0
        earlier = words[clause:start]
        subjects = [
            word
            for word, after in pairwise(words[clause : start + 1])
            if word.role == "name" and not (after.text == "of" and word.among(vocabulary.HOLDERS))
        ]
        link = earlier[-1].text if earlier else ""
        next_link = words[stop].text if stop < len(words) else ""
        if subjects and (link in _NOT_SHOWN_AFTER or (link == "of" and subjects[-1].among(vocabulary.EXTRAS))):
            yield Doubt(OTHER, f"the caption is about {quoted(subjects[-1:])}")
        elif (subjects and link != "の") or next_link in {"and", "の"}:
            yield Doubt(AKIN, "the caption only mentions it")

    def _details(self) -> Iterator[Doubt]:
        if not (lacking := self._unsaid(self.wanted.details)):
            return
        colours = [
            self.words[at] for at in self.phrase if at not in self.held and self.words[at].among(vocabulary.COLOURS)
        ]
        # A Ferrari F40 has one shape in every colour.
        asked = [word for word in self.wanted.looks if word.among(vocabulary.COLOURS)]
        if colours and asked and all(word in lacking for word in asked) and not self._is_proper():
            yield Doubt(OTHER, f"the caption says {quoted(colours)}")
        yield Doubt(ROUGH, f"the caption lacks {quoted(lacking)}")
