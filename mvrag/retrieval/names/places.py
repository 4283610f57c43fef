"""Where a caption has each word of a name: as it is, written together or apart, or with a slip."""

import re
from collections.abc import Sequence

from anyascii import anyascii
from rapidfuzz.distance import OSA

from mvrag.retrieval.names import dictionary, east_asian
from mvrag.retrieval.names.grades import AKIN, ROUGH, Doubt
from mvrag.retrieval.names.words import Word, quoted

_SOUNDS = {"ph": "(ph|f)", "f": "(ph|f)", "c": "[ck]", "k": "[ck]", "i": "[iy]", "y": "[iy]"}


def slips_allowed(word: Word) -> int:
    """None in a word of the dictionary, since "moose" is no slip for "mouse"."""
    if word.role != "name" or len(word.text) < 5 or not word.text.isascii() or dictionary.is_word(word.forms):
        return 0
    return 1 if len(word.text) < 8 else 2


def by_sound(text: str) -> str:
    """A pattern for the spellings that sound the same, such as "Komodo" for "Comodo". Empty if there is no other."""
    sound = re.sub("ph|[fckiy]", lambda letters: _SOUNDS[letters[0]], text)
    return sound if len(text) > 4 and text.isascii() and text.isalpha() and sound != text else ""


def _slips_between(typed: Word, meant: Word, allowed: int) -> int | None:
    twice = None
    for form in meant.forms:
        if form[:1] != typed.text[0] or len(form) < 5:
            continue
        slips = min(OSA.distance(one, form, score_cutoff=allowed) for one in typed.forms)
        # Short words lie close together, so another letter makes another word.
        is_other = len(typed.text) == len(form) == 5 and sorted(typed.text) != sorted(form)
        if slips == 1 and not is_other:
            return 1
        if slips == allowed == 2 and dictionary.is_word([form]):
            twice = 2
    return twice


def _joined(words: Sequence[Word]) -> set[str]:
    forms = {""}
    for word in words:
        forms = {start + form for start in forms for form in word.forms}
    return forms


def places_of(needed: Sequence[Word], words: Sequence[Word]) -> list[dict[int, Doubt | None]]:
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
        allowed, sound = slips_allowed(one), by_sound(anyascii(one.text).lower())
        for at, word in enumerate(words) if not found else ():
            if allowed and (slips := _slips_between(one, word, allowed)):
                found[at] = Doubt(ROUGH if slips == 1 else AKIN, f"{quoted([one])} is read as {quoted([word])}")
            elif sound and re.fullmatch(sound, word.text):
                found[at] = Doubt(ROUGH, f"{quoted([one])} is read as {quoted([word])}")
            elif east_asian.is_sort_of(word.forms, one.forms):
                found[at] = Doubt(AKIN, f"the caption says {quoted([word])}")
    return places
