"""Known objects, and measures of pictures."""

import numpy as np

from mvrag.config import ReconstructionSettings, RenderSettings
from mvrag.reconstruction.gaussians import Gaussians
from mvrag.reconstruction.pictures import View, ray_directions
from mvrag.views import Camera

QUICK = ReconstructionSettings(method="fit", resolution=40, faces=1000, texture_size=128, render_size=96)
RENDERING = RenderSettings(size=96, samples=4, denoise=False)
TITLE = '<b>Tom & "Jerry"</b> {{ 1 }} 写真'
# Centre, sides and colour, in glTF's axes.
MARKS = {
    "red": ((0.33, 0, 0), (0.16, 0.16, 0.16), (255, 0, 0)),
    "green": ((0, 0.3, 0), (0.16, 0.2, 0.16), (0, 255, 0)),
    "blue": ((0, 0, 0.23), (0.16, 0.16, 0.16), (0, 0, 255)),
}


def dots(positions, colours, scale=0.02, opacity=0.9):
    count = len(positions)
    return Gaussians(
        np.array(positions, float),
        np.full(count, opacity),
        np.full((count, 3), scale),
        np.tile([1.0, 0, 0, 0], (count, 1)),
        np.array(colours, float),
    )


def random_gaussians(count, seed):
    rng = np.random.default_rng(seed)
    rotations = rng.normal(size=(count, 4))
    return Gaussians(
        rng.uniform(-0.6, 0.6, (count, 3)),
        rng.uniform(0.05, 1, count),
        rng.uniform(0.005, 0.15, (count, 3)),
        rotations / np.linalg.norm(rotations, axis=1, keepdims=True),
        rng.random((count, 3)),
    )


def traced(inside, elevation=10, size=64, fov=30):
    """Four views of the solid `inside(points)`, whose colour is a pattern in space."""
    views = []
    for azimuth in (0, 90, 180, 270):
        camera = Camera(elevation, azimuth, 0.55 / np.tan(np.radians(fov) / 2), fov)
        directions = ray_directions(camera, (np.indices((size, size)).T + 0.5) / size)
        lengths = camera.distance + np.linspace(-0.6, 0.6, 100)[:, None, None, None]
        points = camera.camera_to_world[:3, 3] + lengths * directions
        hits = inside(points)
        first = np.take_along_axis(points, hits.argmax(0)[None, ..., None], axis=0)[0]
        views.append(View(np.dstack([0.5 + 0.5 * np.sin(9 * first), hits.any(0)]).astype(np.float32), camera))
    return views


def iou(first, second):
    first, second = (np.asarray(image)[..., 3] > 127 for image in (first, second))
    return (first & second).sum() / (first | second).sum()


def mark_pixels(image):
    """For each colour of MARKS, the (x, y) of the pixels in which it clearly dominates."""
    pixels = np.asarray(image.convert("RGBA")).astype(int)
    ordered = np.sort(pixels[..., :3], axis=-1)
    pure = (ordered[..., 2] - ordered[..., 1] > 80) & (pixels[..., 3] > 127)
    return {name: np.argwhere(pure & (pixels[..., :3].argmax(-1) == i))[:, ::-1] for i, name in enumerate(MARKS)}
