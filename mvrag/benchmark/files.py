"""A given benchmark, from a folder or the hub: concept folders, imagefolder metadata, parquet or true views."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from mvrag.benchmark.view_folders import import_views, prompt_of
from mvrag.common import MVRAGError, Rejected, concept_key, file_digest, words_of
from mvrag.common.images import IMAGE_SUFFIXES, load_image
from mvrag.config import DownloadSettings
from mvrag.remote.download import LIST_MEGABYTES, Downloader, required
from mvrag.remote.network import NetworkTask
from mvrag.sources.captions import name_caption, written_facts
from mvrag.sources.files import list_files, scan, suffix_of
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Facts, Item, Job, Photo, Store, Task
from mvrag.views import CAMERAS_FILE
from mvrag_model.files import temporary_name

# In order of preference.
PROMPT_COLUMNS = ("prompt", "concept", "objectname", "object", "name", "class", "label", "category", "text", "caption")
# Folders that hold a part of a data set, and name no concept.
_PARTS = {"", "train", "test", "val", "validation", "eval", "data", "images", "imgs", "photos"}
_DOWNLOADED = IMAGE_SUFFIXES | {".parquet", ".jsonl", ".csv", ".tsv", ".txt"}
DOWNLOADS, FILES = "benchmark_files", "files"


@dataclass
class GivenConcept:
    prompt: str
    photos: list[Item[Photo]] = field(default_factory=list)
    """Distinct, in an order that depends on their content alone."""
    true_views: str | None = None


def _download(downloader: Downloader, connections: int, source: str, out: Path) -> Facts:
    api = downloader.hub_file(source, "").replace("/datasets/", "/api/datasets/").partition("/resolve/")[0]
    revision, names = downloader.fetch(api, out / "listing.json", 100, _listing)
    wanted = [name for name in names if suffix_of(name) in _DOWNLOADED and _stays_inside(name)]
    if not wanted:
        raise MVRAGError(_no_layout(f"The data set {source}", names))

    def fetch(name: str) -> None:
        if not (target := out / FILES / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = temporary_name(out / "download").with_suffix(suffix_of(name))
            downloader.fetch(downloader.hub_file(source, name), draft, LIST_MEGABYTES, _check_transfer)
            draft.rename(target)

    pool = ThreadPoolExecutor(connections)
    try:
        list(pool.map(fetch, wanted))
    finally:
        pool.shutdown(cancel_futures=True)
    return {"revision": revision}


def _listing(path: Path) -> tuple[str, list[str]]:
    listing = json.loads(path.read_bytes())
    return str(listing["sha"]), [str(file["rfilename"]) for file in listing["siblings"]]


def _check_transfer(path: Path) -> None:
    """Pictures are not decoded, or one that is damaged on the hub itself would hold up all the others."""
    with path.open("rb") as file:
        if file.read(200).lstrip().lower().startswith((b"<!doctype", b"<html")):
            raise ValueError("an error page")
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.read_metadata(path)


def _stays_inside(name: str) -> bool:
    return not {"", ".."} & set(name.replace("\\", "/").split("/"))


def download_benchmark(store: Store, settings: DownloadSettings, dataset: str) -> tuple[Path, str]:
    """The data set's folder, and its revision."""
    task = NetworkTask(DOWNLOADS, partial(_download, Downloader(settings), store.compute.connections), resumes=True)
    try:
        [item] = required(store.map(task, [Job(dataset, dataset, dataset)]))
    except MVRAGError as error:
        raise MVRAGError(
            f"{error} Or give a copy as benchmark.folder, or hold out your own data with benchmark.dataset=null."
        ) from error
    return store.folder(item) / FILES, item.facts["revision"]


def _no_layout(what: str, names: list[str]) -> str:
    kinds = Counter(posixpath.splitext(name)[1].lower() or "no suffix" for name in names)
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
    found = f"{found}, such as {names[0]}" if names else "no files"
    remedy = "Give a folder of photos for each prompt, photos with a metadata.jsonl, or parquet with an image column."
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
    rows: list[Item[Photo]] = []
    if any(suffix_of(name) in IMAGE_SUFFIXES for name in names):
        rows = _loose_photos(store, folder, names, rendered)
    elif tables := [name for name in names if suffix_of(name) == ".parquet"]:
        rows = _packed_photos(store, folder, tables)
    for photo in sorted((row for row in rows if row.usable), key=lambda row: row.key):
        concept = concepts.setdefault(concept_key(photo.facts["concept"]), GivenConcept(photo.facts["prompt"]))
        if not concept.photos or concept.photos[-1].key != photo.key:
            concept.photos.append(photo)
    dropped = [row for row in views + rows if not row.usable]
    if not concepts and dropped:
        raise MVRAGError(f"{folder} has nothing usable: {dropped[0].reason}")
    if not concepts:
        raise MVRAGError(_no_layout(str(folder), names))
    return concepts, dropped


def _loose_photos(store: Store, folder: Path, names: list[str], rendered: list[str]) -> list[Item[Photo]]:
    def is_photo(item: Item) -> bool:
        return not (posixpath.dirname(item.id) in rendered and posixpath.basename(item.id).startswith("view_"))

    rows = list(filter(is_photo, folder_photos(store, folder)))
    found = written_facts(folder, names, [row.id for row in rows], PROMPT_COLUMNS) if rows else {}
    written = {name: facts.get("caption") for name, facts in found.items()}
    neighbours = defaultdict(list)
    for row in rows:
        neighbours[_concept_folder(row.id)].append(written.get(row.id))

    def named(row: Item[Photo]) -> Item[Photo]:
        within = _concept_folder(row.id)
        if not within:
            prompt = written.get(row.id) or name_caption(folder, posixpath.basename(row.id), with_folder=False)
            return row.with_facts({"concept": prompt, "prompt": prompt})
        # Texts that differ from photo to photo are captions, and one that they share is the prompt.
        texts, name = neighbours[within], words_of(posixpath.basename(within))
        shared = len(texts) > 1 and len(set(texts)) == 1 and texts[0]
        return row.with_facts({"concept": name, "prompt": shared or name})

    return [named(row) for row in rows]


def _concept_folder(name: str) -> str:
    """The nearest folder around a photo that names a concept."""
    within = posixpath.dirname(name)
    while within and posixpath.basename(within).lower() in _PARTS:
        within = posixpath.dirname(within)
    return within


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
