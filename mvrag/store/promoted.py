"""The models that a work folder serves. They are records, so each has a copy outside the cache."""

import json
import logging
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mvrag.common import file_digest
from mvrag.store.cache import CHECKSUMS, checksums
from mvrag.store.manifest import Item
from mvrag.store.records import Checkpoint, Facts
from mvrag.store.workspace import IN_WORKDIR, PROMOTIONS, Workspace, atomic_text
from mvrag_model.files import temporary_name

# Laid out as store/ is, so that an adapter's relative path to its base holds in both.
KEPT, MODEL = "promoted", "model"
CREDITS = "credits.jsonl"
log = logging.getLogger(__name__)


@dataclass
class History:
    promoted: list[Facts] = field(default_factory=list)
    """Oldest first. The last is the current model."""
    rolled_back: list[str] = field(default_factory=list)
    """Only a person promotes these again, or the next scheduled run would undo the rollback."""

    @classmethod
    def read(cls, workspace: Workspace) -> History:
        path = workspace.root / PROMOTIONS
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def write(self, workspace: Workspace) -> None:
        with atomic_text(workspace.root / PROMOTIONS) as file:
            json.dump(asdict(self), file, indent=2)

    @property
    def models(self) -> list[Item[Checkpoint]]:
        return [Item("model", entry["key"], "reused", entry["facts"]) for entry in self.promoted]

    @property
    def current(self) -> Item[Checkpoint] | None:
        return self.models[-1] if self.promoted else None


def untuned(workspace: Workspace) -> list[Item[Checkpoint]]:
    """The starting checkpoint, once a run has prepared it."""
    return workspace.read_manifest("base_model").items if workspace.header("base_model") else []


def is_untuned(model: Item[Checkpoint]) -> bool:
    return model.key.startswith("base_model/")


def _is_whole(item: Path, *, thorough: bool) -> bool:
    """Whether the item's model loads as it did. Its plots, logs and credits play no part in that."""
    listed = {}
    with suppress(FileNotFoundError, ValueError):
        listed = json.loads((item / CHECKSUMS).read_bytes())
    needed = {name: known for name, known in listed.items() if name.startswith(f"{MODEL}/") and CREDITS not in name}
    if not needed:
        # The loss of the list is no reason to give up the weights.
        return any((item / MODEL).rglob("*.safetensors"))
    present = all((item / name).is_file() for name in needed)
    return present and not (thorough and any(file_digest(item / name) != known for name, known in needed.items()))


def _parts(model: Item[Checkpoint]) -> list[str]:
    """The stored items that hold its weights: its own, and those of a base that was trained in this work folder."""
    if not model.facts["model"].startswith(IN_WORKDIR):
        return []
    return [model.key, *([model.facts["base"]] if "base" in model.facts else [])]


def _needs(workspace: Workspace, model: Item[Checkpoint], place: str) -> list[Path]:
    """The folders that loading it from this place reads."""
    own, *bases = (workspace.root / place / key for key in _parts(model))
    with suppress(FileNotFoundError, ValueError, KeyError):
        base = (own / MODEL / json.loads((own / MODEL / "adapter.json").read_bytes())["base"]).resolve()
        return [own, *(one for one in bases if base == (one / MODEL).resolve())]
    return [own]


def located(workspace: Workspace, model: Item[Checkpoint], *, thorough: bool = False) -> Item[Checkpoint] | None:
    """The model, loaded from its record or else from the cache. None if neither is whole."""
    if not _parts(model):
        return model
    for place in (KEPT, workspace.store.name):
        if all(_is_whole(folder, thorough=thorough) for folder in _needs(workspace, model, place)):
            return model.with_facts({"model": f"{IN_WORKDIR}{place}/{model.key}/{MODEL}"})
    return None


def keep(workspace: Workspace, model: Item[Checkpoint]) -> dict[str, bool]:
    """Makes its record, or mends it from the cache. Gives each damaged record, and whether it could be mended."""
    damaged = {}
    for key in _parts(model):
        record, cached = workspace.root / KEPT / key, workspace.folder(key)
        if _is_whole(record, thorough=True):
            continue
        can_copy = _is_whole(cached, thorough=True)
        if record.exists():
            damaged[f"{KEPT}/{key}"] = can_copy
            set_aside(workspace, record, f"{KEPT}/{key}")
        if can_copy:
            draft = temporary_name(record)
            try:
                shutil.copytree(cached / MODEL, draft / MODEL)
                (draft / CHECKSUMS).write_text(json.dumps(checksums(draft)))
                draft.rename(record)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return damaged


def without_record(workspace: Workspace) -> set[str]:
    """The cached items that a promoted model still depends on."""
    keys = {key for model in History.read(workspace).models for key in _parts(model)}
    return {key for key in keys if not _is_whole(workspace.root / KEPT / key, thorough=True)}


def keep_all(workspace: Workspace) -> dict[str, bool]:
    """`keep` for every model that serves now, or could after a rollback."""
    models = [*untuned(workspace), *History.read(workspace).models]
    return {record: mended for model in models for record, mended in keep(workspace, model).items()}


def set_aside(workspace: Workspace, folder: Path, name: str) -> None:
    aside = temporary_name(workspace.root / "damaged" / name).with_suffix("")
    aside.parent.mkdir(parents=True, exist_ok=True)
    folder.rename(aside)


def serving(workspace: Workspace, history: History | None = None) -> Item[Checkpoint] | None:
    """The last promoted model that is whole, or else the starting checkpoint. Never a mere candidate."""
    for model in [*reversed((history or History.read(workspace)).models), *untuned(workspace)]:
        if found := located(workspace, model):
            return found
        log.warning("The files of %s are lost, so the model before it serves.", model.key)
    return None
