"""Cuts a generated view out of its plain background, its padding and its shadow."""

import numpy as np
from PIL import Image
from scipy import ndimage

from mvrag.reconstruction.pictures import to_array, to_image
from mvrag.reconstruction.surroundings import cast_shadow, caught_shadow, inside_padding

# Colour distances, with each channel in 0..1.
LEAST_CONTRAST = 0.025
CLEAR_CONTRAST = 0.15
SHADOW_ERROR = 0.03
# A speck under this share of the object, or a hole of so few pixels, is noise.
SPECK = 0.01
PINHOLE = 6
# The widest blur of an edge, in pixels.
RIM = 3
# Ripples around an object stay under this share of its contrast, and under this many pixels wide.
RINGING = 0.25
RIPPLE = 4


def cut_out(image: Image.Image) -> Image.Image:
    """RGBA. A picture that has transparency keeps it; one that shows no object comes back transparent."""
    picture = to_array(image.convert("RGBA"))
    # A rectangle with nothing on it is itself the object.
    if (box := inside_padding(picture)) and (inner := without_background(picture[box][..., :3]))[..., 3].any():
        picture = np.zeros_like(picture)
        picture[box] = inner
    elif picture[..., 3].min() < 0.5:
        picture[caught_shadow(picture)] = 0
    else:
        picture = without_background(picture[..., :3])
    return to_image(picture)


def without_background(colour: np.ndarray) -> np.ndarray:
    smooth = ndimage.gaussian_filter(colour, (0.5, 0.5, 0))
    background, noise = fit_background(smooth)
    contrast = np.linalg.norm(smooth - background, axis=-1)
    mask = object_region(contrast, noise)
    if (shadow := cast_shadow(colour, background, mask, noise)).any():
        # The shadow is the background there, up to the object's very edge.
        distances, nearest = ndimage.distance_transform_edt(~shadow, return_indices=True)
        shaded = distances <= 2 * RIM * max(1, len(colour) / 256)
        background = np.where(shaded[..., None], smooth[tuple(nearest)], background)
        contrast = (np.linalg.norm(smooth - background, axis=-1) - SHADOW_ERROR * shaded).clip(min=0)
        mask &= object_region(contrast, noise)

    # The threshold lies at the foot of a blurred edge, and the outline half-way up it.
    interior = ndimage.binary_erosion(mask, iterations=RIM, border_value=1)
    full_contrast = ndimage.maximum_filter(contrast, 2 * RIM + 1).clip(min=1e-6)
    alpha = np.where(interior, 1, mask * contrast / full_contrast)
    # Where light meets dark inside the object, the colour passes through the background's grey.
    faint, _ = ndimage.label(alpha <= 0.5)
    alpha[~np.isin(faint, [0, *np.unique(faint[~mask])])] = 1
    unmixed = background + (colour - background) / alpha.clip(min=0.5)[..., None]
    return np.dstack([unmixed * (alpha[..., None] > 0), 2 * alpha - 0.5]).clip(0, 1)


def fit_background(colour: np.ndarray) -> tuple[np.ndarray, float]:
    """A quadratic surface through the picture's margin, and the margin's noise about it.

    Each round leaves out what is far from the last, so the object may reach the frame.
    """
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in colour.shape[:2]), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], axis=-1)
    margin = np.maximum(abs(x), abs(y)) > 0.85
    known, values = terms[margin], colour[margin]
    errors = np.linalg.norm(values - np.median(values, axis=0), axis=-1)
    for _ in range(4):
        plain = errors <= 3 * np.median(errors) + 1 / 255
        weights = np.linalg.lstsq(known[plain], values[plain])[0]
        errors = np.linalg.norm(values - known @ weights, axis=-1)
    return terms @ weights, float(np.median(errors))


def ripple_height(contrast: np.ndarray, clear: np.ndarray) -> float:
    """The most contrast that the background reaches near the object."""
    distances = ndimage.distance_transform_edt(~clear)
    around = contrast[(distances > RIM) & (distances <= 3 * RIM)]
    return float(min(4 * np.median(around), RINGING * np.median(contrast[clear]))) if len(around) else 0.0


def object_region(contrast: np.ndarray, noise: float) -> np.ndarray:
    threshold = max(LEAST_CONTRAST, 3 * noise)
    clear = contrast > max(1.5 * threshold, min(CLEAR_CONTRAST, contrast.max() / 2))
    if not clear.any():
        return clear
    # A decoder leaves ripples around an object. They are thin, and a grey part of the object is broad.
    strong = clear | (contrast > max(threshold, ripples := ripple_height(contrast, clear)))
    broad = ndimage.binary_opening((contrast > threshold) & ~strong, np.ones((RIPPLE, RIPPLE)))
    # Faint regions count only when they reach a clear one, such as a grey roof on red walls.
    regions, _ = ndimage.label(strong | broad, np.ones((3, 3)))
    areas = np.bincount(regions.ravel())
    areas[~np.isin(np.arange(len(areas)), regions[clear])] = 0
    mask = (areas > SPECK * areas.max())[regions]

    # An enclosed patch is a gap if it is the very colour of the background, and a grey part otherwise.
    holes, count = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
    if not count:
        return mask
    numbers = np.arange(1, count + 1)
    gaps = np.asarray(ndimage.median(contrast, holes, numbers)) < max(0.4 * threshold, 0.6 * ripples)
    gaps &= np.bincount(holes.ravel())[1:] > max(PINHOLE, SPECK / 10 * mask.sum())
    return mask | np.isin(holes, numbers[~gaps])
