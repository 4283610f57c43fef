"""The lists of vocabulary.toml."""

import tomllib
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _listed(name: str) -> frozenset[str]:
    return frozenset(_TABLES["lists"][name].split())


ARTICLES = _listed("articles")
JOINTS = _listed("joints")
IDLE = _listed("idle")
COLOURS = _listed("colours")
DESCRIPTIVE = _listed("descriptive") | COLOURS
MATERIALS = _listed("materials")
ORIGINS = _listed("origins")
ACCESSORIES = _listed("accessories")
MARKINGS = _listed("markings")
HOLDERS = _listed("holders")
DESIGNATORS = _listed("designators")
GENERAL = _listed("general")
VARIANTS = _listed("variants")
MERCHANDISE = _listed("merchandise")
EXTRAS = _listed("parts") | MERCHANDISE
LIKENESSES = _listed("likenesses")
KINDS = [(family, frozenset(line.split())) for family, lines in _TABLES["kinds"].items() for line in lines]
FAMILY_OF_KIND: dict[str, str] = {kind: family for family, line in KINDS for kind in line}
SPELLINGS: dict[str, list[str]] = {
    word: line.split() for line in _TABLES["spellings"]["words"] for word in line.split()
}
ENDINGS: list[list[str]] = [line.split() for line in _TABLES["spellings"]["endings"]]
CLASSICAL: list[list[str]] = [line.split() for line in _TABLES["spellings"]["classical"]]
UNITS: dict[str, tuple[float, str]] = {
    unit: (size, base) for base, units in _TABLES["units"].items() for unit, size in units.items()
}
