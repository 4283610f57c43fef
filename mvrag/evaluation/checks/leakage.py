"""Checks the evaluation's two promises against what was really packed and retrieved."""

import json
from collections.abc import Iterator

from mvrag.benchmark.cases import scored_photos
from mvrag.benchmark.held_out import HeldOut
from mvrag.benchmark.memory import CONTENTS
from mvrag.config import Config
from mvrag.evaluation.duplicates import copies_among
from mvrag.sources.photos.files import by_concept
from mvrag.store import Case, Manifest, Result, Store

RETRAIN = "Run the whole pipeline, to train without it."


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
    # Packing has asked the same question of the same benchmark.
    if objects.facts.get("packed_for") == classes.facts.get("packed_for") == held_out.digest:
        return
    packed: dict[str, str] = {}
    for shard in objects.items + classes.items:
        packed |= {content: name for name, content in json.loads((store.folder(shard) / CONTENTS).read_bytes())}
    for name in dict.fromkeys(name for content, name in packed.items() if held_out.has(name, content)):
        yield f"{name!r} is in both the benchmark and the training data. {RETRAIN}"
    renders = [item for item in store.read("renders", if_any=True).items if item.facts["content"] in packed]
    rendered = [(item.facts["caption"], item.facts["content"], item.key) for item in renders]
    for index, leak in held_out.among_objects(store, rendered).items():
        yield f"{renders[index].id} was trained on, and {leak.how}. {RETRAIN}"
    photos = {item.key: item for item in store.read("image_classes", if_any=True).items if item.key in packed}
    for found in held_out.among_photos(store, by_concept(list(photos.values()))).values():
        yield from (f"{photos[key].id} was trained on, and {leak.how}. {RETRAIN}" for key, leak in found.items())
