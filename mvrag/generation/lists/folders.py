"""The folder that a list fills. It is its own cache, and nothing in it is ever written over."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pathvalidate import sanitize_filename
from pydantic import BaseModel, ValidationError

from mvrag.common import MVRAGError, Rejected, bytes_digest, digest, file_digest, fold
from mvrag.generation.results import RECORD
from mvrag.store.workspace import atomic_text, taking_turns
from mvrag.views import view_path
from mvrag_model.files import replacing, temporary_name

INDEX_TABLE, INDEX_PAGE, EARLIER = "index.csv", "index.html", "earlier"
STATE, EDITION = ".mvrag", ".edition.json"
MESH = "model.glb"
MAX_NAME_BYTES = 100
log = logging.getLogger(__name__)


class Edition(BaseModel):
    """What a result was made from. It lies in the result's folder, so the two move together."""

    id: str = ""
    views: str
    """A digest of all that went into the views."""
    mesh: str = ""
    """The same for the mesh, if one was tried."""
    no_shape: str = ""
    """Why that gave none."""
    doubts: list[str] = []
    made: str = ""

    @classmethod
    def read(cls, folder: Path) -> Edition | None:
        try:
            return cls.model_validate_json((folder / EDITION).read_bytes())
        except OSError, ValidationError:
            return None

    def write(self, folder: Path) -> None:
        (folder / EDITION).write_text(self.model_dump_json(), encoding="utf-8")


def holds(folder: Path, views: str, mesh: str | None) -> bool:
    """Whether it is a whole result with these keys. With None, any mesh or none will do."""
    if not (edition := Edition.read(folder)) or edition.views != views or mesh not in (None, edition.mesh):
        return False
    needed = [folder / RECORD, *(view_path(folder, index) for index in range(4))]
    return all(map(Path.is_file, [*needed, folder / MESH] if mesh and not edition.no_shape else needed))


class AssetFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.state = self.root / STATE
        self._receipt = self.state / "index.json"

    @cached_property
    def _taken(self) -> set[str]:
        return {fold(name) for name in (INDEX_TABLE, INDEX_PAGE, EARLIER, *(one.name for one in self.root.glob("*")))}

    def require_outside(self, sources: Iterable[Path | None]) -> None:
        for source in filter(None, sources):
            if self.root.is_relative_to(source.expanduser().resolve()):
                problem = f"{self.root} lies in {source}, so the next run would take its results for your own files."
                raise MVRAGError(f"{problem} Choose another folder.")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """For writing. Runs take turns."""
        for path in (self.root / name for name in (INDEX_TABLE, INDEX_PAGE)):
            if path.exists(follow_symlinks=False) and not self._receipt.exists():
                raise MVRAGError(f"{path} is in the way, and was not made from a list. Choose another folder.")
        self.state.mkdir(parents=True, exist_ok=True)
        with taking_turns(self.state / "lock", self.root):
            for draft in self.state.glob("*.tmp"):
                shutil.rmtree(draft, ignore_errors=True)
            yield

    def place(self, product_id: str) -> Path:
        """The folder that this id has, or else a free one. Names that differ only in case are one on many disks."""
        # A leading dot would hide the folder.
        safe = sanitize_filename(product_id.strip(". "), "_", platform="universal", max_len=MAX_NAME_BYTES) or "_"
        names = safe, f"{safe}-{digest(product_id)[:8]}"
        for name in names:
            if (edition := Edition.read(self.root / name)) and edition.id == product_id:
                return self.root / name
        for name in names:
            if fold(name) not in self._taken:
                self._taken.add(fold(name))
                return self.root / name
        raise Rejected(f"{self.root / names[-1]} is in the way. Move it, or change the row's id.")

    def earlier(self, folder: Path) -> list[Path]:
        """The editions that it has had, newest first."""
        kept = (path for path in (self.root / EARLIER / folder.name).glob("*/") if path.name.isdecimal())
        return sorted(kept, key=lambda path: -int(path.name))

    def pending(self, key: str) -> Path:
        """Where finished work waits for its row, so that a row with a mesh is never replaced by bare views."""
        return self.state / "pending" / key

    def clear_pending(self, *, keep: set[str]) -> None:
        for path in self.state.glob("pending/*"):
            if path.name not in keep:
                shutil.rmtree(path.rename(self.draft()))

    def draft(self) -> Path:
        """A free name. What a killed run leaves there, the next removes."""
        return temporary_name(self.state / "draft")

    def deliver(self, made: Path, folder: Path, product_id: str) -> None:
        """A copy of `made` becomes the row's folder."""
        draft = shutil.copytree(made, self.draft())
        edition = Edition.read(draft)
        assert edition
        edition.id, edition.made = product_id, datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        edition.write(draft)
        self.put_in_place(draft, folder)

    def put_in_place(self, edition: Path, folder: Path) -> None:
        """What is there joins its earlier editions, with whatever the user has changed or added in it."""
        if folder.exists():
            self._set_aside(folder)
        edition.rename(folder)

    def _set_aside(self, path: Path) -> Path:
        home = self.root / EARLIER / path.name
        home.mkdir(parents=True, exist_ok=True)
        last = max((int(one.stem) for one in home.iterdir() if one.stem.isdecimal()), default=0)
        return path.rename(home / f"{last + 1}{path.suffix if path.is_file() else ''}")

    def write_index(self, files: Mapping[str, bytes]) -> None:
        """One that the user has edited is kept among the earlier editions."""
        written: list[str] = []
        with suppress(FileNotFoundError, ValueError):
            written = json.loads(self._receipt.read_bytes())
        present = {name: file_digest(self.root / name) for name in files if (self.root / name).exists()}
        for name in [name for name, content in present.items() if content not in written]:
            log.warning("%s was edited, so it is kept as %s.", name, self._set_aside(self.root / name))
            del present[name]
        # With the old ones, in case this is killed before it has replaced them.
        with atomic_text(self._receipt) as file:
            json.dump([*present.values(), *map(bytes_digest, files.values())], file)
        for name, content in files.items():
            with replacing(self.root / name) as draft:
                draft.write_bytes(content)
