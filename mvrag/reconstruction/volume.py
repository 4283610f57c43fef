"""A solid as values on a grid: positive inside, and near the surface roughly the distance to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from mvrag.common import Rejected

SEARCH_RESOLUTION = 40
NO_SOLID = "its views have no solid shape in common"

Solid = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # [N, 3], about one `spacing` apart
    normals: np.ndarray  # [N, 3], outwards
    faces: np.ndarray  # [F, 3], anticlockwise from outside
    spacing: float
    solid: tuple[Grid, np.ndarray] | None = None  # what it is the surface of, where that is known


@dataclass(frozen=True)
class Grid:
    corner: np.ndarray
    shape: tuple[int, ...]
    step: float

    @classmethod
    def spanning(cls, low: np.ndarray, high: np.ndarray, resolution: int) -> Grid:
        step = float((high - low).max() / resolution)
        counts = np.ceil((high - low) / step).astype(int) + 3
        return cls((low + high - (counts - 1) * step) / 2, tuple(counts), step)

    @cached_property
    def points(self) -> np.ndarray:
        return self.corner + self.step * np.indices(self.shape).reshape(3, -1).T

    def sample(self, solid: Solid) -> np.ndarray:
        return solid(self.points).reshape(self.shape)

    def surface(self, values: np.ndarray) -> Surface:
        """Closed, also where the solid reaches the end of the grid."""
        if values.max() <= 0:
            raise Rejected(NO_SOLID)
        # A value of exactly zero would put several vertices on one spot.
        values = np.where(abs(values) < 1e-3 * self.step, -1e-3 * self.step, values)
        solid, values = (self, values), np.pad(values, 1, constant_values=-self.step)
        vertices, faces, *_ = marching_cubes(values, 0, gradient_direction="ascent")
        slopes = np.gradient(ndimage.gaussian_filter(values, 0.7))
        normals = -np.stack([ndimage.map_coordinates(slope, vertices.T, order=1) for slope in slopes], axis=1)
        return Surface(self.corner + self.step * (vertices - 1), unit(normals), faces, self.step, solid)


def bounds(solid: Solid, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The box around the part of a solid that is within `reach` of the origin along each axis."""
    grid = Grid.spanning(np.full(3, -reach), np.full(3, reach), SEARCH_RESOLUTION)
    near = grid.points[solid(grid.points) > -0.9 * grid.step]
    if not len(near):
        raise Rejected(NO_SOLID)
    return near.min(0) - grid.step / 2, near.max(0) + grid.step / 2


@numba.njit(cache=True, fastmath=True, inline="always")
def value_at(values: np.ndarray, x: float, y: float, z: float) -> float:
    """Interpolated at a place given in voxels. Beyond the grid, all is far outside."""
    if not (0 <= x < values.shape[0] - 1 and 0 <= y < values.shape[1] - 1 and 0 <= z < values.shape[2] - 1):
        return -99.0
    i, j, k = int(x), int(y), int(z)
    x, y, z = x - i, y - j, z - k
    total = 0.0
    for a in range(2):
        for b in range(2):
            along = values[i + a, j + b, k] * (1 - z) + values[i + a, j + b, k + 1] * z
            total += along * (x if a else 1 - x) * (y if b else 1 - y)
    return total


def unit(vectors: np.ndarray) -> np.ndarray:
    """A vector of no length becomes +Z."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-12, vectors / lengths.clip(min=1e-12), [0, 0, 1])
