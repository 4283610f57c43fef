"""A prompt or a caption as words, each with its role and its other spellings."""

import re
import unicodedata
from collections.abc import Iterator, Sequence, Set
from functools import lru_cache
from typing import Literal, NamedTuple

import regex
from anyascii import anyascii

from mvrag.common import fold
from mvrag.retrieval.names import dictionary, east_asian, vocabulary
from mvrag.sources.photos.imagenet_names import Synset

type Role = east_asian.Use | Literal["code", "size", "designator"]
type Gap = Literal["none", "space", "stop"]

_NUMBER = r"\d+(?:[.,]\d+)?"
# A capital G or M ends a model's name, as does the L of "Fiat 500L".
_UNIT = "|".join(sorted(vocabulary.UNITS.keys() - {"g", "m", "l"}, key=len, reverse=True))
_SIZE = rf"""(?<![\w.])(?<!\w-)(?:
    (?P<amount>{_NUMBER})(?:[/⁄]\d)?(?:\s?[x×]\s?{_NUMBER})*[\s-]?(?P<unit>(?i:fl\.?\s?oz|{_UNIT})|[gm]|(?<!\d{{3}}\s?)[lL])(?:e?s)?
    | (?i:(?:size\s(?:(?:eu|uk|us)\s?)?|(?:eu|uk)\s)(?:{_NUMBER}|x*[sml]) | xxx?l | per\s(?:{_UNIT}))
    | (?i:(?:pack|set|box)\sof\s\d+) | \d+(?:\s?[x×]\s?{_NUMBER})+ | ^\d\d?\s?[x×](?=\s)
    | (?:1[5-9]|20)\d0'?s | \d\d?(?:st|nd|rd|th)[\s-][cC]entury
    | (?<=\p{{Ll}}\s)[x×]\d\d?$
)(?!\w)"""
_TOKEN = regex.compile(
    rf"""(?P<medium>(?i:\b(?:3d(?!\sprinter)(?:\s(?:asset|model|render)\w*)?|[48]k|ww(?:[12]|ii?)|close[\s-]up|stock\s(?:photo|image|picture)s?)\b))
    | (?P<size>{_SIZE})
    | (?P<east_asian>[{east_asian.LETTERS}]+)
    | \d+(?:\.\d+)? | (?<=\w)\+(?!\w) | &
    | (?P<letters>[[\p{{L}}\p{{M}}]--[{east_asian.LETTERS}]]+)(?:['’](?:[sS]\b|(?P<rest>\p{{L}}+)))?""",
    regex.VERBOSE | regex.VERSION1,
)
_STOP = re.compile(r"[,;:()\[\]{}|!?\n、。「」]|\s[-–—/]+\s|\s['\"‘“]")
_SIGNS = {"+": "plus", "&": "and"}
_IRREGULAR_ENDINGS = tuple(ending for line in vocabulary.ENDINGS + vocabulary.CLASSICAL for ending in line)
_TYPED_WITHOUT_ACCENTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe", "ё": "yo"})


class Word(NamedTuple):
    typed: str
    text: str
    """Without case or accents."""
    forms: frozenset[str]
    """Two words are the same if they share one."""
    role: Role
    gap: Gap
    """What parts it from the word before. A hyphen is none."""

    def among(self, listed: Set[str]) -> bool:
        return not self.forms.isdisjoint(listed)


def words_in(text: str) -> list[Word]:
    words = list(_tokens(unicodedata.normalize("NFKC", text).replace("_", " ")))
    for at, word in enumerate(words):
        before = words[at - 1] if word.gap != "stop" else None
        after = words[at + 1] if at + 1 < len(words) and words[at + 1].gap != "stop" else None
        if role := _role_between(before, word, after):
            words[at] = word._replace(role=role)
            if before and role == "code" and before.text in vocabulary.DESIGNATORS:
                words[at - 1] = before._replace(role="designator")
    return words


def quoted(words: Sequence[Word]) -> str:
    return repr(as_typed(words))


def as_typed(words: Sequence[Word]) -> str:
    return "".join(word.typed if word.gap == "none" else f" {word.typed}" for word in words).strip(" -")


def meanings(words: Sequence[Word]) -> list[Synset]:
    """The things that the words name together."""
    start = "".join([f"{word.text} " for word in words[:-1]]) if len(words) > 1 else ""
    return _named(start, words[-1].forms)


@lru_cache(50_000)
def _named(start: str, endings: frozenset[str]) -> list[Synset]:
    return dictionary.senses(start + ending for ending in endings)


def _tokens(text: str) -> Iterator[Word]:
    end, last = 0, ""
    for token in _TOKEN.finditer(text):
        between, typed = text[end : token.start()], token[0]
        # The full stop of "Dr." or "No." ends nothing.
        ends_sentence = between.startswith(". ") and (len(last) > 3 or last.isdigit())
        gap: Gap = "space"
        if not last or ends_sentence or (between != " " and _STOP.search(between)):
            gap = "stop"
        elif between in {"", "-", "‐", "–"}:
            gap = "none"
        end, last = token.end(), typed
        kind = token.lastgroup
        if kind == "east_asian":
            for part, use, forms in east_asian.segmented(typed):
                role = "idle" if part in vocabulary.IDLE else use
                yield Word(part, part, forms | set(map(fold, forms)), role, "stop" if gap == "stop" else "space")
                gap = "space"
        elif kind in {"size", "medium"}:
            amount = _amount(token["amount"], token["unit"]) if token["unit"] else fold(typed)
            yield Word(typed, fold(typed), frozenset([amount]), "size" if kind == "size" else "idle", gap)
        else:
            word = _word(token["letters"] if kind == "letters" else typed, gap, between if gap == "none" else "")
            yield word._replace(role="descriptive") if _is_owner(word, typed) else word


def _is_owner(word: Word, typed: str) -> bool:
    """As in "a knight's gauntlet". Goat's cheese and Rubik's cube are things of their own."""
    is_possessive = word.role == "name" and typed.endswith(("'s", "’s")) and typed.islower()
    return (
        is_possessive and dictionary.is_everyday(word.forms) and "animal" not in dictionary.families(meanings([word]))
    )


def _amount(number: str, unit: str) -> str:
    """The same for 1.5L, 1,5 l and 1500 ml."""
    size, base = vocabulary.UNITS[re.sub(r"[.\s]", "", fold(unit))]
    return f"{float(number.replace(',', '.')) * size:.3g} {base}"


@lru_cache(50_000)
def _word(typed: str, gap: Gap, hyphen: str) -> Word:
    text = _SIGNS.get(typed) or fold(typed)
    forms = {text, text.replace("'", "")}
    if not typed.isascii():
        forms.add(fold(typed.lower().translate(_TYPED_WITHOUT_ACCENTS)))
        forms |= {anyascii(form).lower().replace("'", "") for form in (*forms, typed)} - {""}
    forms |= {singular for form in forms for singular in _singulars(form)}
    forms |= {other for form in forms for other in _other_spellings(form)}
    return Word(hyphen + typed, text, frozenset(forms), _role(hyphen + typed, text, forms), gap)


def _singulars(word: str) -> Iterator[str]:
    if len(word) > 3 and word.endswith("s") and not word.endswith("ss"):
        yield word[:-1]
        if word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
            yield word[:-2]
        elif word.endswith("ies"):
            yield word[:-3] + "y"


def _other_spellings(word: str) -> Iterator[str]:
    yield from vocabulary.SPELLINGS.get(word, ())
    yield from dictionary.respellings(word)
    if not word.endswith(_IRREGULAR_ENDINGS):
        return
    for endings in vocabulary.ENDINGS:
        for ending in filter(word.endswith, endings):
            yield from (word.removesuffix(ending) + other for other in endings)
    for one, many in vocabulary.CLASSICAL:
        for stem in (word.removesuffix(ending) for ending in (one, many) if word.endswith(ending)):
            # A taxi is no taxus.
            if len(stem + many) > 4 and dictionary.is_word([stem + one]):
                yield from (stem + one, stem + many)


def _role(typed: str, text: str, forms: Set[str]) -> Role:
    if text in vocabulary.ARTICLES or text in vocabulary.IDLE:
        return "idle"
    if text in vocabulary.JOINTS:
        return "joint"
    if text in vocabulary.DESCRIPTIVE:
        return "descriptive"
    if text in vocabulary.LIKENESSES:
        return "name"
    if (len(text) == 1 and text.isascii()) or any(form[0].isdigit() for form in forms if form):
        return "code"
    if typed.islower() and dictionary.is_adjective(text):
        return "descriptive"
    return "name"


def _role_between(before: Word | None, word: Word, after: Word | None) -> Role | None:
    """Its role, where its neighbours decide that."""
    if word.role == "code" or (word.text == "a" and _is_letter(before, word, after)):
        return "code"
    if after and after.gap == "none" and word.role == "name" and _is_manner(after):
        return "descriptive"
    if word.role == "joint" and (word.gap == "none" or (after and after.gap == "none")):
        return "name"  # "Jack-in-the-box"
    if not before or before.role not in {"name", "code"} or word.gap != "space":
        return None
    if word.typed in {"One", "Two", "Three"}:
        return "name"  # "Xbox One"
    if _is_verb(before, word, after):
        return "joint"
    is_last = before.role == "name" and (not after or after.role != "name")
    if (
        is_last
        and word.role == "descriptive"
        and not word.among(vocabulary.DESCRIPTIVE)
        and not word.text.endswith("ly")
    ):
        return "name"  # "Lemon tart"
    return None


def _is_letter(before: Word | None, a: Word, after: Word | None) -> bool:
    """The A of "A-Class", "A4" or "Model A", which is no article."""
    if a.gap == "none" or (after and (after.gap == "none" or after.text in {"class", "type", "series"})):
        return True
    if not before or before.role != "name":
        return False
    return not after or before.text in vocabulary.DESIGNATORS or (a.typed == "A" and before.typed.istitle())


def _is_manner(word: Word) -> bool:
    """The end of "hand-painted", but not of "ring-tailed", which names a species."""
    is_participle = word.text.endswith("ed") and dictionary.is_adjective(word.text)
    return word.text in {"worn", "made", "style"} or (is_participle and word.text not in vocabulary.MARKINGS)


def _is_verb(before: Word, word: Word, after: Word | None) -> bool:
    if word.text.endswith("ed"):
        # "A vase filled with water", but not "a tiger striped cat".
        return word.role == "descriptive" and word.text != "red" and not (after and after.role == "name")
    # As in "caribou crossing the tundra" and "shoebill catches a fish".
    has_object = after is not None and after.typed in {"a", "an", "the", "its"} and word.typed.islower()
    if has_object and word.text.endswith(("ing", "s")) and not meanings([before, word]):
        return True
    if not word.text.endswith("ing"):
        return False
    # In "loaves cooling on a rack", WordNet would know a cooling as a thing.
    goes_on = after is not None and after.role == "joint" and after.text != "of" and word.typed.islower()
    has_stem = len(word.text) > 5 and dictionary.is_word([word.text[:-3]])
    return word.role == "descriptive" or (goes_on and has_stem and not meanings([before, word]))
