"""Digests, and randomness that depends on an item's name alone, so that adding one item moves no other."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

# json.dumps would build an encoder for each call.
_canonical = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: Any) -> str:
    """128 bits over JSON-compatible values."""
    return hashlib.sha256(_canonical(parts).encode()).hexdigest()[:32]


def seed_for(*parts: Any) -> int:
    return int(digest(*parts)[:15], 16)


def fraction_for(*parts: Any) -> float:
    """Uniform in [0, 1)."""
    return seed_for(*parts) / 16**15


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def bytes_digest(content: bytes) -> str:
    """As `file_digest`, so that a photo has one key whether it is loose or in a tar."""
    return hashlib.sha256(content).hexdigest()[:32]


def rank(seed: int, name: str) -> bytes:
    """Several times faster than `digest`, which matters over millions of ids."""
    return hashlib.blake2b(f"{seed} {name}".encode(errors="surrogateescape"), digest_size=16).digest()


def seeded_sample[Row: tuple[Any, ...]](candidates: Iterable[Row], count: int, seed: int) -> list[Row]:
    """`count` candidates with distinct ids, in the order of their ids. A candidate's first value is its id."""
    # It depends on the ids alone, so that a larger sample contains every smaller one.
    kept: dict[bytes, Row] = {}
    bound = b"\xff" * 17
    for candidate in candidates:
        if (own := rank(seed, candidate[0])) < bound:
            kept.setdefault(own, candidate)
            if len(kept) > 2 * count:
                kept = dict(sorted(kept.items())[:count])
                bound = max(kept)
    return sorted(candidate for _, candidate in sorted(kept.items())[:count])
