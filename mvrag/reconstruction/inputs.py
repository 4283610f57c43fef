"""Reads the views that a reconstruction starts from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.common import Rejected
from mvrag.reconstruction.direction import go_clockwise
from mvrag.reconstruction.masks import cut_out
from mvrag.view_files import read_views
from mvrag.views import CAMERAS_FILE, Camera

# In pixels. Larger views take longer, and add nothing to the shape or its texture.
LARGEST = 1024

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GivenViews:
    cutouts: list[Image.Image]  # RGBA squares of one size
    cameras: list[Camera]
    front: float  # the azimuth from which the object's front is seen


def read_given_views(source: Path, elevation: float) -> GivenViews:
    """`elevation` is that of views which come without cameras."""
    images, cameras, front = read_views(source, elevation)
    check_cameras(cameras, source)
    side = min(images[0].width, LARGEST)
    cutouts = [cut_out(image.resize((side, side))) for image in images]
    if not (source / CAMERAS_FILE).exists() and go_clockwise(cutouts):
        log.info("The views of %s go clockwise, so the second and the fourth change places", source)
        cutouts[1], cutouts[3] = cutouts[3], cutouts[1]
    return GivenViews(cutouts, cameras, front)


def check_cameras(cameras: Sequence[Camera], folder: Path) -> None:
    if len(cameras) < 2:
        raise Rejected(f"{folder} has fewer than two views. Give more, such as four views 90° apart.")
    for camera in cameras:
        if not (0 < camera.fov <= 80 and 0 < camera.distance < np.inf and abs(camera.elevation) <= 75):
            remedy = "Use a fov up to 80°, a positive distance and an elevation within ±75°."
            raise Rejected(f"{folder} has {camera}. {remedy}")
