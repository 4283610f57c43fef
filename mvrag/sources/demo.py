"""The demo world as a source of objects and photos."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, file_digest
from mvrag.config import Config
from mvrag.demo.concepts import Concept, concept, write_object
from mvrag.demo.photos import take_photos
from mvrag.rendering.stage import BlenderTask, blender_program
from mvrag.sources.source import Source, stored_object
from mvrag.store import Cost, Facts, Item, Job, Manifest, Needs, Object, Photo, Size, Store, Survey, Task, Work

SOURCE, OBJECTS = "the demo world", "demo_objects"
log = logging.getLogger(__name__)


def _write(source: Concept, out: Path) -> Object:
    write_object(source, out / "object.glb")
    return {"caption": source.name}


@dataclass
class _TakePhotos(BlenderTask):
    count: int
    size: int
    stage = "demo_photos"

    def settings_key(self) -> list[int]:
        return [self.count, self.size]

    def compute(self, source: Concept, out: Path) -> Facts:
        photos = take_photos(source, self.blender, self.count, self.size, out)
        return {"photos": [[path.name, caption, file_digest(path)] for path, caption in photos]}


def asks_for_world(config: Config) -> bool:
    """Its photos come only with its objects: beside real ones, they would fill the benchmark."""
    by_default = "demo" if config.profile in ("demo", "starter") else None
    return not config.objects.folder and (config.objects.dataset or by_default) == "demo"


class _StandIn[Record: Mapping[str, Any]](Source[Record]):
    """Where the settings name no source."""

    def manifest(self, store: Store, asset: str) -> Manifest[Record]:
        # Forgetting an option must not replace a user's data.
        if (source := store.workspace.summary(asset).get("source", SOURCE)) not in (SOURCE, NoPhotos.name):
            remedy = "Set objects.folder and corpus.folders (--objects and --photos) again, best in mvrag.yaml."
            remedy += " For the demo, use another work folder."
            raise MVRAGError(f"This work folder has its {asset} from {source}, and the settings name none. {remedy}")
        return super().manifest(store, asset)


class NoPhotos(_StandIn[Photo]):
    """3D mode trains on its own."""

    name = "no photos"

    def needs(self, survey: Survey) -> Needs:
        return [Size(0)]

    def load(self, store: Store) -> list[Item[Photo]]:
        if not self.config.corpus.lists:
            log.warning("No photos are named in corpus.folders (--photos), so none are trained on or retrieved.")
        return []


class _World[Record: Mapping[str, Any]](_StandIn[Record]):
    name = SOURCE

    def jobs(self, count: int) -> list[Job]:
        return [Job(one.name, repr(one), one) for one in map(partial(concept, self.config.demo.world), range(count))]


class DemoObjects(_World[Object]):
    def needs(self, survey: Survey) -> Needs:
        count = self.config.demo.concepts
        return Size(count), Work(OBJECTS, count, Cost(cpu=0.02), "object")

    def load(self, store: Store) -> list[Item[Object]]:
        items = store.map(Task(OBJECTS, _write, per_process=500), self.jobs(self.config.demo.concepts))
        return [item.with_facts(stored_object(item.key, "object.glb")) for item in items]


class DemoPhotos(_World[Photo]):
    @property
    def count(self) -> int:
        return min(self.config.demo.concepts, self.config.demo.photographed)

    def needs(self, survey: Survey) -> Needs:
        each = self.config.demo.photos_per_concept
        work = Work(_TakePhotos.stage, self.count, Cost(disk=0.05, cpu=0.1 * each))
        return Size(self.count * each, self.count), work, blender_program()

    def load(self, store: Store) -> list[Item[Photo]]:
        task = _TakePhotos(self.config.demo.photos_per_concept, self.config.demo.photo_size)
        rows = []
        for album in store.map(task, self.jobs(self.count)):
            if not album.usable:
                rows.append(album)
            for name, caption, content in album.facts.get("photos", []):
                photo = Photo(caption=caption, concept=album.id, file=f"store/{album.key}/{name}", written=True)
                rows.append(Item(f"{album.id}/{name}", content, album.state, photo))
        return rows
