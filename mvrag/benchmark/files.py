"""A given benchmark, in a folder: concept folders, imagefolder metadata, parquet or true views."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mvrag.benchmark.view_folders import import_views, prompt_of
from mvrag.common import MVRAGError, Rejected, concept_key, file_digest, words_of
from mvrag.common.images import IMAGE_SUFFIXES, load_image
from mvrag.sources.captions import written_facts
from mvrag.sources.file_names import photo_labels
from mvrag.sources.files import list_files, scan, suffix_of
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Facts, Item, Job, Photo, Store, Task
from mvrag.views import CAMERAS_FILE

# In order of preference.
PROMPT_COLUMNS = ("prompt", "concept", "objectname", "object", "name", "class", "label", "category", "text", "caption")
# Folders that name no concept, by `_role_key`: of the photos to score against, of the references, and of either.
_SCORED = {"gt", "groundtruth", "truth", "target", "heldout"}
_REFERENCES = {"retrieved", "retrieval", "reference", "ref", "input", "condition"}
_SPLITS = {"train", "eval"}
ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


@dataclass
class GivenConcept:
    prompt: str
    photos: list[Item[Photo]] = field(default_factory=list)
    """Distinct, in an order that depends on their content alone, but for the `scored`, which come first."""
    scored: int = 0
    """How many the benchmark itself sets apart from its references, if it does."""
    true_views: str | None = None

    @property
    def is_single(self) -> bool:
        """Whether nothing is left to score against once a photo is the reference."""
        return len(self.photos) < 2 and not self.true_views


def no_layout(what: str, names: list[str]) -> str:
    kinds = Counter(posixpath.splitext(name)[1].lower() or "no suffix" for name in names)
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
    found = f"{found}, such as {names[0]}" if names else "no files"
    remedy = "Give a folder of photos for each prompt, photos with a metadata.jsonl, or parquet with an image column."
    if archive := next(filter(ARCHIVE.search, names), None):
        remedy = f"Unpack {archive} first."
    return f"{what} fits no benchmark layout. It has {found}. {remedy}"


def read_benchmark(store: Store, folder: Path, elevation: float) -> tuple[dict[str, GivenConcept], list[Item]]:
    """The concepts by their keys, and a row for each file that cannot be used."""
    names = list_files(folder, "benchmark")
    rendered = sorted({posixpath.dirname(name) for name in names if posixpath.basename(name) == CAMERAS_FILE})
    concepts: dict[str, GivenConcept] = {}
    views = import_views(store, {name: folder / name for name in rendered}, elevation)
    for item in views:
        if item.usable:
            prompt = prompt_of(folder / item.id)
            concepts[concept_key(prompt)] = GivenConcept(prompt, true_views=item.key)
    has_loose = any(suffix_of(name) in IMAGE_SUFFIXES for name in names)
    loose = _loose_photos(store, folder, names, rendered) if has_loose else []
    rows = _larger(loose, _packed_photos(store, folder, [name for name in names if suffix_of(name) == ".parquet"]))
    groups = defaultdict(list)
    for photo in sorted((row for row in rows if row.usable), key=lambda row: row.key):
        groups[concept_key(photo.facts["concept"])].append(photo)
    for name, group in groups.items():
        concept = concepts.setdefault(name, GivenConcept(group[0].facts["prompt"]))
        scored = {photo.key for photo in group if _SCORED.intersection(map(_role_key, photo.id.split("/")[:-1]))}
        distinct = {photo.key: photo for photo in reversed(group)}
        concept.photos = sorted(distinct.values(), key=lambda photo: (photo.key not in scored, photo.key))
        concept.scored = len(scored) if len(scored) < len(distinct) else 0
    dropped = [row for row in views + rows if not row.usable]
    if not concepts and dropped:
        raise MVRAGError(f"{folder} has nothing usable: {dropped[0].reason}")
    if not concepts:
        raise MVRAGError(no_layout(str(folder), names))
    return concepts, dropped


def _larger(loose: list[Item[Photo]], packed: list[Item[Photo]]) -> list[Item[Photo]]:
    """Beside parquet files, pictures illustrate the data set's card. Beside pictures, a parquet file describes them."""
    in_loose, in_packed = (sum(row.usable for row in rows) for rows in (loose, packed))
    if in_loose > in_packed:
        return loose + [row.rejected("The benchmark is read from its loose photos.") for row in packed if row.usable]
    reason = "The benchmark is read from its parquet files."
    return packed + [row.rejected(reason) if row.usable else row for row in loose]


def _loose_photos(store: Store, folder: Path, names: list[str], rendered: list[str]) -> list[Item[Photo]]:
    def is_photo(item: Item) -> bool:
        return not (posixpath.dirname(item.id) in rendered and posixpath.basename(item.id).startswith("view_"))

    rows = list(filter(is_photo, folder_photos(store, folder)))
    found = written_facts(folder, names, [row.id for row in rows], PROMPT_COLUMNS) if rows else {}
    written = {name: facts.get("caption") for name, facts in found.items()}
    places = {row.id: _without_roles(row.id) for row in rows}
    labels, neighbours = photo_labels(places.values()), defaultdict(list)
    for row in rows:
        neighbours[labels[places[row.id]].folders].append(written.get(row.id))

    def named(row: Item[Photo]) -> Item[Photo]:
        label = labels[places[row.id]]
        if not label.concept:
            prompt = written.get(row.id) or label.own or words_of(folder.name)
            return row.with_facts({"concept": prompt, "prompt": prompt})
        # Texts that differ from photo to photo are captions, and one that they share is the prompt.
        texts = neighbours[label.folders]
        shared = len(texts) > 1 and len(set(texts)) == 1 and texts[0]
        return row.with_facts({"concept": label.concept, "prompt": shared or label.concept})

    return [named(row) for row in rows]


def _role_key(folder: str) -> str:
    """GT_Images and Ground Truths are gt and groundtruth."""
    return re.sub(r"(image|img|photo|view)?s?$", "", concept_key(folder).replace(" ", ""), count=1)


def _without_roles(name: str) -> str:
    *folders, file = name.split("/")
    return "/".join([*(one for one in folders if _role_key(one) not in _SCORED | _REFERENCES | _SPLITS), file])


def _unpack(source: Path, out: Path) -> Facts:
    photos = []
    for index, (row, prompt, caption, content) in enumerate(_parquet_photos(source)):
        photo: Facts = {"id": f"row {row + 1}, photo {index + 1}", "prompt": prompt, "caption": caption}
        try:
            if not concept_key(prompt):
                raise Rejected("It has no prompt.")
            load_image(content, at_least=32)
        except Rejected as error:
            photos.append(photo | {"problem": str(error)})
            continue
        (out / f"{index}.photo").write_bytes(content)
        photos.append(photo | {"name": f"{index}.photo", "key": file_digest(out / f"{index}.photo")})
    return {"photos": photos}


def _contents(cell: Any) -> Iterator[bytes]:
    """The pictures in a cell, as `datasets` stores them: bytes, {bytes, path}, or a list of either."""
    if isinstance(cell, bytes):
        yield cell
    elif isinstance(cell, dict | list):
        for part in cell.values() if isinstance(cell, dict) else cell:
            yield from _contents(part)


def _parquet_photos(path: Path) -> Iterator[tuple[int, str, str, bytes]]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path)
        schema = table.schema_arrow
        images = [column.name for column in schema if "binary" in str(column.type)]
        features = json.loads((schema.metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features", {})
        labels = {name: kind["names"] for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
        texts = {
            concept_key(column.name).replace(" ", ""): column.name
            for column in schema
            if column.name in labels or str(column.type) in ("string", "large_string")
        }
        prompt = next((texts[name] for name in PROMPT_COLUMNS if name in texts), None)
        if not images or prompt is None:
            found = ", ".join(f"{column.name} ({column.type})" for column in schema)[:300]
            raise Rejected(f"{path.name} needs an image column and a `prompt` column. It has: {found}.")
        rows = (row for batch in table.iter_batches(64) for row in batch.to_pylist())
        for index, row in enumerate(rows):
            cell = row[prompt]
            is_label = prompt in labels and cell is not None and cell >= 0
            name = words_of(labels[prompt][cell] if is_label else str(cell or ""))
            caption = row.get(texts.get("caption") or texts.get("text"))
            for content in _contents([row[column] for column in images]):
                yield index, name, str(caption or name), content
    except (pyarrow.ArrowException, ValueError) as error:
        raise Rejected(f"{path.name} is not a whole parquet file. Download it again.") from error


def _packed_photos(store: Store, folder: Path, tables: list[str]) -> list[Item[Photo]]:
    files = scan(store.workspace, "benchmark", folder, tables, lambda path: (file_digest(path), []))
    rows = [file for file in files if not file.usable]
    jobs = (Job(file.id, file.key, folder / file.id) for file in files if file.usable)
    for table in store.map(Task("benchmark_photos", _unpack), jobs):
        if not table.usable:
            rows.append(table)
        for photo in table.facts.get("photos", []):
            row = replace(table, id=f"{table.id}, {photo['id']}", facts={})
            if "problem" in photo:
                rows.append(replace(row, key="").rejected(photo["problem"]))
                continue
            names = {"concept": photo["prompt"], "prompt": photo["prompt"], "caption": photo["caption"]}
            file = f"store/{table.key}/{photo['name']}"
            rows.append(replace(row, key=photo["key"]).with_facts({"file": file, **names}))
    return rows
