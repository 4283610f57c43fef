"""Photos grouped by what they show."""

from collections import defaultdict

from mvrag.common import concept_key
from mvrag.store import Item, Photo, rejection


def by_concept(photos: list[Item[Photo]]) -> dict[str, list[Item[Photo]]]:
    """Each concept's distinct photos, in an order that depends on their content alone."""
    groups: dict[str, dict[str, Item[Photo]]] = defaultdict(dict)
    for photo in photos:
        if name := photo.facts.get("class") or concept_key(photo.facts["concept"]):
            groups[name].setdefault(photo.key, photo)
    return {name: [group[key] for key in sorted(group)] for name, group in sorted(groups.items())}


def too_small(name: str, count: int, needed: int) -> Item:
    return rejection(name, f"Only {count} of the {needed} photos that a class needs.")
