"""Which captions go into which shard, such that a change to the corpus indexes little more than itself.

A shard never changes. One that has lost a photo is written again, since Lucene's deletions would still count in
the scores.
"""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, compress, islice
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest

from mvrag.common import MVRAGError, Rejected, bytes_digest
from mvrag.retrieval.indexing import photo_rows, write_shard
from mvrag.sources.photos.caption_lists import ListPart, list_names, parts_of, scan_lists, usable_rows
from mvrag.store import Cost, Item, Job, Photo, Store, Task, Work
from mvrag.store.cache import RECORD, read_record
from mvrag.store.manifest import Block
from mvrag.store.records import IndexShard

VERSION = 1
"""Raised when a caption starts to give other terms or rows."""
PHOTO_STAGE, LIST_STAGE = "bm25_photos", "bm25_lists"
SHARD_PHOTOS = 250_000
MAX_PARTLY_FILLED = 8
# Lucene numbers documents with 31 bits.
MAX_CAPTIONS = 2_100_000_000
LIST_COST = Cost(disk=0.0002, cpu=0.000013)
_MEMBERS = f"members-{VERSION}.bin"
_HASH = np.dtype("<u8")


def as_block(photos: Iterable[Photo]) -> Block:
    lines = "".join(f'{{"facts": {json.dumps(photo)}}}\n' for photo in photos).encode()
    return lambda: lines


def shard_photos(store: Store, blocks: Sequence[Block]) -> tuple[list[Item[IndexShard]], str]:
    """The shards of a manifest's lines, and a digest of those that does not depend on the shards.

    Only the lines that no stored shard has are parsed. Equal lines count once.
    """
    by_block = [np.fromiter(map(xxh3_64_intdigest, io.BytesIO(read())), _HASH) for read in blocks]
    hashes = np.concatenate([np.empty(0, _HASH), *by_block])
    members, first = np.unique(hashes, return_index=True)
    kept, missing = _covered(store, members)
    is_new = np.zeros(len(hashes), bool)
    is_new[first[missing]] = True
    masks = zip(blocks, np.split(is_new, np.cumsum(list(map(len, by_block)), dtype=int)), strict=False)
    new_lines = (line for read, mask in masks if mask.any() for line in compress(io.BytesIO(read()), mask))
    new_hashes = hashes[is_new]
    jobs = [Job("photos", bytes_digest(shard.tobytes())) for shard in kept]
    for start in range(0, len(new_hashes), SHARD_PHOTOS):
        shard = np.sort(new_hashes[start : start + SHARD_PHOTOS]).tobytes()
        text = b"".join(islice(new_lines, SHARD_PHOTOS))
        jobs.append(Job("photos", bytes_digest(shard), (shard, text)))
    task = Task(PHOTO_STAGE, _index_photos, version=VERSION, per_process=1)
    return sorted(store.map(task, jobs), key=lambda shard: shard.key), bytes_digest(members.tobytes())


def _covered(store: Store, members: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The members of each stored shard to use, and a mask of the members that none of these has."""
    missing, kept = np.ones(len(members), bool), []
    for shard in _stored(store, members):
        places = np.searchsorted(members, shard).clip(max=len(members) - 1)
        if (members[places] == shard).all() and missing[places].all():
            missing[places] = False
            kept.append(places)
    # Each shard slows a search. The smallest are joined for as long as that at least doubles them.
    if missing.any() and sum(len(places) < SHARD_PHOTOS for places in kept) >= MAX_PARTLY_FILLED:
        missing[kept.pop()] = True
        while kept and len(kept[-1]) <= min(missing.sum(), SHARD_PHOTOS - 1):
            missing[kept.pop()] = True
    return [members[places] for places in kept], missing


def _stored(store: Store, members: np.ndarray) -> Iterator[np.ndarray]:
    """The members of the stored shards that are not too large to fit, largest first."""
    listings = (store.workspace.store / PHOTO_STAGE).glob(f"*/{'?' * 32}/{_MEMBERS}")
    for size, listing in sorted(((path.stat().st_size, path) for path in listings), reverse=True):
        if size <= members.nbytes and (record := read_record(str(listing.with_name(RECORD)))):
            content = listing.read_bytes()
            if record["facts"]["members"] == bytes_digest(content):
                yield np.frombuffer(content, _HASH)


def _index_photos(source: tuple[bytes, bytes], out: Path) -> IndexShard:
    members, lines = source
    (out / _MEMBERS).write_bytes(members)
    batches = (json.loads(b"[%b]" % b",".join(batch)) for batch in batched(io.BytesIO(lines), 1000, strict=False))
    photos = ({n: row[n] for n in ("id", "key") if n in row} | row["facts"] for batch in batches for row in batch)
    return {"captions": write_shard(photo_rows(photos), out), "members": bytes_digest(members)}


def shard_lists(store: Store, places: Sequence[Path]) -> list[Item[IndexShard]]:
    """An item for each part of the caption lists, then one for each file that cannot be used."""
    jobs, names, dropped = [], [], []
    seen: dict[str, str] = {}
    for path, file in scan_lists(store.workspace, places):
        if not file.usable:
            dropped.append(file)
        elif file.key in seen:
            dropped.append(file.rejected(f"It is a copy of {seen[file.key]}."))
        else:
            seen[file.key] = file.id
            for part in parts_of(path):
                jobs.append(Job(f"{file.id}#{part.rows[0]}-{part.rows[-1]}", [file.key, part.groups], part))
                names.append(file.id)
    _check_size(sum(len(job.source.rows) for job in jobs))
    parts = store.map(Task(LIST_STAGE, _index_part, version=VERSION, per_process=1), jobs)
    rows = [part.with_facts({"list": name}) for part, name in zip(parts, names, strict=True)] + dropped
    if rows and not any(row.usable for row in rows):
        raise MVRAGError(f"No caption list can be used. {rows[0].reason}")
    return rows


def _index_part(part: ListPart, out: Path) -> IndexShard:
    if not (count := write_shard(usable_rows(part), out)):
        raise Rejected(f"No row of {part.path.name} has a caption, an http address and no mark as unsafe.")
    return {"captions": count, "left_out": len(part.rows) - count}


def list_work(places: Sequence[Path]) -> Work:
    """From the files' footers, so that a mistake shows before a run."""
    parts, problems = [], []
    for path in (folder / name for folder, names in list_names(places).items() for name in names):
        try:
            parts += parts_of(path)
        except MVRAGError as error:
            problems.append(error)
    if not parts:
        raise MVRAGError(f"No caption list can be used. {problems[0]}")
    _check_size(rows := sum(len(part.rows) for part in parts))
    return Work(LIST_STAGE, len(parts), LIST_COST.times(rows / len(parts)))


def _check_size(rows: int) -> None:
    if rows > MAX_CAPTIONS:
        raise MVRAGError(f"The lists have {rows:,} rows, and an index holds {MAX_CAPTIONS:,}. Name fewer files.")
