"""Tells which way four views that come without cameras go round their object."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from mvrag.reconstruction.pictures import to_array

SIZE, BANDS, LEVELS = 128, 12, 10
# How much better the unusual direction must fit. For an object that is alike all round it hardly matters.
LEAST_EVIDENCE = 0.08


def go_clockwise(cutouts: Sequence[Image.Image]) -> bool:
    """Going anticlockwise, seen from above, a view's right half is the next one's left half."""
    halves = np.array([colours_of_halves(to_array(cutout.resize((SIZE, SIZE)))) for cutout in cutouts])
    left, right = halves[:, 0], halves[:, 1]
    anticlockwise, clockwise = (np.square(right - np.roll(left, step, axis=0)).sum() for step in (-1, 1))
    return bool(anticlockwise - clockwise > LEAST_EVIDENCE * (anticlockwise + clockwise + 1))


def colours_of_halves(picture: np.ndarray) -> np.ndarray:
    """[2, bands, levels³]: the root of each colour's share, by height, so that a small feature counts too."""
    rows, columns = np.nonzero(picture[..., 3] > 0.9)
    middles = np.bincount(rows, columns) / np.bincount(rows).clip(min=1)
    samples = np.column_stack([columns > middles[rows], rows / SIZE, picture[rows, columns, :3]])
    counts, _ = np.histogramdd(samples, (2, BANDS, LEVELS, LEVELS, LEVELS), [(0, 1)] * 5)
    counts = ndimage.gaussian_filter(counts, (0, 0.5, 0.5, 0.5, 0.5)).reshape(2, BANDS, -1)
    return np.sqrt(counts / (counts.sum(2, keepdims=True) + 1))
