"""What an asset hands to the next one: a row for each item that it was asked for."""

import hashlib
import io
import json
import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from json.encoder import encode_basestring_ascii as _quoted
from pathlib import Path
from typing import Any, Literal, Self

from mvrag.common import Failed, MVRAGError
from mvrag.store.records import Summary

State = Literal["computed", "reused", "rejected", "failed"]
STATES: tuple[State, ...] = ("computed", "reused", "rejected", "failed")
Block = Callable[[], bytes]
"""Reads some whole lines of a manifest."""
_BLOCK_BYTES = 2**17


# Never changed in place, but a frozen one takes four times as long to make, and a large run makes millions.
@dataclass(slots=True)
class Item[Record: Mapping[str, Any]]:
    id: str
    key: str
    """Identifies the content, in the keys of later stages. Empty where there is none."""
    state: State
    facts: Record
    reason: str = ""

    @property
    def usable(self) -> bool:
        return self.state in ("computed", "reused")

    def rejected(self, reason: str) -> Self:
        return replace(self, state="rejected", reason=reason)

    def with_facts(self, facts: Record) -> Item[Record]:
        merged: Any = {**self.facts, **facts}
        return Item(self.id, self.key, self.state, merged, self.reason)


def rejection(name: str, reason: str) -> Item[Any]:
    """A row for something that was left out before it had any content."""
    return Item(name, "", "rejected", {}, reason)


@dataclass(frozen=True)
class Manifest[Record: Mapping[str, Any]]:
    rows: list[Item[Record]]
    facts: Summary = field(default_factory=Summary)

    @property
    def items(self) -> list[Item[Record]]:
        return [row for row in self.rows if row.usable]

    @property
    def dropped(self) -> list[Item[Record]]:
        return [row for row in self.rows if not row.usable]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(row.state for row in self.rows)
        return {state: counted[state] for state in STATES}

    @property
    def usable_count(self) -> int:
        counts = self.counts
        return counts["computed"] + counts["reused"]

    def first(self, count: int) -> list[Item[Record]]:
        """Of the usable items."""
        return list(islice((row for row in self.rows if row.usable), count))

    @property
    def digest(self) -> str:
        """The same for the same items, whether computed or reused, and wherever their files lie."""
        hashed = hashlib.sha256()
        for item in self.items:
            caption = item.facts.get("caption")
            caption = _quoted(caption) if isinstance(caption, str) else json.dumps(caption)
            hashed.update(f"[{_quoted(item.id)}, {_quoted(item.key)}, {caption}]".encode())
        return hashed.hexdigest()[:32]

    def problem(self, asset: str, max_failed_share: float, may_be_empty: bool) -> MVRAGError | None:
        """Why nothing should be built on this result, if there is a reason."""
        counts = self.counts
        failed, total = counts["failed"], sum(counts.values())
        if failed > max_failed_share * total:
            row = next(row for row in self.dropped if row.state == "failed")
            share, example = f"{failed} of the {total} items", f"{row.id}: {row.reason}"
            return Failed(f"{share} of {asset} failed, such as {example} Run again to retry only those.")
        if total and not may_be_empty and failed + counts["rejected"] == total:
            return MVRAGError(f"Every item of {asset} was rejected, such as {self.rows[0].id}: {self.rows[0].reason}")
        return None

    def unlisted(self, keys: set[str]) -> list[str]:
        """Those of the keys that no row has."""
        return sorted(keys.difference(row.key for row in self.rows))

    def usable_blocks(self) -> list[Block]:
        """The usable lines of `encoded`, the same whether they were computed or reused."""
        content, start = self._located()
        blocks: list[Block] = []
        has_dropped = self.usable_count < sum(self.counts.values())
        while start < len(content):
            end = content.find(b"\n", start + _BLOCK_BYTES) + 1 or len(content)
            blocks.append(partial(_usable_lines, content, start, end, has_dropped))
            start = end
        return blocks

    def _located(self) -> tuple[bytes | mmap.mmap, int]:
        """What holds the encoded rows, and where they start."""
        return self.encoded(), 0

    def encoded(self) -> bytes:
        """A line of JSON for each row."""
        text = io.BytesIO()
        for row in self.rows:
            start = f'{{"id": {_quoted(row.id)}, "key": {_quoted(row.key)}, "state": "{row.state}"'
            text.write(f'{start}, "facts": {json.dumps(row.facts)}, "reason": {_quoted(row.reason)}}}\n'.encode())
        return text.getvalue()


class StoredManifest[Record: Mapping[str, Any]](Manifest[Record]):
    """Parses its rows only when they are asked for. Most readers of a large one want a few, or their number."""

    _place: tuple[bytes | mmap.mmap, int]
    _counts: dict[str, int]

    def __init__(self, content: bytes | mmap.mmap, counts: dict[str, int], facts: Summary, start: int = 0) -> None:
        vars(self).update(_place=(content, start), _counts=counts, facts=facts)

    @classmethod
    def read(cls, path: Path) -> StoredManifest[Any]:
        with path.open("rb") as file:
            header = json.loads(file.readline())
            # A manifest is replaced and never written over, so the mapping keeps what it has now.
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
            return cls(content, header["counts"], header["facts"], file.tell())

    def _located(self) -> tuple[bytes | mmap.mmap, int]:
        return self._place

    @cached_property
    def _text(self) -> bytes:
        content, start = self._place
        return content[start:]

    @cached_property
    def rows(self) -> list[Item[Record]]:  # type: ignore[override]
        return list(_parsed(io.BytesIO(self._text)))

    @property
    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    @property
    def dropped(self) -> list[Item[Record]]:
        if not self._counts["rejected"] + self._counts["failed"]:
            return []
        lines = (line for line in io.BytesIO(self._text) if b'"state": "rej' in line or b'"state": "fail' in line)
        return [row for row in _parsed(lines) if not row.usable]

    def first(self, count: int) -> list[Item[Record]]:
        return list(islice((row for row in _parsed(io.BytesIO(self._text)) if row.usable), count))

    def encoded(self) -> bytes:
        return self._text


def _parsed(lines: Iterator[bytes]) -> Iterator[Item[Any]]:
    # Many lines at once parse faster, and share the names of their facts in memory.
    while batch := list(islice(lines, 1000)):
        yield from [Item(**row) for row in json.loads(b"[%b]" % b",".join(batch))]


def _usable_lines(content: bytes | mmap.mmap, start: int, end: int, has_dropped: bool) -> bytes:
    text, usable = as_reused(content[start:end]), b'", "state": "reused", "facts": '
    return b"".join(line for line in io.BytesIO(text) if usable in line) if has_dropped else text


def as_reused(text: bytes) -> bytes:
    """Encoded rows as the next run would write them."""
    return text.replace(b'", "state": "computed", "facts": ', b'", "state": "reused", "facts": ')


def content_of(text: bytes) -> str:
    """A digest of all that encoded rows say, other than which were computed."""
    return hashlib.sha256(as_reused(text)).hexdigest()[:32]
