"""Packs both training sets as WebDataset shards, leaving out whatever the benchmark holds."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mvrag.benchmark.cases import HeldOut
from mvrag.common.errors import MVRAGError
from mvrag.common.images import is_plain_jpeg
from mvrag.common.seeds import digest, seed_for
from mvrag.config import Config
from mvrag.curation.retrieval_views import REFERENCES, TARGETS, sample_megabytes
from mvrag.sources.archives import read_span
from mvrag.sources.photos.classes import by_concept
from mvrag.sources.photos.files import open_photo
from mvrag.store import Case, Cost, Facts, Item, Job, Manifest, Needs, Photo, Store, Survey, Task, Work
from mvrag.store.records import SimulatedRetrieval
from mvrag_model.cameras import orthogonal_cameras

SHARD = "shard.tar"
CONTENTS = "contents.json"
"""[concept, content digest] of each sample in the shard, for the leakage check."""
OBJECTS_PER_SHARD = 1000


def _write_shard(out: Path, samples: Iterable[Facts], contents: list[tuple[str, str]]) -> Facts:
    from webdataset import TarWriter

    with (out / SHARD).open("wb") as file, TarWriter(file, mtime=0) as writer:
        for sample in samples:
            writer.write(sample)
    (out / CONTENTS).write_text(json.dumps(contents))
    return {"samples": len(contents)}


@dataclass
class _PackObjects(Task):
    store: Path
    front_azimuth: float
    stage = "multiview_shards"
    inputs_per_process = 4

    def settings_key(self) -> float:
        return self.front_azimuth

    def compute(self, source: list[Item[SimulatedRetrieval]], out: Path) -> Facts:
        contents = [(item.facts["caption"], item.facts["content"]) for item in source]
        return _write_shard(out, map(self._sample, source), contents)

    def _sample(self, item: Item[SimulatedRetrieval]) -> Facts:
        cameras = orthogonal_cameras(item.facts["elevation"], item.facts["azimuth_from_front"] + self.front_azimuth)
        record = {"id": item.id, "caption": item.facts["caption"], "cameras": cameras.tolist()}
        pictures = {name: (self.store / item.key / name).read_bytes() for name in TARGETS + REFERENCES}
        return {"__key__": digest(item.id), "json": record, **pictures}


def multiview_needs(config: Config, survey: Survey) -> Needs:
    objects = survey.size("aesthetic_subset").rows
    count = max(1, math.ceil(objects / OBJECTS_PER_SHARD))
    return [Work(_PackObjects.stage, count, Cost(disk=sample_megabytes(config), cpu=0.002).times(objects / count))]


def pack_objects(
    store: Store, config: Config, retrieval_views: Manifest[SimulatedRetrieval], benchmark: Manifest[Case]
) -> Manifest:
    held_out = HeldOut.of(benchmark)
    objects = [item for item in retrieval_views.items if not held_out.has(item.facts["caption"], item.facts["content"])]
    if not objects:
        raise MVRAGError("The benchmark holds every object, so none is left to train on. Add objects.")
    # By id and into a power of two of shards, so that one more object nearly always rewrites one shard.
    count = 1 << ((len(objects) - 1) // OBJECTS_PER_SHARD).bit_length()
    buckets = defaultdict(list)
    for item in objects:
        buckets[seed_for(item.id) % count].append(item)
    jobs = [
        Job(f"shard {index}", [[item.id, item.key, item.facts["caption"]] for item in items], items)
        for index, items in sorted(buckets.items())
    ]
    rows = store.map(_PackObjects(store.workspace.store, config.base_model.front_azimuth), jobs)
    return Manifest(rows, {"samples": len(objects), "held_out": len(retrieval_views.items) - len(objects)})


@dataclass
class _PackClass(Task):
    root: Path
    size: int
    stage = "class_shards"

    def settings_key(self) -> int:
        return self.size

    def compute(self, source: tuple[str, list[Item[Photo]]], out: Path) -> Facts:
        name, photos = source
        contents = [(name, photo.key) for photo in photos]
        return _write_shard(out, (self._sample(name, photo) for photo in photos), contents)

    def _sample(self, name: str, photo: Item[Photo]) -> Facts:
        record = {"id": photo.key, "caption": photo.facts["caption"], "class": name}
        return {"__key__": digest(name, photo.key), "json": record, "jpg": self._jpeg(photo.facts)}

    def _jpeg(self, photo: Photo) -> bytes:
        # Most of ImageNet needs no change, and a second encoding would only cost time and quality.
        with suppress(OSError):
            if is_plain_jpeg(content := read_span(self.root / photo["file"], photo.get("span")), self.size):
                return content
        image = open_photo(self.root, photo, self.size)
        if (shrink := self.size / min(image.size)) < 1:
            image = image.resize((round(image.width * shrink), round(image.height * shrink)), Image.Resampling.BICUBIC)
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=92)
        return encoded.getvalue()


def class_shard_needs(config: Config, survey: Survey) -> Needs:
    photos, classes = survey.size("image_classes")
    photo = Cost(disk=0.4e-6 * config.class_filter.photo_size**2, cpu=0.01)
    return [Work(_PackClass.stage, classes, photo.times(photos / max(1, classes)), "class")]


def pack_classes(
    store: Store, config: Config, image_classes: Manifest[Photo], class_subset: Manifest, benchmark: Manifest[Case]
) -> Manifest:
    held_out = HeldOut.of(benchmark)
    classes = by_concept(image_classes.items)
    jobs = []
    for kept in class_subset.items:
        photos = [p for p in classes.get(kept.id, []) if not held_out.has(p.facts["concept"], p.key)]
        if len(photos) >= 2:
            jobs.append(Job(kept.id, [kept.id, [[p.key, p.facts["caption"]] for p in photos]], (kept.id, photos)))
    rows = store.map(_PackClass(store.workspace.root, config.class_filter.photo_size), jobs)
    samples = sum(row.facts["samples"] for row in rows if row.usable)
    return Manifest(rows, {"samples": samples, "held_out": len(class_subset.items) - len(jobs)})
