"""The demo world as a source of objects and photos."""

from dataclasses import dataclass
from pathlib import Path

from mvrag.common.errors import MVRAGError
from mvrag.config import DemoSettings
from mvrag.demo.concepts import Concept, concept, write_object
from mvrag.demo.photos import take_photos
from mvrag.rendering.stage import BlenderTask
from mvrag.store import Facts, Item, Job, Store, Task
from mvrag.store.cache import file_digest

SOURCE = "the demo world"


def stand_in(store: Store, asset: str) -> Facts:
    """The manifest's facts. Forgetting an option must not retrain a user's work folder on toys."""
    source = store.workspace.headers().get(asset, {}).get("facts", {}).get("source", SOURCE)
    if source != SOURCE:
        raise MVRAGError(
            f"This work folder has its {asset} from {source}, and the settings name none. Give --objects and "
            "--photos again, or put them in mvrag.yaml, which the UI reads too. For the demo, use another work folder."
        )
    return {"source": SOURCE}


class _WriteObject(Task):
    stage = "demo_objects"
    inputs_per_process = 500

    def compute(self, source: Concept, out: Path) -> Facts:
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


def _jobs(world: str, count: int) -> list[Job]:
    return [Job(one.name, repr(one), one) for one in (concept(world, index) for index in range(count))]


def demo_objects(store: Store, settings: DemoSettings) -> list[Item]:
    return [
        item.with_facts(file=f"store/{item.key}/object.glb", root=f"store/{item.key}")
        for item in store.map(_WriteObject(), _jobs(settings.world, settings.concepts))
    ]


def demo_photos(store: Store, settings: DemoSettings) -> list[Item]:
    task = _TakePhotos(settings.photos_per_concept, settings.photo_size)
    rows = []
    for album in store.map(task, _jobs(settings.world, min(settings.concepts, settings.photographed))):
        if not album.usable:
            rows.append(album)
        for name, caption, content in album.facts.get("photos", []):
            facts = {
                "caption": caption,
                "concept": album.id,
                "file": f"store/{album.key}/{name}",
                "written": True,
            }
            rows.append(Item(f"{album.id}/{name}", content, album.state, facts))
    return rows
