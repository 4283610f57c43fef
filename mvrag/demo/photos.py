"""Stand-ins for photos found on the web: other instances of a concept, from any angle, among clutter."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.common import seed_for
from mvrag.config import RenderSettings
from mvrag.demo.concepts import Concept, write_object
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.views import view_path
from mvrag_model.backgrounds import clutter

CAPTIONS = [
    "a photo of a {}",
    "my new {}",
    "{} for sale, barely used",
    "a {} on the floor",
    "close-up of a {}",
    "the {} that we saw yesterday",
    "{} in a messy room",
    "a genuine {}",
]


def take_photos(
    concept: Concept, worker: BlenderWorker, count: int, size: int, out_dir: Path
) -> list[tuple[Path, str]]:
    """Write 0.jpg, 1.jpg ... and return each with its caption. A larger count only adds photos."""
    settings = RenderSettings(size=size, denoise=False, elevation=(0, 35), fov=(25, 50), fill=(0.85, 1.05))
    out_dir.mkdir(parents=True, exist_ok=True)
    photos = []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "instance.glb")
        for index in range(count):
            seed = seed_for("photo", concept.name, index)
            rng = np.random.default_rng(seed)
            write_object(concept, model, instance=index + 1)
            worker.render(model, sample_cameras(settings, seed)[:1], model.parent, settings)
            with Image.open(view_path(model.parent, 0)) as view:
                shift = tuple(rng.uniform(-0.05, 0.05, 2) * size)
                subject = view.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC, translate=shift)
            photo = clutter(size, rng)
            photo.paste(subject, mask=subject)
            path = out_dir / f"{index}.jpg"
            photo.save(path, quality=92, subsampling=0)
            photos.append((path, CAPTIONS[rng.integers(len(CAPTIONS))].format(concept.name)))
    return photos
