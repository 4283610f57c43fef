"""How near a caption comes to the thing that is wanted, and why no nearer."""

from collections.abc import Iterable
from typing import NamedTuple

EXACT = 1.0
ROUGH = 0.9
"""The very thing, but for a detail or a slip in typing."""
AKIN = 0.8
"""A variant or a likeness of it, or a scene that holds it."""
OTHER = 0.5
"""Another thing, which scores this times the share of the name that it holds."""


class Doubt(NamedTuple):
    grade: float
    reason: str


class NameVerdict(NamedTuple):
    grades: tuple[float, ...]
    """Worst first, so that verdicts sort."""
    reason: str

    @classmethod
    def of(cls, doubts: Iterable[Doubt]) -> NameVerdict:
        """The first doubt that makes it another thing settles it."""
        slight: dict[Doubt, None] = {}
        for doubt in doubts:
            if doubt.grade <= OTHER:
                return cls((doubt.grade,), doubt.reason)
            slight[doubt] = None
        ordered = sorted(slight, key=lambda doubt: doubt.grade)
        return cls((*sorted({doubt.grade for doubt in ordered}), EXACT), "; ".join(doubt.reason for doubt in ordered))
