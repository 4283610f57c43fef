"""Samples that depend on ids alone, so that a larger one contains every smaller one."""

import hashlib
from collections.abc import Iterable
from typing import Any, TypeVar

Candidate = TypeVar("Candidate", bound=tuple[Any, ...])


def rank(seed: int, name: str) -> bytes:
    """Several times faster than `seeds.digest`, which matters over millions of ids."""
    return hashlib.blake2b(f"{seed} {name}".encode(errors="surrogateescape"), digest_size=16).digest()


def seeded_sample(candidates: Iterable[Candidate], count: int, seed: int) -> list[Candidate]:
    """`count` candidates with distinct ids, in the order of their ids. A candidate's first value is its id."""
    kept: dict[bytes, Candidate] = {}
    bound = b"\xff" * 17
    for candidate in candidates:
        if (own := rank(seed, candidate[0])) < bound:
            kept.setdefault(own, candidate)
            if len(kept) > 2 * count:
                kept = dict(sorted(kept.items())[:count])
                bound = max(kept)
    return sorted(candidate for _, candidate in sorted(kept.items())[:count])
