"""One fixed sample of 3D mode for each object: four targets, and four simulated retrievals."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from mvrag.common import seed_for
from mvrag.common.images import read_rgba
from mvrag.config import Config
from mvrag.curation.variations import variation_needs, vary_renders
from mvrag.store import Cost, Job, Manifest, Needs, Store, Survey, Task, Work
from mvrag.store.records import RatedRender, SimulatedRetrieval
from mvrag.views import read_cameras, view_path
from mvrag_model.backgrounds import on_background
from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.training.augment import augment, random_grey
from mvrag_model.training.settings import AugmentSettings

STAGE = "retrieval_views"
TARGETS = [f"target_{index}.png" for index in range(VIEW_COUNT)]
REFERENCES = [f"reference_{index}.jpg" for index in range(4)]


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
    task = Task(STAGE, partial(_simulate, config.augment), asdict(config.augment), per_process=100)
    made = zip(store.map(task, jobs), (item.facts for item in kept), strict=True)
    rows = [
        row.with_facts({"caption": one["caption"], "content": one["content"], "render": one["render"]})
        for row, one in made
    ]
    return Manifest(rows, {"augment": asdict(config.augment), "variations": varied})
