"""Reads the views that a reconstruction starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.common import Rejected
from mvrag.common.images import read_rgba
from mvrag.reconstruction.masks import cut_out
from mvrag.views import Camera, read_cameras, view_path


@dataclass(frozen=True)
class GivenViews:
    cutouts: list[Image.Image]  # RGBA squares of one size
    cameras: list[Camera]
    front: float  # the azimuth from which the object's front is seen


def read_given_views(source: Path) -> GivenViews:
    cameras, front = read_cameras(source)
    check_cameras(cameras, source)
    return GivenViews([cut_out(image) for image in read_pictures(source, len(cameras))], cameras, front)


def check_cameras(cameras: Sequence[Camera], folder: Path) -> None:
    if len(cameras) < 2:
        raise Rejected(f"{folder} has fewer than two views. Give more, such as four views 90° apart.")
    for camera in cameras:
        if not (0 < camera.fov <= 80 and 0 < camera.distance < np.inf and abs(camera.elevation) <= 75):
            remedy = "Use a fov up to 80°, a positive distance and an elevation within ±75°."
            raise Rejected(f"{folder} has {camera}. {remedy}")


def read_pictures(folder: Path, count: int) -> list[Image.Image]:
    try:
        images = [read_rgba(view_path(folder, index)) for index in range(count)]
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise Rejected(f"Cannot read the views in {folder} ({error}). Render or generate them again.") from error
    if len({side for image in images for side in image.size}) > 1 or images[0].width < 16:
        sizes = ", ".join(f"{image.width}×{image.height}" for image in images)
        raise Rejected(f"The views in {folder} are {sizes}. Give squares of one size, 16 px or more.")
    return images
