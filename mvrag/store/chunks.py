"""Stores items in chunks, for models that need batches, and still computes each content only once."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from mvrag.common import MVRAGError, digest
from mvrag.store.cache import Job, Store, Task
from mvrag.store.records import Facts

MEMBERS = "members.txt"


class Slot(NamedTuple):
    folder: Path
    row: int


class ChunkTask(Task):
    chunk_size: ClassVar[int]
    spreads_over_gpus = True

    def compute_chunk(self, sources: list[Any], out: Path) -> None:
        """Write each source's result under its row number. It must not depend on the other rows."""
        raise NotImplementedError

    def compute(self, source: tuple[list[str], list[Any]], out: Path) -> Facts:
        members, sources = source
        self.compute_chunk(sources, out)
        (out / MEMBERS).write_text("\n".join(members))
        return {"rows": len(members)}


def map_in_chunks(store: Store, task: ChunkTask, jobs: Iterable[Job]) -> list[Slot]:
    """Where each job's result lies. That depends on the work folder's history, so it belongs in no key."""
    common = digest(task.version, task.settings_key())
    named = [(digest(common, job.content), job) for job in jobs]
    missing = dict(named)
    chunks = []
    for listing in sorted((store.workspace.store / task.stage).glob(f"*/{'?' * 32}/{MEMBERS}")):
        members = listing.read_text().split()
        if found := [missing.pop(name) for name in members if name in missing]:
            chunks.append(Job(found[0].id, members))
    names = list(missing)
    for start in range(0, len(names), task.chunk_size):
        members = names[start : start + task.chunk_size]
        chunks.append(Job(missing[members[0]].id, members, (members, [missing[name].source for name in members])))

    slots: dict[str, Slot] = {}
    for chunk, item in zip(chunks, store.map(task, chunks), strict=True):
        if not item.usable:
            raise MVRAGError(f"{task.stage} stopped at the batch of {item.id}: {item.reason}")
        folder = store.folder(item)
        slots.update((name, Slot(folder, row)) for row, name in enumerate(chunk.content))
    return [slots[name] for name, _ in named]
