"""Packs both training sets as WebDataset shards, leaving out whatever the benchmark holds."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from mvrag.benchmark.held_out import HeldOut
from mvrag.benchmark.memory import CLASS_SHARDS, CONTENTS, OBJECT_SHARDS
from mvrag.common import MVRAGError, digest, seed_for
from mvrag.common.images import is_plain_jpeg
from mvrag.config import Config
from mvrag.curation.retrieval_views import REFERENCES, TARGETS, sample_megabytes
from mvrag.rendering.stage import render_cost
from mvrag.sources.files import read_span
from mvrag.sources.photos.files import by_concept, open_photo
from mvrag.store import Case, Cost, Facts, Item, Job, Manifest, Needs, Photo, Store, Survey, Task, Work, rejection
from mvrag.store.records import SimulatedRetrieval, Summary
from mvrag_model.cameras import orthogonal_cameras

OBJECTS, CLASSES, SHARD = OBJECT_SHARDS, CLASS_SHARDS, "shard.tar"
OBJECTS_PER_SHARD = 1000


def _write_shard(out: Path, samples: Iterable[Facts], contents: list[tuple[str, str]]) -> Facts:
    from webdataset import TarWriter

    with (out / SHARD).open("wb") as file, TarWriter(file, mtime=0) as writer:
        for sample in samples:
            writer.write(sample)
    (out / CONTENTS).write_text(json.dumps(contents))
    return {"samples": len(contents)}


def _pack_objects(
    store: Path, front: float, recipe: Facts, objects: list[Item[SimulatedRetrieval]], out: Path
) -> Facts:
    def sample(item: Item[SimulatedRetrieval]) -> Facts:
        cameras = orthogonal_cameras(item.facts["elevation"], item.facts["azimuth_from_front"] + front)
        views = sorted((store / item.facts["render"]).glob("view_*.png"))
        record = {"id": item.id, "caption": item.facts["caption"], "cameras": cameras.tolist(), "views": len(views)}
        pictures = [store / item.key / name for name in TARGETS + REFERENCES] + views
        return {"__key__": digest(item.id), "json": record | recipe, **{one.name: one.read_bytes() for one in pictures}}

    return _write_shard(out, map(sample, objects), [(item.facts["caption"], item.facts["content"]) for item in objects])


def multiview_needs(config: Config, survey: Survey) -> Needs:
    objects = survey.size("aesthetic_subset").rows
    count = max(1, math.ceil(objects / OBJECTS_PER_SHARD))
    return [
        Work(
            OBJECTS,
            count,
            Cost(disk=sample_megabytes(config) + render_cost(config.render).disk, cpu=0.002).times(objects / count),
        )
    ]


def pack_objects(
    store: Store, config: Config, retrieval_views: Manifest[SimulatedRetrieval], benchmark: Manifest[Case]
) -> Manifest:
    held_out = HeldOut.of(benchmark)
    offered = retrieval_views.items
    leaks = held_out.among_objects(
        store, [(item.facts["caption"], item.facts["content"], item.facts.get("render", "")) for item in offered]
    )
    objects = [item for index, item in enumerate(offered) if index not in leaks]
    left_out = [rejection(offered[index].id, f"It {leak.how}.") for index, leak in leaks.items() if not leak.is_own]
    if not objects:
        example = f" {left_out[0].id}: {left_out[0].reason}" if left_out else ""
        raise MVRAGError(f"The benchmark holds every object, so none is left to train on.{example} Add objects.")
    # By id and into a power of two of shards, so that one more object nearly always rewrites one shard.
    count = 1 << ((len(objects) - 1) // OBJECTS_PER_SHARD).bit_length()
    buckets = defaultdict(list)
    for item in objects:
        buckets[seed_for(item.id) % count].append(item)
    jobs = []
    for index, items in sorted(buckets.items()):
        jobs.append(Job(f"shard {index}", [[item.id, item.key, item.facts["caption"]] for item in items], items))
    front = config.base_model.front_azimuth
    if "augment" not in retrieval_views.facts:
        raise MVRAGError("retrieval_views does not say how it was augmented. Run `mvrag run retrieval_views`.")
    pack = partial(_pack_objects, store.workspace.store, front, dict(retrieval_views.facts))
    rows = store.map(Task(OBJECTS, pack, front, version=2, per_process=4), jobs)
    return Manifest(rows + left_out, {"samples": len(objects), "held_out": len(leaks), "packed_for": held_out.digest})


def _jpeg(root: Path, size: int, photo: Photo) -> bytes:
    # Most of ImageNet needs no change, and a second encoding would only cost time and quality.
    with suppress(OSError):
        if is_plain_jpeg(content := read_span(root / photo["file"], photo.get("span")), size):
            return content
    image = open_photo(root, photo, size)
    if (shrink := size / min(image.size)) < 1:
        image = image.resize((round(image.width * shrink), round(image.height * shrink)), Image.Resampling.BICUBIC)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=92)
    return encoded.getvalue()


def _pack_class(root: Path, size: int, source: tuple[str, list[Item[Photo]]], out: Path) -> Facts:
    name, photos = source

    def sample(photo: Item[Photo]) -> Facts:
        record = {"id": photo.key, "caption": photo.facts["caption"], "class": name}
        return {"__key__": digest(name, photo.key), "json": record, "jpg": _jpeg(root, size, photo.facts)}

    return _write_shard(out, map(sample, photos), [(name, photo.key) for photo in photos])


def class_shard_needs(config: Config, survey: Survey) -> Needs:
    photos, classes = survey.size("image_classes")
    photo = Cost(disk=0.4e-6 * config.class_filter.photo_size**2, cpu=0.01)
    return [Work(CLASSES, classes, photo.times(photos / max(1, classes)), "class")]


def pack_classes(
    store: Store, config: Config, image_classes: Manifest[Photo], class_subset: Manifest, benchmark: Manifest[Case]
) -> Manifest:
    held_out = HeldOut.of(benchmark)
    grouped = by_concept(image_classes.items)
    classes = {kept.id: grouped.get(kept.id, []) for kept in class_subset.items}
    leaks = held_out.among_photos(store, classes)
    jobs, left_out = [], []
    for kept in class_subset.items:
        found = leaks.get(kept.id, {})
        photos = [p for p in classes[kept.id] if p.key not in found]
        left_out += [
            rejection(p.id, f"It {leak.how}.")
            for p in classes[kept.id]
            if (leak := found.get(p.key)) and not leak.is_own
        ]
        if len(photos) >= 2:
            jobs.append(Job(kept.id, [kept.id, [[p.key, p.facts["caption"]] for p in photos]], (kept.id, photos)))
    size = config.class_filter.photo_size
    rows = store.map(Task(CLASSES, partial(_pack_class, store.workspace.root, size), size, per_process=64), jobs)
    samples = sum(row.facts["samples"] for row in rows if row.usable)
    facts = Summary(samples=samples, held_out=len(classes) - len(jobs), packed_for=held_out.digest)
    return Manifest(rows + left_out, facts)
