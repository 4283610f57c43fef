"""A view folder: view_0.png, view_1.png ... and cameras.json. Rendering and generation both write one."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError
from mvrag.common.images import read_rgba
from mvrag_model.cameras import VIEW_COUNT, orbit_camera

CAMERAS_FILE = "cameras.json"


@dataclass(frozen=True)
class Camera:
    """Looks at the origin. Angles are in degrees, and the picture is square."""

    elevation: float
    azimuth: float
    distance: float
    fov: float

    @property
    def camera_to_world(self) -> np.ndarray:
        return orbit_camera(self.elevation, self.azimuth, self.distance)

    def project(self, points: np.ndarray, size: int) -> np.ndarray:
        """[N, 3] world points → [N, 2] pixels (x right, y down; the first pixel's centre is at 0.5)."""
        pose = self.camera_to_world
        # A row for each axis, because NumPy is slow on many short rows.
        x, y, z = pose[:3, :3].T @ points.T - (pose[:3, 3] @ pose[:3, :3])[:, None]
        zoom = size / 2 / np.tan(np.radians(self.fov) / 2) / -z
        return np.stack([size / 2 + zoom * x, size / 2 - zoom * y], axis=1)


def view_path(folder: Path, index: int) -> Path:
    return folder / f"view_{index}.png"


def write_cameras(folder: Path, cameras: Sequence[Camera], front_azimuth: float = 0.0, **facts: Any) -> None:
    views = []
    for index, camera in enumerate(cameras):
        poses = {"camera_to_world": camera.camera_to_world, "mvdream": orbit_camera(camera.elevation, camera.azimuth)}
        rounded = {name: pose.round(8).tolist() for name, pose in poses.items()}
        views.append({"file": view_path(folder, index).name, **asdict(camera), **rounded})
    (folder / CAMERAS_FILE).write_text(json.dumps({"front_azimuth": front_azimuth, **facts, "views": views}))


def write_views(
    folder: Path, images: Sequence[Image.Image], cameras: Sequence[Camera], front: float, **facts: Any
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        image.save(view_path(folder, index), compress_level=3)
    write_cameras(folder, cameras, front, **facts)


def four_views(folder: Path) -> list[Image.Image]:
    return [read_rgba(view_path(folder, index)) for index in range(VIEW_COUNT)]


def read_cameras(folder: Path) -> tuple[list[Camera], float]:
    """The folder's cameras, and the azimuth from which the object's front is seen."""
    path = folder / CAMERAS_FILE
    if not path.exists() and (inner := min(folder.glob(f"*/{CAMERAS_FILE}"), default=None)):
        raise MVRAGError(f"{folder} has no {CAMERAS_FILE}. Give one of the folders in it, such as {inner.parent}.")
    try:
        stored = json.loads(path.read_bytes())
        cameras = [Camera(*(float(view[field.name]) for field in fields(Camera))) for view in stored["views"]]
        front = float(stored["front_azimuth"])
        np.asarray_chkfinite([front, *(camera.azimuth for camera in cameras)])
        return cameras, front
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        remedy = "Give a folder written by `mvrag render` or `mvrag generate`."
        raise MVRAGError(f"Cannot read {path} ({cause}). {remedy}") from error
