"""Checks the evaluation's two promises against what was really packed and retrieved."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mvrag.benchmark.cases import HeldOut, scored_photos
from mvrag.common.images import load_image
from mvrag.config import Config
from mvrag.curation.shards import CONTENTS, SHARD
from mvrag.evaluation.duplicates import copies, copies_among, photo_thumbnails, thumbnail
from mvrag.store import Case, Facts, Job, Manifest, Result, Store, Task

THUMBNAILS = "thumbnails.npy"
RETRAIN = "Run the whole pipeline, to train without it."


def _thumbnails(source: Path, out: Path) -> Facts:
    with tarfile.open(source) as shard:
        files = (shard.extractfile(member) for member in shard if member.name.endswith(".jpg"))
        np.save(out / THUMBNAILS, np.stack([thumbnail(load_image(file.read())) for file in files if file]))
    return {}


def leaks(store: Store, config: Config) -> Iterator[str]:
    """Each is a sentence with its remedy. What a given checkpoint was trained on cannot be known."""
    benchmark = store.read("benchmark")
    yield from _in_references(store, benchmark, store.read("generations"))
    if not config.evaluation.checkpoint:
        yield from _in_training(store, benchmark)


def _in_references(store: Store, benchmark: Manifest[Case], generations: Manifest[Result]) -> Iterator[str]:
    used = [(item, photo) for item in generations.items for photo in item.facts["references"]]
    originals = copies_among(store, [photo for _, photo in used], scored_photos(benchmark))
    for item, photo in used:
        if original := originals.get(photo["key"]):
            leak = f"The benchmark photo {original['id']} is also a reference of {item.id}, as {photo['id']}."
            yield f"{leak} Run `mvrag run generations`, which leaves it out."


def _in_training(store: Store, benchmark: Manifest[Case]) -> Iterator[str]:
    run, objects, classes = map(store.read, ("training_run", "multiview_shards", "class_shards"))
    if run.items[0].facts["data"] != [objects.digest, classes.digest]:
        yield "The model was trained on other shards than the last ones packed. Run `mvrag run training_run`."
    held_out = HeldOut.of(benchmark)
    for shard in objects.items + classes.items:
        for name, content in json.loads((store.folder(shard) / CONTENTS).read_bytes()):
            if held_out.has(name, content):
                yield f"{name!r} is in both the benchmark and the training data. {RETRAIN}"
    photos = scored_photos(benchmark)
    thumbnails = photo_thumbnails(store, photos)
    jobs = (Job(shard.id, shard.key, store.folder(shard) / SHARD) for shard in classes.items)
    for shard in store.map(Task("shard_thumbnails", _thumbnails, per_process=64), jobs):
        for index, _ in copies(thumbnails, np.load(store.folder(shard) / THUMBNAILS)):
            leak = f"A copy of the benchmark photo {photos[index]['id']} is in the training class {shard.id!r}."
            yield f"{leak} Remove one of the two, and run the whole pipeline."
