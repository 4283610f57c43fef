"""The result folders as the server shows them. Only files that a result is made of can be had."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

from pydantic import BaseModel

from mvrag.app.limits import UnknownItem
from mvrag.app.photos import PhotoCredit
from mvrag.common import fold
from mvrag.config.reconstruction import MeshFormat
from mvrag.generation.results import RECORD
from mvrag.views import CAMERAS_FILE

MESH = "model.glb"
# An OBJ is three files.
DOWNLOADS = {kind: "model.obj.zip" if kind == "obj" else f"model.{kind}" for kind in get_args(MeshFormat)}
_OTHER_FILES = re.compile(
    r"(view|reference)_\d+\.png|contact_sheet\.png|(record|cameras)\.json|credits\.csv"
    r"|viewer\.html|turntable\.webp|splat\.ply|model\.lod\d\.glb"
)


class ShownResult(BaseModel):
    id: str
    prompt: str
    seed: int
    alpha: float | None
    made: datetime
    references: list[PhotoCredit]
    reconstruction: dict[str, Any] | None = None
    files: dict[str, str]
    """The address of each, by name."""
    meshes: dict[str, str]
    """The address of each format. Empty until the result has a mesh."""


class ResultArchive:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, result_id: str) -> Path:
        folder = self.root / result_id
        # A name that is too long for the disk is an OSError.
        with suppress(OSError):
            plain = folder.name == result_id and not result_id.startswith(".") and not folder.is_symlink()
            if plain and _is_plain_file(folder / RECORD):
                return folder
        raise UnknownItem(f"There is no result {result_id}.")

    def file(self, result_id: str, name: str) -> Path:
        path = self.folder(result_id) / name
        if not ((name in DOWNLOADS.values() or _OTHER_FILES.fullmatch(name)) and _is_plain_file(path)):
            raise UnknownItem(f"The result {result_id} has no file {name}.")
        return path

    def shown(self, result_id: str) -> ShownResult:
        folder, address = self.folder(result_id), f"/api/results/{quote(result_id, safe='')}"
        try:
            names = sorted(path.name for path in folder.iterdir() if _OTHER_FILES.fullmatch(path.name))
            downloads = DOWNLOADS if (folder / MESH).exists() else {}
            known = {
                "id": result_id,
                "made": datetime.fromtimestamp((folder / CAMERAS_FILE).stat().st_mtime, UTC),
                "files": {name: f"{address}/{name}" for name in names},
                "meshes": {kind: f"{address}/{name}" for kind, name in downloads.items()},
            }
            return ShownResult.model_validate(json.loads((folder / RECORD).read_bytes()) | known)
        except (OSError, ValueError, TypeError) as error:
            raise UnknownItem(f"The result {result_id} is damaged. Generate it again.") from error

    def each(self, result_ids: Iterable[str]) -> list[ShownResult]:
        """Without those that were deleted or damaged since."""
        found = []
        for result_id in result_ids:
            with suppress(UnknownItem):
                found.append(self.shown(result_id))
        return found

    def newest(self, containing: str = "") -> Iterator[ShownResult]:
        """Those whose prompt or id has every word."""
        words, dated = fold(containing).split(), []
        for cameras in self.root.glob(f"*/{CAMERAS_FILE}"):
            with suppress(OSError):
                dated.append((cameras.stat().st_mtime_ns, cameras.parent.name))
        for _, result_id in sorted(dated, reverse=True):
            for result in self.each([result_id]):
                if all(word in fold(f"{result.prompt} {result_id}") for word in words):
                    yield result


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
