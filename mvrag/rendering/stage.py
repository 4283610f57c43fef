"""Where an object is rendered from, and rendering as a cached stage."""

import logging
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mvrag.common import Rejected, seed_for
from mvrag.config import Config, RenderSettings
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.rendering.environment import environment_folder
from mvrag.rendering.worker import BlenderWorker
from mvrag.store import Cost, Facts, Item, Job, Manifest, Object, Render, Store, Supply, Task
from mvrag.store.needs import Program
from mvrag.views import Camera
from mvrag_model.cameras import orthogonal_azimuths

NOTES_LOGGED = 10
log = logging.getLogger(__name__)
BLENDER_MEGABYTES = 500


def framing_distance(fov: float, fill: float) -> float:
    """How far a camera stands for the bounding sphere to span `fill` of its picture."""
    return OBJECT_RADIUS / math.sin(math.atan(fill * math.tan(math.radians(fov) / 2)))


def sample_cameras(settings: RenderSettings, seed: int) -> list[Camera]:
    """Four orthogonal cameras that share a lens and an elevation, then the random ones."""
    rng = random.Random(seed)

    def around(elevations: tuple[float, float], azimuths: list[float]) -> list[Camera]:
        elevation, fov = rng.uniform(*elevations), rng.uniform(*settings.fov)
        distance = framing_distance(fov, rng.uniform(*settings.fill))
        return [Camera(elevation, azimuth, distance, fov) for azimuth in azimuths]

    cameras = around(settings.elevation, orthogonal_azimuths(rng.uniform(*settings.azimuth_start)))
    for _ in range(rng.randint(*settings.random_views)):
        cameras += around(settings.random_elevation, [rng.uniform(0, 360)])
    return cameras


def blender_program() -> Program:
    return Program("Blender", 0 if (environment_folder() / "installed").exists() else BLENDER_MEGABYTES)


def render_cost(settings: RenderSettings) -> Cost:
    views, pixels = 4 + sum(settings.random_views) / 2, settings.size**2
    return Cost(disk=0.02 + views * pixels * 0.6e-6, cpu=0.15 + 3 * (views / 7) * (pixels / 256**2))


class BlenderTask[Record: Mapping[str, Any]](Task[Record]):
    per_process = 4
    spreads_over_gpus = True

    @cached_property
    def blender(self) -> BlenderWorker:
        return BlenderWorker(threads=self.threads)


@dataclass
class RenderTask(BlenderTask[Render]):
    settings: RenderSettings
    workdir: Path
    stage = "renders"
    version = 2

    def settings_key(self) -> Facts:
        return self.settings.cache_key()

    def compute(self, source: tuple[Object, int], out: Path) -> Render:
        model, seed = source
        cameras = sample_cameras(self.settings, seed)
        file = self.workdir / model["file"]
        try:
            settings = RenderSettings.model_validate(self.settings.model_dump() | own_axes(model))
        except ValidationError as error:
            wrong = error.errors()[0]
            remedy = "Write x, y, z, -x, -y or -z."
            raise Rejected(f"{file.name} has {wrong['input']!r} as its {wrong['loc'][0]} axis. {remedy}") from error
        notes = self.blender.render(file, cameras, out, settings, self.workdir / model["root"])
        render: Render = {"views": len(cameras), "device": self.blender.device}
        if notes:
            render["notes"] = notes
        return render


def own_axes(model: Object) -> Facts:
    return {name: axis for name in ("up", "front") if (axis := model.get(name))}


def render_objects(
    store: Store, config: Config, objects: list[Item[Object]], supply: Supply | None = None
) -> Manifest[Render]:
    seeds = [seed_for(config.seed, "render", item.id) for item in objects]
    pairs = zip(objects, seeds, strict=True)
    jobs = (Job(item.id, [item.key, own, own_axes(item.facts)], (item.facts, own)) for item, own in pairs)
    rendered = store.map(RenderTask(config.render, store.workspace.root), jobs, supply)
    noted = [item for item in rendered if item.state == "computed" and "notes" in item.facts]
    for item in noted[:NOTES_LOGGED]:
        log.info("%s %s.", item.id, "; ".join(item.facts["notes"]))
    if len(noted) > NOTES_LOGGED:
        log.info("%d more objects have such notes.", len(noted) - NOTES_LOGGED)
    return renders_of(objects, rendered)


def renders_of(objects: list[Item[Object]], rendered: list[Item[Render]]) -> Manifest[Render]:
    pairs = zip(rendered, objects, strict=True)
    return Manifest([row.with_facts({"caption": one.facts["caption"], "content": one.key}) for row, one in pairs])
