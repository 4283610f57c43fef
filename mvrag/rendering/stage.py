"""Rendering as a cached stage."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mvrag.common.seeds import seed_for
from mvrag.config import RenderSettings
from mvrag.rendering.cameras import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.store import Facts, Item, Job, Manifest, Store, Task


class BlenderTask(Task):
    inputs_per_process = 4
    spreads_over_gpus = True

    @cached_property
    def blender(self) -> BlenderWorker:
        return BlenderWorker(threads=self.threads)

    def close(self) -> None:
        if blender := vars(self).pop("blender", None):
            blender.close()


@dataclass
class _Render(BlenderTask):
    settings: RenderSettings
    workdir: Path
    stage = "renders"

    def settings_key(self) -> Facts:
        return self.settings.cache_key()

    def compute(self, source: tuple[Facts, int], out: Path) -> Facts:
        model, seed = source
        cameras = sample_cameras(self.settings, seed)
        self.blender.render(self.workdir / model["file"], cameras, out, self.settings, self.workdir / model["root"])
        return {"views": len(cameras), "device": self.blender.device}


def render_objects(store: Store, settings: RenderSettings, seed: int, objects: list[Item]) -> Manifest:
    seeds = [seed_for(seed, "render", item.id) for item in objects]
    jobs = (Job(item.id, [item.key, own], (item.facts, own)) for item, own in zip(objects, seeds, strict=True))
    rendered = store.map(_Render(settings, store.workspace.root), jobs)
    return Manifest(
        [
            item.with_facts(caption=source.facts["caption"], content=source.key)
            for item, source in zip(rendered, objects, strict=True)
        ]
    )
