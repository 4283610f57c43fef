"""Where an object is rendered from."""

import math
import random

from mvrag.config import RenderSettings
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.views import Camera
from mvrag_model.cameras import orthogonal_azimuths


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
