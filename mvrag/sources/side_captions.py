"""Captions in a small file beside each photo or model, such as mug.txt for mug.jpg."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, digest, read_text
from mvrag.sources.caption_texts import caption_of
from mvrag.sources.files import SCAN_VERSION, stamp, suffix_of
from mvrag.store import Workspace
from mvrag.store.workspace import atomic_text

MAX_BESIDE_BYTES, MAX_BESIDE_CAPTION = 2**16, 4000
log = logging.getLogger(__name__)


class SideCaptions:
    """Finding a file's encoding takes thirty times as long as checking its size and times, so it is done once."""

    def __init__(self, folder: Path, earlier: Mapping[str, list[Any]] | None = None) -> None:
        self.folder, self._earlier = folder, earlier or {}
        self.known: dict[str, list[Any]] = {}
        """The stamp and the caption of each file that was asked for."""

    def of(self, name: str) -> str:
        now, entry = stamp(self.folder, name), self._earlier.get(name)
        if not entry or entry[0] != now:
            try:
                entry = [now, _caption_in(self.folder / name)]
            except (OSError, MVRAGError, ValueError, RecursionError) as error:
                log.warning("%s gives no caption, since it cannot be read: %s", self.folder / name, error)
                return ""
        self.known[name] = entry
        return entry[1]


@contextmanager
def remembered_captions(workspace: Workspace, kind: str, folder: Path) -> Iterator[SideCaptions]:
    path = workspace.root / "scans" / f"{digest('beside', kind, SCAN_VERSION, workspace.location(folder))}.json"
    earlier = json.loads(path.read_bytes()) if path.exists() else {}
    yield (captions := SideCaptions(folder, earlier))
    if captions.known != earlier and not workspace.read_only:
        with atomic_text(path) as file:
            file.write(json.dumps(captions.known))


def _caption_in(path: Path) -> str:
    """Such a file may as well hold boxes, masks or a licence's text."""
    text = read_text(path) if path.stat().st_size <= MAX_BESIDE_BYTES else ""
    caption = recorded_caption(json.loads(text)) if text and suffix_of(path.name) == ".json" else caption_of(text)
    return caption if len(caption) <= MAX_BESIDE_CAPTION else ""


def recorded_caption(record: object) -> str:
    """From the JSON that describes one file."""
    fields: Mapping[str, object] = record if isinstance(record, dict) else {}
    return next(filter(None, (caption_of(fields.get(key)) for key in ("caption", "text", "prompt", "description"))), "")
