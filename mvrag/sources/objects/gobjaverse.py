"""G-buffer Objaverse's ready-made renders as view folders, in place of Blender's."""

import json
import math
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError, Rejected, digest, seed_for
from mvrag.common.seeds import seeded_sample
from mvrag.config import Config
from mvrag.remote.download import Downloader, Unavailable
from mvrag.remote.network import NetworkTask
from mvrag.rendering.stage import render_cost, renders_of
from mvrag.sources.files import read_span, tar_members
from mvrag.sources.objects.objaverse import Listing, Objaverse, sketchfab_listings
from mvrag.store import Cost, Item, Job, Manifest, Needs, Object, Render, Size, Store, Survey, Work
from mvrag.views import Camera, view_path, write_cameras
from mvrag_model.cameras import VIEW_COUNT

if TYPE_CHECKING:
    from mvrag.sources.objects.objaverse_lists import Lists

# Two rings, at 5° to 30° and at -5° to 5°. The other views are the top, the bottom and two repeats.
RINGS = (range(24), range(27, 39))
STAGE, VIEWS_FOLDER = "gobjaverse_views", "campos_512_v4"
FOV_RADIANS = 0.691
# Its cameras are given in MVDream's frame, and its authors train on them unchanged.
FRONT_AZIMUTH = 90.0
Reader = Callable[[str, Callable[[Path], Any]], Any]
"""Gives what a function makes of the file with this name, such as 00003/00003.png."""


def choose_views(seed: int, random_views: tuple[int, int]) -> list[int]:
    """Four orthogonal views of one ring, then a few of the others."""
    rng = random.Random(seed)
    ring = rng.choices(RINGS, weights=[len(ring) for ring in RINGS])[0]
    stride = len(ring) // VIEW_COUNT
    orthogonal = list(ring[rng.randrange(stride) :: stride])
    others = [index for ring in RINGS for index in ring if index not in orthogonal]
    return orthogonal + rng.sample(others, min(len(others), rng.randint(*random_views)))


def _camera(path: Path) -> Camera:
    record = json.loads(path.read_bytes())
    x, y, z = map(float, record["origin"])
    distance = math.hypot(x, y, z)
    elevation, azimuth = math.degrees(math.asin(z / distance)), math.degrees(math.atan2(x, -y)) % 360
    camera = Camera(elevation, azimuth, distance, math.degrees(record.get("y_fov", FOV_RADIANS)))
    axes = np.array([record["x"], record["y"], record["z"]], dtype=float).T * [1, -1, -1]
    if not np.allclose(axes, camera.camera_to_world[:3, :3], atol=0.02):
        raise Unavailable("One of its cameras does not stand upright and look at the origin.")
    return camera


def _picture(path: Path) -> Image.Image:
    with Image.open(path, formats=["PNG"]) as image:
        return image.convert("RGBA")


def _reader(downloader: Downloader, folder: Path | None, name: str, scratch: Path) -> Reader:
    if folder is None:
        base = f"{downloader.settings.gobjaverse_url}/objaverse/{name}/{VIEWS_FOLDER}"
        return lambda file, parse: downloader.fetch(f"{base}/{file}", scratch, 20, parse)
    place = folder / name
    archive = place.with_suffix(".tar")
    try:
        members = [] if place.is_dir() else list(tar_members(archive))
    except (OSError, Rejected) as error:
        raise Unavailable(f"{place} has no folder or whole tar. Download it again.") from error
    spans = {"/".join(member.name.split("/")[-2:]): member.span for member in members}
    within = place / VIEWS_FOLDER if (place / VIEWS_FOLDER).is_dir() else place

    def read(file: str, parse: Callable[[Path], Any]) -> Any:
        try:
            if spans:
                scratch.write_bytes(read_span(archive, spans[file]))
            return parse(scratch if spans else within / file)
        except (OSError, ValueError, LookupError, TypeError, SyntaxError, ZeroDivisionError) as error:
            raise Unavailable(f"{file} of {place} is missing or damaged. Download it again.") from error

    return read


def _views(config: Config, downloader: Downloader, source: tuple[str, list[int]], out: Path) -> Render:
    name, indices = source
    stems = [f"{index:05}/{index:05}" for index in indices]
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        read = _reader(downloader, config.objects.gobjaverse_folder, name, Path(scratch, "file"))
        views = [(read(f"{stem}.json", _camera), stem) for stem in stems]
        # Ours go anticlockwise, starting from any of the four.
        ring = sorted(views[:VIEW_COUNT], key=lambda view: view[0].azimuth)
        turn = seed_for(name, indices) % VIEW_COUNT
        views[:VIEW_COUNT] = ring[turn:] + ring[:turn]
        steps, elevations = np.diff([camera.azimuth for camera, _ in ring]), [camera.elevation for camera, _ in ring]
        if not np.allclose(steps, 90, atol=1) or np.ptp(elevations) > 1:
            raise Rejected("Its views are not on the rings that G-buffer Objaverse documents.")
        for position, (_, stem) in enumerate(views):
            picture = read(f"{stem}.png", _picture).resize((config.render.size,) * 2, Image.Resampling.LANCZOS)
            if not picture.getbbox():
                raise Rejected(f"Its view {stem}.png is blank.")
            picture.save(view_path(out, position))
    write_cameras(out, [camera for camera, _ in views], FRONT_AZIMUTH)
    return {"views": len(views)}


def ids_on_disk(folder: Path) -> set[str]:
    """Ids like 0/11566, so that a partial copy is sampled from what it holds."""
    ids = {f"{path.parent.name}/{path.name.removesuffix('.tar')}" for path in folder.glob("[0-9]*/[0-9]*")}
    if not ids:
        raise MVRAGError(f"{folder} holds no renders like 0/11566 or 0/11566.tar. Check objects.gobjaverse_folder.")
    return ids


class GObjaverse(Objaverse):
    name = "gobjaverse"

    def needs(self, survey: Survey) -> Needs:
        return Size(self.config.objects.count), self.list_work()

    def listings(self, lists: Lists) -> list[Listing]:
        settings = self.config.objects
        offered = lists.licensed(lists.gobjaverse(), settings.licences)
        if settings.gobjaverse_folder:
            on_disk = ids_on_disk(settings.gobjaverse_folder)
            offered = (place for place in offered if place[0] in on_disk)
        places = seeded_sample(offered, settings.count, self.config.seed)
        self.ids = {uid: name for name, _, uid in places}
        return sketchfab_listings(lists, places)

    def rows(self, store: Store, wanted: list[Listing]) -> list[Item[Object]]:
        uids = (one.id for one in wanted)
        return [Item(uid, digest("gobjaverse", uid), "reused", {"gobjaverse": self.ids[uid]}) for uid in uids]

    def render_needs(self, count: int) -> Needs:
        files = 0 if self.config.objects.gobjaverse_folder else 4 + sum(self.config.render.random_views) / 2
        cost = Cost(0.2 * files, render_cost(self.config.render).disk, cpu=0.15, requests=2 * files)
        return [Work(STAGE, count, cost, "object")]

    def renders(self, store: Store, objects: list[Item[Object]]) -> Manifest[Render]:
        config, jobs = self.config, []
        for item in objects:
            indices = choose_views(seed_for(config.seed, "render", item.id), config.render.random_views)
            jobs.append(Job(item.id, [item.key, indices], (item.facts["gobjaverse"], indices)))
        task = NetworkTask(STAGE, partial(_views, config, Downloader(config.download)), config.render.size)
        return renders_of(objects, store.map(task, jobs))
