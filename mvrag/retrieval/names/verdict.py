"""Whether a caption names the very thing that a prompt wants, something near it, or something else."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mvrag.retrieval.names import dictionary, east_asian, vocabulary
from mvrag.retrieval.names.grades import AKIN, OTHER, ROUGH, Doubt, NameVerdict
from mvrag.retrieval.names.places import places_of
from mvrag.retrieval.names.prompt import Wanted, family_of, has_code, is_a, is_particular, kinds_of
from mvrag.retrieval.names.words import Word, meanings, quoted, words_in

# A caption names its subject early, and an essay must not slow a search.
_READ = 600


def verdict(wanted: Wanted, caption: str) -> NameVerdict:
    """That of the caption's best phrase."""
    words = words_in(caption[:_READ])
    if wanted.name and [word.text for word in words] == [word.text for word in wanted.words]:
        return NameVerdict.of([])
    places = places_of(wanted.needed, words)
    verdicts = [
        NameVerdict.of(_Reading(wanted, words, places, phrase).doubts())
        for phrase in _phrases(words, wanted.name)
        if any(at in phrase for found in places for at in found)
    ]
    nothing = NameVerdict.of([Doubt(0, f"the caption lacks {quoted(wanted.name)}")])
    return max(verdicts, key=lambda one: one.grades, default=nothing)


def _phrases(words: Sequence[Word], name: Sequence[Word]) -> Iterator[range]:
    inside = {word.text for word in name}
    start = 0
    for at, word in enumerate(words):
        is_joint = word.role == "joint" and word.text not in inside
        if is_joint or word.gap == "stop":
            yield range(start, at)
            start = at + is_joint
    yield range(start, len(words))


def _may_stand_apart(words: Sequence[Word], at: int) -> bool:
    """The maker in "Barcelona chair by Knoll", the kind in "Jaguar E-Type, a car", but not the "oat" of "oat milk"."""
    word = words[at]
    if any(earlier.role == "joint" and earlier.text not in {"by", "of"} for earlier in words[:at]):
        return False
    return bool(family_of(word)) or (
        is_particular([word]) and not (word.typed.islower() and dictionary.is_word(word.forms))
    )


class _Reading:
    """One phrase of a caption, taken for the thing."""

    def __init__(self, wanted: Wanted, words: list[Word], places: list[dict[int, Doubt | None]], phrase: range) -> None:
        self.wanted, self.needed, self.words, self.phrase = wanted, wanted.needed, words, phrase
        self.places = [
            {at: doubt for at, doubt in found.items() if at in phrase}
            or {at: doubt for at, doubt in found.items() if _may_stand_apart(words, at)}
            for found in places
        ]
        for index, one in enumerate(self.needed):
            if one.role == "code" or len(one.text) == 1:
                self.places[index] = {
                    at: doubt for at, doubt in self.places[index].items() if self._is_bound(index, at)
                }
        self.held = sorted({at for found in self.places for at in found if at in phrase})
        self.said = list({words[at].text: words[at] for at in self.held}.values())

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
        for found in self.places:
            if found and all(found.values()):
                yield next(filter(None, found.values()))
        if not has_code(self.said):
            yield from self._loose_fit()
        neighbours = [*self._before(), *self._after()]
        yield from neighbours
        for doubt in self._setting():
            # A passing mention must at least fit in every other way.
            is_weak = neighbours or self._unsaid([*self.wanted.kinds, *self.wanted.looks])
            yield doubt._replace(grade=OTHER) if is_weak else doubt
        yield from self._merchandise()
        yield from self._details()

    def _loose_fit(self) -> Iterator[Doubt]:
        kinds = self.wanted.kinds
        if kinds and self._unsaid(kinds) == kinds and self._rivals():
            # A Volkswagen Golf is no Volkswagen Beetle, but a Vespa Primavera is a Vespa scooter.
            is_model = kinds[0].typed.istitle()
            yield Doubt(OTHER if is_model else AKIN, f"the caption lacks {quoted(kinds)}")
        if len(self.held) == len(self.needed) and any(later - at > 4 for at, later in pairwise(self.held)):
            yield Doubt(AKIN, "the caption has its words far apart")

    def _merchandise(self) -> Iterator[Doubt]:
        """An "Owl On Tree Wall Sticker" is a sticker, but "AirPods with charging case" are AirPods."""
        if any(word.among(vocabulary.MERCHANDISE) for word in self.wanted.words):
            return
        is_aside = False
        for at, word in enumerate(self.words):
            # "Pocket watch, silver case" goes on to describe the watch.
            goes_on = at > self.held[-1] and word.typed.islower()
            is_aside = word.typed in vocabulary.JOINTS or (goes_on if word.gap == "stop" else is_aside)
            if word.among(vocabulary.MERCHANDISE) and not is_aside and at not in self.held:
                yield Doubt(OTHER, f"the caption is about {quoted([word])}")

    def _unsaid(self, asked: Sequence[Word]) -> list[Word]:
        return [word for word in asked if not any(word.among(one.forms) for one in self.words)]

    def _is_shorter_name(self, lacking: list[Word]) -> bool:
        """A caption may call a General Dynamics F-16 Fighting Falcon just an F-16."""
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
        if leading and leading[-1].role == "name" and not has_code(self.said) and self._is_other_kind(leading[-1]):
            yield Doubt(OTHER, about)
        compound = meanings([leading[-1], *self.said]) if leading else []
        if not compound or leading[-1].among(vocabulary.COLOURS):
            return
        things = meanings(self.said)
        is_said_to_be = any(self.said[-1].among(dictionary.genus(one)) for one in compound)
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
        is_linked = any(word.role == "joint" for word in self.wanted.name)
        is_turned = last not in self.places[-1] and any(at in self.phrase for at in self.places[-1]) and not is_linked
        if is_turned and len(self.said) == 2 and not is_proper and meanings(self.said[-1:]):
            yield Doubt(OTHER, about)
        if following and (following[0].among(vocabulary.VARIANTS) or self._is_suffix(following[0])):
            yield Doubt(AKIN, f"the caption is about {quoted([*self.said, following[0]])}")
        asked = {form for word in (*self.wanted.kinds, *self.wanted.details) for form in word.forms}
        nouns = [word for word in following if word.role == "name" and not word.among(vocabulary.HOLDERS)]
        # "Jaguar E-Type" goes on, while "okapi b" and "chair 3" are files' names.
        if not is_proper and any(word.role == "code" and word.typed.isupper() for word in following):
            yield Doubt(AKIN, about)
        for word in nouns if not any(word.among(asked) for word in nouns[-1:]) else ():
            if word.among(vocabulary.EXTRAS) or (word is nouns[-1] and self._is_other_kind(word)):
                yield Doubt(OTHER, about)
            elif self._is_epithet(word):
                continue
            elif self._makes_another(word):
                yield Doubt(OTHER, about)
            elif is_a(self.said, word):
                continue
            elif word.among(vocabulary.LIKENESSES):
                yield from () if self._wants_likeness() else [Doubt(AKIN, about)]
            elif not is_proper:
                # "Okapi Chester Zoo" may well be an okapi.
                is_thing = dictionary.families(meanings([word])) and not (
                    word.typed.istitle() and is_particular(self.said)
                )
                # A food before another word is its flavour.
                is_flavour = word.typed.islower() and dictionary.families(meanings(self.said)) & {"food", "animal"} == {
                    "food"
                }
                yield Doubt(OTHER if is_thing or is_flavour or east_asian.is_written(word.text) else AKIN, about)
            elif word is nouns[-1] and word.typed.islower():
                yield Doubt(OTHER if self.wanted.kinds and not has_code(self.said) else AKIN, about)
            elif len(nouns) > 2 and "artifact" in dictionary.families(meanings([word])):
                yield Doubt(AKIN, about)

    def _makes_another(self, word: Word) -> bool:
        """A tiger cat is no tiger, but a kiwi fruit is a kiwi."""
        compound = {*meanings([self.said[-1], word]), *meanings([*self.said, word])}
        return bool(compound) and compound.isdisjoint([*meanings(self.said), *meanings(self.said[-1:])])

    def _is_epithet(self, word: Word) -> bool:
        """As in "Monstera deliciosa"."""
        is_alive = not dictionary.families(meanings(self.said)).isdisjoint({"animal", "plant"})
        return is_alive and is_particular(self.said) and word.typed.islower() and not dictionary.is_word(word.forms)

    def _is_suffix(self, word: Word) -> bool:
        return word.gap == "none" and word.text.isalpha() and self.said[-1].role == "code"

    def _is_proper(self) -> bool:
        """Whether the words are a make or a model, which any noun may follow: "Shure SM58 microphone"."""
        last = self.said[-1]
        if has_code(self.said):
            return True
        nouns = [word for word in self.words[self.held[-1] + 1 : self.phrase.stop] if word.role == "name"]
        stands_out = last.typed.istitle() and bool(nouns) and nouns[-1].typed.islower()
        if meanings(self.said) or (last.typed.islower() and meanings([last])):
            # "Pink Lady apples", but not "Pumpkin pie".
            return stands_out and last.gap != "stop"
        if len(self.said) == 1 and not is_particular(self.said):
            # "Conference pears", but not "Dinosaur Socks".
            return stands_out
        return any(word.typed[0].isupper() for word in self.said) or (
            not east_asian.is_written(last.text) and is_particular([last])
        )

    def _is_other_kind(self, word: Word) -> bool:
        """A kiwi fruit where a kiwi bird is wanted, or an IKEA table for an IKEA chair."""
        kinds = [kind for kind in self.wanted.kinds if family_of(kind)]
        if not kinds or not self._unsaid(kinds):
            return False
        if family_of(word):
            return not any(
                kinds_of(word) & line and kinds_of(kind) & line for _, line in vocabulary.KINDS for kind in kinds
            )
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
        others = (word for word in words[:clause] if word.role == "name" and not is_a(self.said, word))
        if words[clause].typed.islower() and any(others):
            clause = 0
        earlier = words[clause:start]
        subjects = [
            word
            for word, after in pairwise(words[clause : start + 1])
            if word.role == "name" and not (after.text == "of" and word.among(vocabulary.HOLDERS))
        ]
        link = earlier[-1].text if earlier else ""
        next_link = words[stop].text if stop < len(words) else ""
        if link in {"for", "fits"}:
            yield Doubt(OTHER, "the caption is about something for it")
        elif subjects and (
            link in {"like", "from", "without"} or (link == "of" and subjects[-1].among(vocabulary.EXTRAS))
        ):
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
        # A bare "bearded dragon" is a sort of its own, and a Komodo dragon another.
        is_sort = (
            len(self.wanted.words) == 2 and lacking[0] == self.wanted.words[0] and lacking[0].role == "descriptive"
        )
        is_other = is_sort and not lacking[0].among(vocabulary.DESCRIPTIVE) and bool(self._rivals())
        # So may "a pygmy tamarin" be, whose first word only its place makes a description.
        first = self.held[0]
        is_named = first > self.phrase.start and self.words[first - 1].role == "name" and not self._is_proper()
        is_guess = any(word in self.wanted.looks and word not in self.wanted.words for word in lacking)
        is_other = is_other or (is_guess and is_named and "animal" in dictionary.families(meanings(self.said)))
        yield Doubt(OTHER if is_other else ROUGH, f"the caption lacks {quoted(lacking)}")
