"""Digests, and randomness that depends on an item's name alone, so that adding one item moves no other."""

import hashlib
import json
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
