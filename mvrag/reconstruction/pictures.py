"""Pictures as arrays, and looking up 3D points in them."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy import ndimage

from mvrag.views import Camera


@dataclass(frozen=True)
class View:
    picture: np.ndarray  # [size, size, channels]: straight RGBA in 0..1, unless said otherwise
    camera: Camera
    target: np.ndarray = field(default_factory=lambda: np.zeros(3))  # where the camera's origin lies

    @property
    def shows_object(self) -> bool:
        return bool(self.picture[..., 3].max() > 0.5)

    def at(self, points: np.ndarray) -> np.ndarray:
        """[N, channels]: the picture where the points appear, interpolated; its edge continues outwards."""
        where = self.camera.project(points - self.target, len(self.picture)).T[::-1] - 0.5
        channels = np.moveaxis(self.picture, 2, 0)
        return np.stack([ndimage.map_coordinates(one, where, np.float32, 1, "nearest") for one in channels], axis=1)


def half_width(camera: Camera) -> float:
    """Half the side of what the camera sees at the origin."""
    return float(camera.distance * np.tan(np.radians(camera.fov) / 2))


def ray_directions(camera: Camera, places: np.ndarray) -> np.ndarray:
    """(x, y) fractions of the picture [..., 2] → directions [..., 3] that advance one unit of depth."""
    pose = camera.camera_to_world
    slopes = (places - 0.5) * [2, -2] * half_width(camera) / camera.distance
    return slopes @ pose[:3, :2].T - pose[:3, 2]


def depths(camera: Camera, points: np.ndarray) -> np.ndarray:
    return camera.distance - points @ camera.camera_to_world[:3, 2]


def pixel_indices(camera: Camera, points: np.ndarray, size: int) -> np.ndarray:
    """Where the points appear in a flattened picture."""
    column, row = camera.project(points, size).clip(0, size - 1).astype(np.intp).T
    return row * size + column


def to_array(image: Image.Image) -> np.ndarray:
    return np.asarray(image, dtype=np.float32) / 255


def to_image(picture: np.ndarray) -> Image.Image:
    return Image.fromarray((picture.clip(0, 1) * 255).round().astype(np.uint8))
