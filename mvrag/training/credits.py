"""Who made what a model was trained on. The list is written beside the weights, so it travels with them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.curation.shards import CONTENTS
from mvrag.store import Facts, Manifest, Workspace
from mvrag.store.promoted import CREDITS
from mvrag.store.records import Credited
from mvrag.store.workspace import atomic_text

COLUMNS = ("kind", "id", "title", "author", "licence", "url")


def record_credits(workspace: Workspace, objects: Sequence[Path], classes: Sequence[Path], model: Path) -> None:
    """A row for each sample of the shards that `model` was trained on."""
    rows = [*_rows(workspace, "object", "objects", objects), *_rows(workspace, "photo", "image_classes", classes)]
    with atomic_text(model / CREDITS) as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _rows(workspace: Workspace, kind: str, asset: str, shards: Sequence[Path]) -> Iterator[Facts]:
    trained = {key: name for shard in shards for name, key in json.loads(shard.with_name(CONTENTS).read_bytes())}
    source: Manifest[Credited] = workspace.read_manifest(asset) if trained else Manifest([])
    for item in source.items:
        if (concept := trained.pop(item.key, None)) is not None:
            facts = {"title": item.facts["caption"], **item.facts, "kind": kind, "id": item.id}
            yield {column: facts.get(column) or "" for column in COLUMNS} | {"concept": concept, "content": item.key}
    # The source has been materialized again since the shards were packed.
    for key, name in trained.items():
        yield dict.fromkeys(COLUMNS, "") | {"kind": kind, "id": key, "title": name, "concept": name, "content": key}


def read_credits(model: Path) -> list[Facts]:
    """Those of a checkpoint, then those of any model on this machine that it builds on."""
    from mvrag_model.sources import ADAPTER_RECORD, adapter_sources

    if not (model / CREDITS).is_file():
        raise MVRAGError(f"{model} has no {CREDITS}. Give a work folder, or a checkpoint that `mvrag run` trained.")
    rows: dict[tuple[str, ...], Facts] = {}
    folders = [model.resolve()]
    for folder in folders:
        try:
            for row in map(json.loads, (folder / CREDITS).read_bytes().splitlines()):
                cells = tuple(str(row[column]) for column in COLUMNS)
                rows[cells] = dict(zip(COLUMNS, cells, strict=True))
        except (ValueError, KeyError, TypeError) as error:
            raise MVRAGError(f"{folder / CREDITS} is damaged. Copy the checkpoint again.") from error
        bases = map(Path, adapter_sources(folder).values()) if (folder / ADAPTER_RECORD).exists() else []
        folders += [base for base in bases if base.is_absolute() and (base / CREDITS).exists() and base not in folders]
    return list(rows.values())
