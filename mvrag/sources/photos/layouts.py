"""Data sets whose photos are loose files in folders that are not concepts: COCO, and img2dataset's folder output."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, one_line, read_text
from mvrag.sources.caption_tables import coco_photos
from mvrag.sources.photos.shards import laion_facts
from mvrag.store import Facts, Photo


def layout_facts(folder: Path, names: Sequence[str]) -> dict[str, Photo]:
    """The facts of those photos that lie in a known layout. Each is a concept of its own."""
    directories = defaultdict(list)
    for name in names:
        directories[posixpath.dirname(name)].append(name)
    found: dict[str, Photo] = {}
    for within, inside in directories.items():
        directory = folder / within
        coco = directory.parent / "annotations" / f"captions_{directory.name}.json"
        if coco.is_file():
            known = _coco(coco)
        elif (directory.parent / f"{directory.name}_stats.json").is_file():
            known = _img2dataset(directory, [posixpath.basename(name) for name in inside])
        else:
            continue
        for name in inside:
            facts: Any = known.get(posixpath.basename(name), {})
            captions = list(filter(None, map(one_line, facts.pop("captions", []))))
            concept = captions[0] if captions else ""
            found[name] = {"caption": " ".join(captions), "concept": concept, "written": bool(captions), **facts}
    return found


def _coco(path: Path) -> dict[str, Facts]:
    try:
        whole = json.loads(path.read_bytes())
    except ValueError as error:
        raise MVRAGError(f"{path} is not a whole COCO caption file. Download it again.") from error
    return {posixpath.basename(name): photo for name, photo in coco_photos(path, whole).items()}


def _img2dataset(directory: Path, names: Sequence[str]) -> dict[str, Facts]:
    """From the folder's parquet file, which spares opening two more files for each photo."""
    import pyarrow.parquet

    table = directory.parent / f"{directory.name}.parquet"
    try:
        records = {row["key"]: row for row in pyarrow.parquet.read_table(table).to_pylist()} if table.exists() else {}
    except (ValueError, KeyError) as error:
        raise MVRAGError(f"{table} is not img2dataset's list of photos. Replace or remove it.") from error
    found = {}
    for name in names:
        key = posixpath.splitext(name)[0]
        record = records.get(key, {})
        side = directory / f"{key}.txt"
        caption = record.get("caption") or (read_text(side) if side.is_file() and side.stat().st_size else "")
        found[name] = {"captions": [caption], **laion_facts(record)}
    return found
