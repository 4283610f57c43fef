"""One spelling for each licence, and the filter that every source of objects passes through."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from mvrag.store import Item

_CREATIVE_COMMONS = re.compile(
    r"(?P<cc0>cc ?0|zero|public ?domain|pdm)|(?P<by>by|attribution)|(?P<nc>nc|non ?commercial)"
    r"|(?P<nd>nd|no ?deriv(?:s|atives?(?: works)?)?)|(?P<sa>sa|share ?alike)"
    r"|creative ?commons|cc|licen[sc]e[sd]?|under|https?|www|org|dedication|mark|international|unported|generic"
    # A version may be followed by a country, and a deed by its language.
    r"|universal|legalcode|(?:deed|v?\d\.\d)(?:[ .](?!cc|by|nc|nd|sa)[a-z]{2}\b)?|[ .]"
)


@cache
def licence_name(text: str | None) -> str:
    """cc0, by, by-sa, by-nc-sa and so on for Creative Commons. Any other keeps its words, in lower case."""
    words = " ".join(re.findall(r"[^\W_]+(?:\.[^\W_]+)*", (text or "").lower()))
    # Any further word may take a right away, as in "CC BY, editorial use only".
    if not _CREATIVE_COMMONS.sub("", words):
        found = {match.lastgroup for match in _CREATIVE_COMMONS.finditer(words)}
        terms = [term for term in ("cc0", "by", "nc", "nd", "sa") if term in found]
        if terms == ["cc0"] or terms[:1] == ["by"]:
            return "-".join(terms)
    return re.sub(r" licen[sc]e\b", "", words) or "unknown"


def is_licensed(row: Item[Any], licences: Collection[str]) -> bool:
    """With no licences given, any will do."""
    return not licences or licence_name(row.facts.get("licence")) in map(licence_name, licences)


def under_licences(rows: list[Item[Any]], licences: Collection[str]) -> list[Item[Any]]:
    """The same rows, with those rejected that have another licence or none."""

    def refused(row: Item[Any]) -> Item[Any]:
        allowed = f"objects.licences allows only {', '.join(licences)}"
        if licence := row.facts.get("licence"):
            return row.rejected(f"Its licence is {licence}, and {allowed}.")
        return row.rejected(f"It has no licence, and {allowed}. Give it one in a `licence` column of metadata.csv.")

    return [row if not row.usable or is_licensed(row, licences) else refused(row) for row in rows]
