"""What an asset hands to the next one: a row for each item that it was asked for."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Facts = dict[str, Any]
State = Literal["computed", "reused", "rejected", "failed"]
STATES: tuple[State, ...] = ("computed", "reused", "rejected", "failed")


# Never changed in place, but a frozen one takes four times as long to make, and a large run makes millions.
@dataclass(slots=True)
class Item:
    id: str
    key: str
    """Names the content. For a stored item it is also the folder under store/."""
    state: State
    facts: Facts = field(default_factory=dict)
    reason: str = ""

    @property
    def usable(self) -> bool:
        return self.state in ("computed", "reused")

    def rejected(self, reason: str) -> "Item":
        return replace(self, state="rejected", reason=reason)

    def with_facts(self, **facts: Any) -> "Item":
        return Item(self.id, self.key, self.state, self.facts | facts, self.reason)


@dataclass(frozen=True)
class Manifest:
    rows: list[Item]
    facts: Facts = field(default_factory=dict)

    @property
    def items(self) -> list[Item]:
        return [row for row in self.rows if row.usable]

    @property
    def dropped(self) -> list[Item]:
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

    def problem(self, asset: str, max_failed_share: float, may_be_empty: bool) -> str | None:
        """Why nothing should be built on this result, if there is a reason."""
        failed = [row for row in self.rows if row.state == "failed"]
        if len(failed) > max_failed_share * len(self.rows):
            return (
                f"{len(failed)} of the {len(self.rows)} items of {asset} failed, such as {failed[0].id}: "
                f"{failed[0].reason} Run again to retry only those."
            )
        if self.rows and not may_be_empty and not self.items:
            return f"Every item of {asset} was rejected, such as {self.rows[0].id}: {self.rows[0].reason}"
        return None
