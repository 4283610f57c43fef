"""Recognises a photo that was saved again, resized, cropped or mirrored.

A thumbnail is searched for among the crops of another. The best places are aligned exactly, and compared cell by cell.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo

SIDE, SEARCHED_CELLS, COMPARED_CELLS = 32, 6, 14
# The start and length of the crops that are tried along each side, as shares of it.
SPANS = np.array(
    [
        (start, length)
        for length in np.geomspace(0.5, 1, 6)
        for start in np.linspace(0, 1 - length, 1 + int(np.ceil((1 - length) / length / 0.09)))
    ]
)
MIN_CORRELATION, ALIGNED_PLACES, ALIGNING_STEPS = 0.9, 3, 5
# In grey levels. Two thumbnails are of one photo if no cell differs by more than this.
TOLERANCE = 12
# Nearly blank pictures look alike without being copies.
MIN_CONTRAST = 12


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)).transpose(2, 0, 1)


def describe(root: Path, photo: Photo) -> np.ndarray:
    """[3, SIDE, SIDE]. A damaged photo is blank, and so like no other."""
    try:
        return thumbnail(open_photo(root, photo, 4 * SIDE))
    except Rejected as error:
        if getattr(error.__cause__, "errno", None):
            # A disk's fault must not be stored.
            raise MVRAGError(str(error)) from error
        return np.zeros((3, SIDE, SIDE), np.uint8)


def match(these: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """For each of these thumbnails, the row of an original that it is a crop of or that is a crop of it, or -1."""
    found = np.full(len(these), -1)
    for row, original in crops_of(originals, these):
        found[row] = original
    for original, row in crops_of(these, originals):
        found[row] = original
    return found


def _cells(spans: np.ndarray, count: int) -> np.ndarray:
    """[spans, count, SIDE]: the weights that average each span into cells. A crop has the same cells as its source."""
    start, length = spans.T[:, :, None, None]
    pixels = ((np.arange(SIDE) + 0.5) / SIDE - start) / length
    step = 1 / (SIDE * length)
    # A thumbnail is blurred already, and more so against a short span.
    width = np.sqrt(np.maximum((0.8 / count) ** 2 - (0.3 * step) ** 2, (0.3 * step) ** 2))
    centres = (np.arange(count)[:, None] + 1) / (count + 1)
    inside = np.clip(0.5 + np.minimum(pixels, 1 - pixels) / step, 1e-6, 1)
    weights = inside * np.exp(-0.5 * ((pixels - centres) / width) ** 2) + 1e-20
    return (weights / weights.sum(-1, keepdims=True)).astype(np.float32)


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(-1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-3)


def crops_of(wholes: np.ndarray, parts: np.ndarray, *, mirrored: bool = True) -> Iterator[tuple[int, int]]:
    """(part, whole) for each part that is a crop of a whole, perhaps mirrored."""
    count, size = len(parts), SEARCHED_CELLS
    parts = np.concatenate([parts, parts[..., ::-1]] if mirrored else [parts]).astype(np.float32)
    searched, compared = (_cells(np.array([[0.0, 1.0]]), cells)[0] for cells in (size, COMPARED_CELLS))
    coarse, targets = searched @ parts @ searched.T, compared @ parts @ compared.T
    wanted = _unit(coarse.mean(1).reshape(len(parts), -1))
    wanted[parts.std(axis=(2, 3)).max(1) < MIN_CONTRAST] = 0
    every = _cells(SPANS, size)
    stacked = every.reshape(-1, SIDE)
    for index, pixels in enumerate(wholes):
        whole = pixels.astype(np.float32)
        crops = (stacked @ whole.mean(0) @ stacked.T).reshape(len(SPANS), size, len(SPANS), size)
        scores = wanted @ _unit(crops.swapaxes(1, 2).reshape(-1, size**2)).T
        alike = np.flatnonzero(scores.max(1) >= MIN_CORRELATION)
        rows, columns = np.divmod(scores[alike].argmax(1), len(SPANS))
        # Light and shade alone fit many photos, so colour decides which are worth aligning.
        found = every[rows, None] @ whole @ every[columns, None].swapaxes(-1, -2)
        distances, misses = np.abs(found - coarse[alike]).mean((1, 2, 3)), 0
        for at in np.argsort(distances):
            if distances[at] > TOLERANCE or misses == ALIGNED_PLACES:
                break
            if _difference(whole, targets[alike[at]], SPANS[[rows[at], columns[at]]]) <= TOLERANCE:
                yield int(alike[at] % count), index
            else:
                misses += 1


def _difference(whole: np.ndarray, target: np.ndarray, spans: np.ndarray) -> float:
    """The largest difference of a cell, once Gauss-Newton steps have moved the crop's two spans onto the target."""
    nudge = 0.005
    nudges = nudge * np.eye(5, 4, -1).reshape(5, 2, 2)
    for step in range(ALIGNING_STEPS):
        rows, columns = (
            _cells((spans + nudges).reshape(-1, 2), COMPARED_CELLS).reshape(5, 2, 1, -1, SIDE).swapaxes(0, 1)
        )
        errors = (rows @ whole @ columns.swapaxes(-1, -2) - target).reshape(5, -1)
        worst = float(np.abs(errors[0]).max())
        if worst <= TOLERANCE or (step and worst > 6 * TOLERANCE):
            break
        slopes = (errors[1:] - errors[0]) / nudge
        spans = spans - np.linalg.solve(slopes @ slopes.T + np.eye(4), slopes @ errors[0]).reshape(2, 2)
        spans = spans.clip([-0.02, 0.4], [0.6, 1.04])
    return worst
