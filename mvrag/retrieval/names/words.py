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
    start = "".join(f"{word.text} " for word in words[:-1])
    return dictionary.senses(start + form for form in words[-1].forms)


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
        if token["east_asian"]:
            for part, use, forms in east_asian.segmented(typed):
                role = "idle" if part in vocabulary.IDLE else use
                yield Word(part, part, forms | set(map(fold, forms)), role, "stop" if gap == "stop" else "space")
                gap = "space"
        elif token["size"] or token["medium"]:
            amount = _amount(token["amount"], token["unit"]) if token["unit"] else fold(typed)
            yield Word(typed, fold(typed), frozenset([amount]), "size" if token["size"] else "idle", gap)
        else:
            yield _word(typed if token["rest"] else token["letters"] or typed, gap, between if gap == "none" else "")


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
    word = Word(hyphen + typed, text, frozenset(forms), "name", gap)
    return word._replace(role=_role(word))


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
    for endings in vocabulary.ENDINGS:
        for ending in filter(word.endswith, endings):
            yield from (word.removesuffix(ending) + other for other in endings)


def _role(word: Word) -> Role:
    if word.text in vocabulary.ARTICLES or word.text in vocabulary.IDLE:
        return "idle"
    if word.text in vocabulary.JOINTS:
        return "joint"
    if word.text in vocabulary.DESCRIPTIVE:
        return "descriptive"
    if word.text in vocabulary.LIKENESSES:
        return "name"
    if (len(word.text) == 1 and word.text.isascii()) or any(form[0].isdigit() for form in word.forms if form):
        return "code"
    if word.typed.islower() and dictionary.is_adjective(word.text):
        return "descriptive"
    return "name"


def _role_between(before: Word | None, word: Word, after: Word | None) -> Role | None:
    """Its role, where its neighbours decide that."""
    if word.role == "code":
        return "code"
    if word.text == "a":
        joined = word.gap == "none" or (after and (after.gap == "none" or after.text in {"class", "type", "series"}))
        named = before and before.role == "name" and (not after or before.text in vocabulary.DESIGNATORS)
        capital = before and before.role == "name" and word.typed == "A" and not before.typed.isupper()
        return "code" if joined or named or (capital and before and before.typed.istitle()) else None
    if (
        word.role == "name"
        and after
        and after.gap == "none"
        and after.text in {"worn", "painted", "made", "carved", "style"}
    ):
        return "descriptive"  # "Hand-painted"
    if word.text in {"one", "two", "three"} and before and before.role == "name" and word.typed.istitle():
        return "name"  # "Xbox One"
    if word.role == "joint" and (word.gap == "none" or (after and after.gap == "none")):
        return "name"
    # "A dog sitting on a mat", but not "a tiger striped cat".
    is_verb = word.role == "descriptive" and word.text.endswith(("ing", "ed")) and word.text not in vocabulary.COLOURS
    if word.text.endswith("ing") and before and after and after.role == "joint" and len(word.text) > 5:
        # "Loaves cooling on a rack", where WordNet knows a cooling as a thing.
        is_verb |= (
            word.typed.islower()
            and after.text != "of"
            and not meanings([before, word])
            and dictionary.is_word([word.text[:-3]])
        )
    is_last = before and before.role == "name" and word.gap == "space" and (not after or after.role != "name")
    if (
        is_last
        and word.role == "descriptive"
        and not word.among(vocabulary.DESCRIPTIVE)
        and not word.text.endswith(("ed", "ing", "ly"))
    ):
        return "name"  # "Lemon tart"
    is_attribute = word.text.endswith("ed") and after and after.role == "name"
    if is_verb and not is_attribute and word.gap == "space" and before and before.role in {"name", "code"}:
        return "joint"
    return None
