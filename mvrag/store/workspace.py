"""A work folder. Everything inside refers to the rest by relative path, so it can be moved."""

import json
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import IO, Any, Self

from filelock import FileLock, Timeout

from mvrag.common import MVRAGError
from mvrag.store.manifest import Item, Manifest, StoredManifest, content_of
from mvrag.store.records import Checkpoint, Facts, Summary
from mvrag_model.files import replacing

FORMAT = 1
IN_WORKDIR = "workdir:"
MARKER, PROMOTIONS = "mvrag-workdir.json", "promotions.json"
EXPERIMENTS = "experiments"
log = logging.getLogger(__name__)


@contextmanager
def taking_turns(lock_file: Path, folder: Path) -> Iterator[None]:
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another run in %s to end", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def default_workdir() -> Path:
    return Path(os.environ.get("MVRAG_WORKDIR") or "work")


@contextmanager
def atomic_text(path: Path) -> Iterator[IO[str]]:
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        yield file


class Workspace:
    read_only = False
    """Set in a dry run."""
    readable: Collection[str] | None = None
    """The assets whose manifests may be read, while one that has declared them runs."""
    experiment: str | None = None
    """An experiment writes manifests of its own. Until it has one, it reads the work folder's."""

    def __init__(self, root: Path | None = None) -> None:
        """Open an existing work folder."""
        root = root or default_workdir()
        self.root = root.expanduser().resolve()
        self.store = self.root / "store"
        self.touched: set[str] = set()
        """The keys used since the last manifest was written, which `mvrag gc` must keep."""
        if not (self.root / MARKER).is_file():
            raise MVRAGError(f"{root} is not a work folder. Create it with `mvrag run --workdir {root}`.")
        stored = json.loads((self.root / MARKER).read_bytes())["format"]
        if stored != FORMAT:
            raise MVRAGError(f"{root} has format {stored}, and this release reads {FORMAT}. Upgrade mvrag.")

    @classmethod
    def create(cls, root: Path | None = None) -> Workspace:
        root = root or default_workdir()
        marker = root.expanduser() / MARKER
        try:
            if not marker.exists():
                with atomic_text(marker) as file:
                    json.dump({"format": FORMAT}, file)
        except OSError as error:
            raise MVRAGError(f"Cannot use {root} as a work folder ({error.strerror}). Choose another.") from error
        return cls(root)

    def limited_to(self, assets: Collection[str]) -> Self:
        limited = copy(self)
        limited.readable = assets
        return limited

    def of_experiment(self, name: str | None) -> Self:
        seen = copy(self)
        seen.experiment, seen.readable = name, None
        return seen

    @property
    def served(self) -> Self:
        """As the runs without a name see it."""
        return self.of_experiment(None)

    @property
    def run_name(self) -> str:
        return self.experiment or "latest"

    @property
    def own(self) -> Path:
        """Where this run keeps what the next run of its name starts from."""
        return self.root / EXPERIMENTS / self.experiment if self.experiment else self.root

    def inherited(self, own: Path) -> Path:
        """That file or, for an experiment that has not written it, the work folder's."""
        return self.root / own.relative_to(self.own) if self.experiment and not own.exists() else own

    def exclusive(self) -> AbstractContextManager[None]:
        """Runs take turns, or one would read the manifests that another wrote with other settings."""
        return taking_turns(self.root / "run.lock", self.root)

    def remove_drafts(self) -> None:
        """Of the items that stopped workers were writing. Only for the holder of the lock."""
        for draft in self.store.glob("*/*/*.tmp"):
            shutil.rmtree(draft, ignore_errors=True)

    def folder(self, key: str) -> Path:
        return self.store / key

    def location(self, path: Path) -> str:
        """How to record an absolute path, such that `root / location` finds it again."""
        return str(path).removeprefix(f"{self.root}{os.sep}")

    def own_manifest_path(self, asset: str) -> Path:
        if self.readable is not None and asset not in self.readable:
            raise RuntimeError(f"{asset} is read but not declared. Add it to the asset's `reads`.")
        return self.own / "manifests" / f"{asset}.jsonl"

    def manifest_path(self, asset: str) -> Path:
        return self.inherited(self.own_manifest_path(asset))

    def write_manifest(self, asset: str, manifest: Manifest[Any], problem: str | None = None, **made: Any) -> None:
        """`made` adds to the header."""
        also_uses = manifest.unlisted(self.touched)
        self.touched.clear()
        header = {"counts": manifest.counts, "facts": manifest.facts, "problem": problem, "also_uses": also_uses}
        text = manifest.encoded()
        with replacing(self.own_manifest_path(asset)) as draft, draft.open("wb") as file:
            file.writelines([json.dumps(header | made | {"content": content_of(text)}).encode(), b"\n", text])

    def read_manifest(self, asset: str) -> Manifest[Any]:
        if not self.manifest_path(asset).exists():
            raise MVRAGError(f"{self.root} has no {asset} yet. Materialize it first, or `mvrag run {asset}`.")
        if problem := self.header(asset)["problem"]:
            raise MVRAGError(f"The last run of {asset} failed. {problem}")
        return StoredManifest.read(self.manifest_path(asset))

    def header(self, asset: str) -> Facts:
        """The counts and facts of its last run, if there was one."""
        with suppress(FileNotFoundError), self.manifest_path(asset).open("rb") as file:
            return json.loads(next(file))
        return {}

    def own_header(self, asset: str) -> Facts:
        return self.header(asset) if self.own_manifest_path(asset).exists() else {}

    def summary(self, asset: str) -> Summary:
        return self.header(asset).get("facts", {})

    def headers(self) -> dict[str, Facts]:
        """By asset, oldest first."""
        own = self.own_headers()
        inherited = self.served.headers() if self.experiment else {}
        return {asset: header for asset, header in inherited.items() if asset not in own} | own

    def own_headers(self) -> dict[str, Facts]:
        paths = sorted((self.own / "manifests").glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)
        return {path.stem: self.header(path.stem) for path in paths}


def model_source(workspace: Workspace, model: Item[Checkpoint]) -> str:
    """The hub id, name or path by which a base model or a training run is loaded."""
    source = model.facts["model"]
    return str(workspace.root / source.removeprefix(IN_WORKDIR)) if source.startswith(IN_WORKDIR) else source
