"""What an asset hands to the next one: a row for each item that it was asked for."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, Self, TypeVar

from mvrag.common import Failed, MVRAGError
from mvrag.store.records import Summary

Record = TypeVar("Record", bound=Mapping[str, Any])
State = Literal["computed", "reused", "rejected", "failed"]
STATES: tuple[State, ...] = ("computed", "reused", "rejected", "failed")


# Never changed in place, but a frozen one takes four times as long to make, and a large run makes millions.
@dataclass(slots=True)
class Item(Generic[Record]):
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

    def with_facts(self, facts: Record) -> "Item[Record]":
        merged: Any = {**self.facts, **facts}
        return Item(self.id, self.key, self.state, merged, self.reason)


def rejection(name: str, reason: str) -> Item[Any]:
    """A row for something that was left out before it had any content."""
    return Item(name, "", "rejected", {}, reason)


@dataclass(frozen=True)
class Manifest(Generic[Record]):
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
    def digest(self) -> str:
        """The same for the same items, whether computed or reused, and wherever their files lie."""
        hashed = hashlib.sha256()
        for item in self.items:
            hashed.update(json.dumps([item.id, item.key, item.facts.get("caption")]).encode())
        return hashed.hexdigest()[:32]

    def problem(self, asset: str, max_failed_share: float, may_be_empty: bool) -> MVRAGError | None:
        """Why nothing should be built on this result, if there is a reason."""
        failed = [row for row in self.rows if row.state == "failed"]
        if len(failed) > max_failed_share * len(self.rows):
            share, example = f"{len(failed)} of the {len(self.rows)} items", f"{failed[0].id}: {failed[0].reason}"
            return Failed(f"{share} of {asset} failed, such as {example} Run again to retry only those.")
        if self.rows and not may_be_empty and not self.items:
            return MVRAGError(f"Every item of {asset} was rejected, such as {self.rows[0].id}: {self.rows[0].reason}")
        return None
