"""Finds what other programs leave around an object: padding, and the shadow that it casts."""

import numpy as np
from scipy import ndimage

# Colour distances, with each channel in 0..1.
PADDING_CONTRAST = 0.06
LEAST_SHADE = 0.01
LEAST_EDGE = 0.004
# A padded picture still spans this share of the frame, one way or the other.
PADDED_SPAN = 0.85
# A shadow keeps the background's hue, to within this share of how much darker it is.
TINT = 0.15
# Blurs, in pixels of a 256 px view. An outline is much steeper under the first than the second, and a penumbra is not.
FINE, COARSE = 0.7, 2.5
STEEPER = 1.45
# The least share of a shadow's border that fades into the background.
FADING = 0.3
# In a smaller picture, a grey part of the object is as soft as a shadow.
LEAST_SIZE = 100


def inside_padding(picture: np.ndarray) -> tuple[slice, slice] | None:
    """The rows and columns of an opaque rectangle with a grey, white or black rim, if bars of one colour frame it."""
    alpha = picture[..., 3:]
    colour = np.dstack([picture[..., :3] * alpha, alpha])
    drawn = abs(colour - colour[0, 0]).max(-1) > PADDING_CONTRAST
    rows, columns = (np.flatnonzero(drawn.mean(axis) > 0.3) for axis in (1, 0))
    if min(len(rows), len(columns)) < 8 or max(len(rows) / len(drawn), len(columns) / drawn.shape[1]) < PADDED_SPAN:
        return None
    # Less a pixel all round, which resizing or JPEG has mixed with the padding.
    box = np.s_[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    inside = colour[box]
    rim = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    usual = np.median(rim, axis=0)
    plain = (abs(rim - usual).max(-1) < PADDING_CONTRAST).mean() > 0.9 and np.ptp(usual[:3]) < PADDING_CONTRAST
    framed = abs(usual - colour[0, 0]).max() > PADDING_CONTRAST and inside[..., 3].min() > 0.5
    return box if plain and framed else None


def caught_shadow(picture: np.ndarray) -> np.ndarray:
    """A renderer's shadow catcher leaves a broad patch of half-transparent black."""
    alpha = picture[..., 3]
    veil = (picture[..., :3].max(-1) < PADDING_CONTRAST) & (alpha > 0) & (alpha < 1)
    return ndimage.binary_propagation(ndimage.binary_opening(veil, np.ones((4, 4))), mask=veil)


def cast_shadow(colour: np.ndarray, background: np.ndarray, found: np.ndarray, noise: float) -> np.ndarray:
    """The parts of `found` that are darker background, fade out with no edge, and lie flat under the rest."""
    scale = max(1.0, len(colour) / 256)
    smooth = ndimage.gaussian_filter(colour, (scale, scale, 0))
    lit = (smooth * background).sum(-1) / np.square(background).sum(-1).clip(min=1e-6)
    tint = np.linalg.norm(smooth - lit[..., None] * background, axis=-1)
    shaded = found & (lit < 1) & (tint < LEAST_SHADE + 2 * noise + TINT * (1 - lit))
    fine, coarse = (ndimage.gaussian_gradient_magnitude(colour.mean(-1), blur * scale) for blur in (FINE, COARSE))
    edges = ndimage.binary_dilation(fine > STEEPER * coarse + (LEAST_EDGE + noise / 2) / scale, iterations=round(scale))
    patches, _ = ndimage.label(shaded & ~edges)
    rest = np.flatnonzero((found & (edges | ~shaded)).any(1))
    shadow = np.zeros_like(found)
    if not len(rest) or max(found.shape) < LEAST_SIZE:
        return shadow
    middle, foot = np.interp([0.4, 0.85], [0, 1], rest[[0, -1]])
    for number, (rows, columns) in enumerate(ndimage.find_objects(patches), 1):
        # That of a flat object may begin higher, and then reaches out below it.
        low = (rows.start > middle and rows.stop > foot) or rows.stop > rest[-1] + 3 * scale
        if low and columns.stop - columns.start > rows.stop - rows.start > 2:
            patch = patches == number
            border = ndimage.binary_dilation(patch) & ~patch
            if (~found & ~edges)[border].mean() > FADING:
                shadow |= patch
    return shadow
