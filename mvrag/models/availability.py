"""Optional weights. What cannot be had leaves a gap with a reason, and is not asked for again at every run."""

import json
import logging
import re
import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mvrag.common import Failed, MVRAGError, digest, file_digest
from mvrag.config import Config
from mvrag.models.encoders import Encoder
from mvrag.remote.download import Downloader
from mvrag.remote.network import NetworkTask
from mvrag.store import Facts, Store, Task
from mvrag.store.workspace import atomic_text
from mvrag_model import BUNDLED

WEIGHTS, MAX_MEGABYTES = "weights.pth", 1000
log = logging.getLogger(__name__)


@dataclass
class Availability:
    store: Store
    config: Config
    reasons: dict[str, str] = field(default_factory=dict)

    def attempt[Loaded](self, name: str, sources: Sequence[object], get: Callable[[], Loaded]) -> Loaded | None:
        """`get()`, or None with a reason under `name`. `sources` are the hub ids, addresses and paths that it reads."""
        workspace, minutes = self.store.workspace, self.config.evaluation.retry_minutes
        note = workspace.root / "unavailable" / f"{digest(name, list(map(str, sources)))}.json"
        earlier = json.loads(note.read_bytes()) if note.exists() else None
        if earlier and 0 <= time.time() - earlier["time"] < 60 * minutes:
            self.reasons[name] = earlier["reason"]
            log.info("%s was unavailable a short while ago. To ask again now, set evaluation.retry_minutes=0.", name)
            return None
        try:
            loaded = get()
        except MVRAGError as error:
            self.reasons[name] = str(error).rstrip(".") + "."
            log.warning("Without %s: %s", name, self.reasons[name])
            if any(map(_is_remote, sources)) and not workspace.read_only:
                with atomic_text(note) as file:
                    json.dump({"time": time.time(), "reason": self.reasons[name]}, file)
            return None
        if earlier and not workspace.read_only:
            note.unlink()
        return loaded

    def confirm(self, revision: Any, load: Callable[[], object]) -> None:
        """Raises unless the weights load. That is stored, so that later runs need not import torch to know it."""

        def compute(*_: object) -> Facts:
            load()
            return {}

        self.store.one(Task("loaded_models", compute), revision)

    def confirmed(self, encoder: Encoder) -> Encoder:
        self.confirm([encoder.name, encoder.revision()], copy(encoder).load)
        return encoder

    def weights_file(self, source: str) -> Path:
        if source.startswith(("http://", "https://")):
            item = self.store.one(NetworkTask("metric_weights", self._download), source, source)
            return self.store.folder(item) / WEIGHTS
        if not (path := Path(source).expanduser().resolve()).is_file():
            raise MVRAGError(f"{source} is not a file. Give the path or the address of the weights.")
        return path

    def _download(self, source: str, out: Path) -> Facts:
        Downloader(self.config.download).fetch(source, out / WEIGHTS, MAX_MEGABYTES, lambda file: None)
        # PyTorch's convention: the file's name ends in the start of its SHA-256.
        expected = re.search(r"-([0-9a-f]{8,32})\.pth$", source)
        if expected and not file_digest(out / WEIGHTS).startswith(expected[1]):
            raise Failed(f"{source} sent a file with another checksum than its name gives.")
        return {}


def _is_remote(source: object) -> bool:
    path = Path(str(source))
    return not (path.is_absolute() or path.exists() or source in BUNDLED)
