"""One training sample of 3D mode for each object: four targets, and four simulated retrievals."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from mvrag.common import seed_for
from mvrag.common.images import on_background, read_rgba
from mvrag.config import AugmentSettings, Config
from mvrag.curation.variations import variation_needs, vary_renders
from mvrag.demo.backgrounds import clutter
from mvrag.store import Cost, Job, Manifest, Needs, Store, Survey, Task, Work
from mvrag.store.records import RatedRender, SimulatedRetrieval
from mvrag.views import read_cameras, view_path
from mvrag_model.cameras import VIEW_COUNT

STAGE = "retrieval_views"
TARGETS = [f"target_{index}.png" for index in range(VIEW_COUNT)]
REFERENCES = [f"reference_{index}.jpg" for index in range(4)]
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


def random_grey(rng: np.random.Generator, low: float = 0.0, high: float = 1.0) -> tuple[int, int, int]:
    level = round(255 * rng.uniform(low, high))
    return level, level, level


def augment(view: Image.Image, settings: AugmentSettings, rng: np.random.Generator) -> Image.Image:
    """An RGBA view → an RGB one that looks like a retrieved photo (A.6.1): perspective, rotation, crop and jitter."""
    if not settings.enabled:
        return on_background(view, random_grey(rng, *settings.grey))
    warped = _warp(view, _source_corners(settings, rng))
    cluttered = rng.random() < settings.clutter_share
    photo = on_background(warped, clutter(view.width, rng) if cluttered else random_grey(rng))
    return _jitter(photo, settings, rng)


def _source_corners(settings: AugmentSettings, rng: np.random.Generator) -> np.ndarray:
    """Where the result's corners lie in the view. One warp does all three changes, so it blurs only once."""
    aspect = np.exp(rng.uniform(-0.1, 0.1))
    extent = np.minimum(1, np.sqrt(rng.uniform(settings.min_crop, 1) * np.array([aspect, 1 / aspect])))
    cropped = _CORNERS * extent + rng.uniform(-0.5, 0.5, 2) * (1 - extent)
    angle = np.radians(rng.uniform(-settings.rotation, settings.rotation))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    skew = np.sign(_CORNERS) * rng.uniform(0, settings.perspective, (4, 2))
    return (cropped + skew) @ turn


def _warp(view: Image.Image, source_corners: np.ndarray) -> Image.Image:
    targets, sources = (_CORNERS + 0.5) * view.size, (source_corners + 0.5) * view.size
    equations = []
    for (x, y), (u, v) in zip(targets, sources, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    homography = np.linalg.solve(equations, sources.ravel())
    return view.transform(view.size, Image.Transform.PERSPECTIVE, homography.tolist(), Image.Resampling.BILINEAR)


def _jitter(photo: Image.Image, settings: AugmentSettings, rng: np.random.Generator) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        photo = enhancer(photo).enhance(1 + rng.uniform(-settings.colour_jitter, settings.colour_jitter))
    # Hue is a turn of the colour cube about its grey diagonal, which one matrix pass does.
    angle = 2 * np.pi * rng.uniform(-settings.hue_jitter, settings.hue_jitter)
    cross = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    turn = np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross
    return photo.convert("RGB", tuple(np.pad(turn, ((0, 0), (0, 1))).ravel()))


def _simulate(settings: AugmentSettings, source: tuple[str, int, list[str]], out: Path) -> SimulatedRetrieval:
    folder, rng, variations = Path(source[0]), np.random.default_rng(source[1]), source[2]
    cameras, front = read_cameras(folder)
    views = [read_rgba(view_path(folder, index)) for index in range(len(cameras))]
    grey = random_grey(rng, *settings.grey)
    for name, view in zip(TARGETS, views, strict=False):
        on_background(view, grey).save(out / name, compress_level=1)
    unposed = views[VIEW_COUNT:] or views
    augmented = len(REFERENCES) - len(variations)
    for name, variation in zip(REFERENCES[augmented:], variations, strict=True):
        shutil.copyfile(variation, out / name)
    for index, name in enumerate(REFERENCES[:augmented]):
        augment(unposed[index % len(unposed)], settings, rng).save(out / name, quality=92, subsampling=0)
    return {"elevation": cameras[0].elevation, "azimuth_from_front": cameras[0].azimuth - front}


def sample_megabytes(config: Config) -> float:
    return 0.02 + 4 * config.render.size**2 * 1e-6


def simulation_needs(config: Config, survey: Survey) -> Needs:
    count = survey.size("aesthetic_subset").rows
    if config.variations_per_object:
        yield from variation_needs(config.variations, count)
    yield Work(STAGE, count, Cost(disk=sample_megabytes(config), cpu=0.05), "object")


def simulate_retrievals(
    store: Store, config: Config, aesthetic_subset: Manifest[RatedRender]
) -> Manifest[SimulatedRetrieval]:
    kept = aesthetic_subset.items
    renders = [(item.facts["render"], seed_for(config.seed, "augment", item.id)) for item in kept]
    varied = config.variations_per_object
    variations, drawn_with = vary_renders(store, config.variations, renders) if varied else ([[]] * len(kept), [])
    jobs = (
        Job(item.id, [render, seed, *drawn_with], (f"{store.workspace.store}/{render}", seed, files))
        for item, (render, seed), files in zip(kept, renders, variations, strict=True)
    )
    task = Task(STAGE, partial(_simulate, config.augment), config.augment.model_dump(), per_process=100)
    made = zip(store.map(task, jobs), (item.facts for item in kept), strict=True)
    return Manifest([row.with_facts({"caption": one["caption"], "content": one["content"]}) for row, one in made])
