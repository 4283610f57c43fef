"""Backgrounds that a model has to learn to ignore."""

import colorsys
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFilter

if TYPE_CHECKING:
    from numpy.random import Generator


def on_background(image: Image.Image, background: tuple[int, int, int] | Image.Image) -> Image.Image:
    if isinstance(background, tuple):
        background = Image.new("RGB", image.size, background)
    return Image.alpha_composite(background.convert("RGBA"), image.convert("RGBA")).convert("RGB")


def clutter(size: int, rng: "Generator") -> Image.Image:
    """A wall, a floor and scattered shapes: muted and out of focus, as behind the subject of a photo."""

    def colour() -> tuple[int, ...]:
        rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.4), rng.uniform(0.3, 0.85))
        return tuple(round(255 * channel) for channel in rgb)

    picture = Image.new("RGB", (size, size), colour())
    draw = ImageDraw.Draw(picture)
    left, right = rng.uniform(0.5, 0.8, 2) * size
    draw.polygon([(0, left), (size, right), (size, size), (0, size)], colour())
    for _ in range(rng.integers(6, 14)):
        centre, half = rng.uniform(0, size, 2), rng.uniform(0.02, 0.2, 2) * size
        shape = (draw.rectangle, draw.ellipse, draw.line)[rng.integers(3)]
        shape([*(centre - half), *(centre + half)], colour(), width=max(1, size // 32))
    return picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.004, 0.015) * size))
