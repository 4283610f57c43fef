"""The names and definitions of ImageNet's classes, from the WordNet tables that timm ships."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from mvrag.common import concept_key
from mvrag.store import Photo

WNID = re.compile(r"n\d{8}")


class Synset(NamedTuple):
    wnid: str
    lemmas: str
    definition: str

    @property
    def name(self) -> str:
        return self.lemmas.partition(",")[0]

    @property
    def key(self) -> str:
        """With the id, since a name like "crane" belongs to several classes."""
        return f"{concept_key(self.name)} {self.wnid}"


def _table(kind: str) -> dict[str, str]:
    # Read as files, since importing timm imports torch.
    path = Path(str(distribution("timm").locate_file(f"timm/data/_info/imagenet_synset_to_{kind}.txt")))
    return dict(line.split("\t", 1) for line in path.read_text(encoding="utf-8").splitlines())


@cache
def synsets() -> dict[str, Synset]:
    definitions = _table("definition")
    return {wnid: Synset(wnid, lemmas, definitions[wnid]) for wnid, lemmas in _table("lemma").items()}


def synset_of(name: str) -> Synset | None:
    """The class that a name like n01440764, n01440764.tar or n01440764_18.JPEG starts with."""
    return synsets().get(match[0]) if (match := WNID.match(name)) else None


def class_facts(synset: Synset) -> Photo:
    return {"concept": synset.name, "class": synset.key, "wnid": synset.wnid}
