"""From a render to a target on grey, or to a simulated retrieval. Imports no torch."""

import numpy as np
from PIL import Image, ImageEnhance

from mvrag_model.backgrounds import clutter, on_background
from mvrag_model.training.settings import AugmentSettings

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
