"""The per-item cache. Dagster runs an asset's body every time; this is what skips finished work."""

import json
import os
import shutil
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mvrag.common import Failed, MVRAGError, Rejected, digest, file_digest
from mvrag.common.progress import progress
from mvrag.store.manifest import Item, Manifest, State
from mvrag.store.records import Facts
from mvrag.store.workmap import Worker, work_map
from mvrag.store.workspace import MARKER, Workspace, atomic_text
from mvrag_model.files import temporary_name

if TYPE_CHECKING:
    from mvrag.config import ComputeSettings

RECORD = "record.json"
CHECKSUMS = "checksums.json"
LEDGERS = "ledgers"
MIN_RECORDS = 1000


class NotStored(Exception):
    """Stops a dry run of an asset at the first stage that has work to do."""

    def __init__(self, stage: str, count: int) -> None:
        self.stage, self.count = stage, count


class Job(NamedTuple):
    id: str
    content: Any
    """Everything about this item that affects the result, as JSON values. Never a path."""
    source: Any = None
    """What `Task.compute` receives. It may hold paths."""


class Task[Record: Mapping[str, Any]](Worker):
    """A stage's work on one item: a function, or a subclass where each worker keeps a model loaded."""

    stage: str
    version = 1
    """Raised when the same input starts to give another result."""
    resumes = False
    """Whether `compute` can carry on in the folder that an interrupted attempt left."""

    def __init__(
        self,
        stage: str,
        compute: Callable[[Any, Path], Record],
        key: Any = None,
        *,
        version: int = 1,
        per_process: int = 0,
        resumes: bool = False,
    ) -> None:
        self.stage, self.function, self.key = stage, compute, key
        self.version, self.per_process, self.resumes = version, per_process, resumes

    def settings_key(self) -> Any:
        """The settings and model revisions that affect every item, as JSON values."""
        return self.key

    def compute(self, source: Any, out: Path) -> Record:
        """Write the item's files to `out`, or raise `Rejected` or `Failed`."""
        return self.function(source, out)


class Supply(Worker):
    """Fetches the sources of missing items a few ahead of the work on them, so that they need not all be on disk."""

    waits_on_network = True

    def bring(self, source: Any) -> Any:
        """What `Task.compute` then receives. `Rejected` or `Failed` is the item's own result."""
        raise NotImplementedError

    def release(self, source: Any, record: Facts) -> None:
        """Called once the item's result is stored, or known not to be."""
        raise NotImplementedError


class Ledger:
    """A large stage's records in one file. Opening each item's own record takes minutes on a cold or remote disk.

    A record holds for as long as no item has entered or left its bucket, the folder above the item's own.
    """

    def __init__(self, workspace: Workspace, stage: str, settings_digest: str) -> None:
        self._path = workspace.root / LEDGERS / f"{stage}-{settings_digest}.json"
        self._stage = workspace.store / stage

    def read(self) -> dict[str, Facts]:
        with suppress(FileNotFoundError, ValueError):
            stamps, records = json.loads(self._path.read_bytes())
            unchanged = {bucket for bucket, _ in bucket_stamps(self._stage).items() & stamps.items()}
            return {key: record for key, record in records.items() if key.split("/")[1] in unchanged}
        return {}

    def write(self, records: Mapping[str, Facts]) -> None:
        if len(records) >= MIN_RECORDS:
            with atomic_text(self._path) as file:
                file.write(json.dumps([bucket_stamps(self._stage), records]))


def bucket_stamps(stage: Path) -> dict[str, int]:
    with os.scandir(stage) as buckets:
        return {bucket.name: bucket.stat().st_ctime_ns for bucket in buckets}


def forget_ledgers(workspace: Workspace) -> None:
    shutil.rmtree(workspace.root / LEDGERS, ignore_errors=True)


@dataclass(frozen=True)
class Store:
    workspace: Workspace
    compute: ComputeSettings
    unstored: set[str] = field(default_factory=set, compare=False)
    """The keys of its results that the next run tries again."""

    def map[Record: Mapping[str, Any]](
        self, task: Task[Record], jobs: Iterable[Job], supply: Supply | None = None
    ) -> list[Item[Record]]:
        """One item for each job, in order. Jobs with the same content are computed once."""
        common = digest(task.version, task.settings_key())
        root = str(self.workspace.store)
        keyed: list[tuple[str, str]] = []
        records: dict[str, Facts] = {}
        missing: dict[str, Any] = {}
        ledger = Ledger(self.workspace, task.stage, common)
        listed = ledger.read()
        for job in jobs:
            name = digest(common, job.content)
            key = f"{task.stage}/{name[:2]}/{name}"
            keyed.append((job.id, key))
            if (record := listed.get(key) or read_record(f"{root}/{key}/{RECORD}")) is None:
                missing[key] = job.source
            else:
                records[key] = record
        if missing and self.workspace.read_only:
            raise NotStored(task.stage, len(missing))
        if missing:
            inputs = [(root, key, source) for key, source in missing.items()]

            def feed(wanted: Sequence[Any]) -> Generator[Any]:
                yield from work_map(supply, _bring, wanted, self.compute) if supply else wanted

            results = work_map(task, _compute, inputs, self.compute, feed)
            with progress(task.stage) as report, closing(results):
                for done, (key, record) in enumerate(results, 1):
                    records[key] = record
                    if supply:
                        supply.release(missing[key], record)
                    report(done, len(inputs))
        stored = {key: record for key, record in records.items() if record.get("stored", True)}
        if not (stored.keys() <= listed.keys() or self.workspace.read_only):
            ledger.write(stored)
        self.workspace.touched.update(stored)
        self.unstored.update(records.keys() - stored.keys())
        return [_item(job_id, key, records[key], key in missing) for job_id, key in keyed]

    def one[Record: Mapping[str, Any]](
        self, task: Task[Record], content: Any, source: Any = None, name: str = ""
    ) -> Item[Record]:
        """The single item of a stage that nothing can do without."""
        [item] = self.map(task, [Job(name, content, source)])
        if not item.usable:
            raise (Failed if item.state == "failed" else MVRAGError)(item.reason)
        return item

    def folder(self, item: Item) -> Path:
        """Only what `map` has stored has one. A photo's key, for one, is the digest of a file elsewhere."""
        assert "/" in item.key, item
        return self.workspace.folder(item.key)

    def read(self, asset: str, *, if_any: bool = False) -> Manifest[Any]:
        """`if_any`: a given checkpoint and benchmark can be evaluated in a work folder that has never trained."""
        return Manifest([]) if if_any and not self.workspace.header(asset) else self.workspace.read_manifest(asset)


def read_record(path: str) -> Facts | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - pathlib doubles the time of a cached run
            return json.loads(file.read())
    except FileNotFoundError, ValueError:
        return None


def _item(job_id: str, key: str, record: Facts, fresh: bool) -> Item:
    state: State = record.get("state") or ("computed" if fresh else "reused")
    key = key if record.get("stored", True) else ""
    return Item(job_id, key, state, record.get("facts", {}), record.get("reason", ""))


def _bring(supply: Supply, work: tuple[str, str, Any]) -> tuple[str, str, Any]:
    root, key, source = work
    try:
        return root, key, supply.bring(source)
    except Failed as error:
        # A subclass with arguments of its own cannot travel to another process.
        return root, key, Failed(str(error))
    except Rejected as error:
        return root, key, error


def _compute(task: Task, work: tuple[str, str, Any]) -> tuple[str, Facts]:
    root, key, source = work
    final = Path(root, key)
    if not Path(root).with_name(MARKER).exists():
        remedy = "Put the work folder on storage that all nodes share."
        raise MVRAGError(f"A worker cannot see {Path(root).parent}. {remedy}")
    out = final.with_suffix(".partial") if task.resumes else temporary_name(final)
    out.mkdir(parents=True, exist_ok=True)
    try:
        try:
            if isinstance(source, Failed | Rejected):
                raise source
            record: Facts = {"facts": task.compute(source, out)}
        except Failed as error:
            return key, {"state": "failed", "reason": str(error), "stored": False}
        except Rejected as error:
            record = {"state": "rejected", "reason": str(error)}
            if not error.cached:
                return key, record | {"stored": False}
            shutil.rmtree(out)
            out.mkdir()
        text = json.dumps(record)
        (out / RECORD).write_text(text)
        (out / CHECKSUMS).write_text(json.dumps(checksums(out)))
        if read_record(str(final / RECORD)) is None:
            shutil.rmtree(final, ignore_errors=True)
            out.rename(final)
        # Parsed again, so that a fresh item has the same types as a cached one.
        return key, json.loads(text)
    finally:
        if not task.resumes:
            shutil.rmtree(out, ignore_errors=True)
        # An attempt that wrote nothing leaves nothing to carry on from.
        with suppress(OSError):
            out.rmdir()


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / CHECKSUMS)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
