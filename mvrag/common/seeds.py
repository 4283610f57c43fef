"""Digests, and randomness that depends on an item's name alone, so that adding one item moves no other."""

import hashlib
import json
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
