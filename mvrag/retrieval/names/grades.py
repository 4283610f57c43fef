"""How near a caption comes to the thing that is wanted, and why no nearer."""

from collections.abc import Sequence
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
