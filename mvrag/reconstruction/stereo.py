"""Depth from the views' colours, by PatchMatch: each pixel seeks the plane on which another view shows its patch.

Planes, not depths alone, since views 90° apart see one patch very differently foreshortened.
Lengths are in units of 1/64 of the object's longest side, from the grid's corner.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from mvrag.reconstruction.painting import bleed
from mvrag.reconstruction.pictures import View, ray_directions
from mvrag.reconstruction.volume import Grid, value_at

UNITS_ACROSS = 64
PICTURE_SIZE = 256
BACKGROUND = 9
# Colours match less and less up to this sum of their channels' differences. A sheen differs from view to view.
TOLERANCE = 0.17
# A match earns the log of how rare it is along its ray, and anything else costs this.
MISMATCH = 0.5
# A patch may be hidden from a view, so no view counts against it by more.
WORST_SCORE = -0.2
# Of views beyond the best. In full, a false plane that three views face would beat a true one that two do.
FURTHER_VIEWS = 0.2
# Costs: for each unit from the starting shape, for each unit that it hides from the other view, and for a crease.
STRAYING, HIDING, CREASING = 0.05, 1.0, 0.1
# What a match earns beyond this counts however deep it lies, as on the patterned floor of a tray.
BEYOND_DOUBT = 0.8
# The bonus where the other view's own depth agrees.
AGREEING = 0.3
# Cosines: of the most grazing angle that shows a surface, and of the least angle between two views that gives depth.
GRAZING, PARALLEL = 0.1, 0.985
SWEEPS = 4
# After a pixel's own plane and four of its neighbours', it tries planes at random, ever nearer to its best.
SPREADS = (1.0, 1.0, 0.4, 0.2, 0.1, 0.04)
# A patch is a spiral, in pixels of the depth map. Its outer part counts where it has the centre's colour.
INNER = 20
_RADII = np.concatenate([0.55 * np.sqrt(np.arange(INNER)), np.linspace(2.7, 7, 20)])
SPIRAL = _RADII * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(len(_RADII)))

Vector = tuple[float, float, float]
compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


class StereoRig(NamedTuple):
    colours: np.ndarray  # [views, size, size, 3], and BACKGROUND outside the outline
    origins: np.ndarray  # [views, 3]
    rays: np.ndarray  # [views, 3, 3]: (x, y, 1), as fractions of the picture → a step of one unit of depth
    lenses: np.ndarray  # [views, 3, 3]: their inverses
    voxels: float  # in one unit

    @classmethod
    def of(cls, grid: Grid, views: Sequence[View]) -> StereoRig:
        colours, rays = [], []
        for view in views:
            zoom = len(view.picture) / PICTURE_SIZE
            at = np.ix_(*[((np.arange(PICTURE_SIZE) + 0.5) * zoom).astype(int)] * 2)
            picture = ndimage.gaussian_filter(bleed(view.picture), (zoom, zoom, 0))
            shown = ndimage.binary_dilation(view.picture[..., 3] > 0.5)
            colours.append(np.where(shown[..., None], picture, BACKGROUND)[at])
            corner, right, down = ray_directions(view.camera, np.array([[0, 0], [1, 0], [0, 1]]))
            rays.append(np.stack([right - corner, down - corner, corner], axis=1))
        voxels = (max(grid.shape) - 3) / UNITS_ACROSS
        origins = np.array([view.camera.camera_to_world[:3, 3] + view.target - grid.corner for view in views])
        return cls(
            np.array(colours, np.float32), origins / grid.step / voxels, np.array(rays), np.linalg.inv(rays), voxels
        )

    def first_hits(self, values: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The depths [views, side, side] at which rays inside the outlines meet a solid, and those points [N, 3]."""
        depths = _trace(self, values, side)
        view, row, column = np.nonzero(depths)
        places = np.stack([(column + 0.5) / side, (row + 0.5) / side, np.ones(len(view))], axis=1)
        return depths, self.origins[view] + np.einsum("n,nij,nj->ni", depths[depths > 0], self.rays[view], places)


def surface_votes(
    rig: StereoRig, values: np.ndarray, limits: np.ndarray, side: int, band: float, least_evidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each voxel, the weighted sum of how far inside the matched planes it lies, and the sum of the weights.

    The search starts from the solid `values` and stays within `limits`. No plane speaks for more than `band` behind it.
    """
    start, points = rig.first_hits(values, side)
    slopes = np.gradient(values)
    outwards = -np.stack([ndimage.map_coordinates(one, rig.voxels * points.T, order=1) for one in slopes], axis=1)
    towards = rig.origins[np.nonzero(start)[0]] - points
    outwards = outwards + 0.02 * towards / np.linalg.norm(towards, axis=1, keepdims=True)
    planes = np.zeros((*start.shape, 4))
    planes[start > 0] = np.column_stack([outwards / np.linalg.norm(outwards, axis=1, keepdims=True), start[start > 0]])
    evidence = _patch_match(rig, limits, start, planes, _rarities(rig, start))
    return _votes(rig, planes, (evidence - least_evidence).clip(0, 1), limits, band)


@compiled
def _times(matrices: np.ndarray, index: int, vector: Vector) -> Vector:
    x, y, z = vector
    return (
        matrices[index, 0, 0] * x + matrices[index, 0, 1] * y + matrices[index, 0, 2] * z,
        matrices[index, 1, 0] * x + matrices[index, 1, 1] * y + matrices[index, 1, 2] * z,
        matrices[index, 2, 0] * x + matrices[index, 2, 1] * y + matrices[index, 2, 2] * z,
    )


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@compiled
def _row(table: np.ndarray, index: int) -> Vector:
    return table[index, 0], table[index, 1], table[index, 2]


@compiled
def _pixel(maps: np.ndarray, view: int, u: float, v: float) -> Vector:
    """The first three channels at fractions of the picture, whose edge continues outwards."""
    size = maps.shape[1]
    row, column = min(max(int(v * size), 0), size - 1), min(max(int(u * size), 0), size - 1)
    return float(maps[view, row, column, 0]), float(maps[view, row, column, 1]), float(maps[view, row, column, 2])


@compiled
def _likeness(a: Vector, b: Vector) -> float:
    return max(0.0, 1 - (abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2])) / TOLERANCE)


@compiled
def _trace(rig: StereoRig, values: np.ndarray, side: int) -> np.ndarray:
    """0 where a ray passes the solid by more than a unit."""
    depths = np.zeros((len(rig.origins), side, side))
    half = values.shape[0] / 2 / rig.voxels, values.shape[1] / 2 / rig.voxels, values.shape[2] / 2 / rig.voxels
    radius, step = np.sqrt(_dot(half, half)), 0.7 / rig.voxels
    for view in range(len(depths)):
        origin = _row(rig.origins, view)
        middle = _times(rig.lenses, view, _plus(half, -1.0, origin))[2]
        for pixel in range(side * side):
            row, column = divmod(pixel, side)
            u, v = (column + 0.5) / side, (row + 0.5) / side
            if _pixel(rig.colours, view, u, v)[0] == BACKGROUND:
                continue
            ray = _times(rig.rays, view, (u, v, 1.0))
            depth, best, before = max(1.0, middle - radius), -1.0, -99.0
            while depth < middle + radius and before <= 0:
                x, y, z = _plus(origin, depth, ray)
                value = value_at(values, x * rig.voxels, y * rig.voxels, z * rig.voxels)
                if value > best:
                    best, depths[view, row, column] = value, depth - step * max(value, 0) / max(value - before, 1e-6)
                depth, before = depth + step, value
    return depths


@compiled
def _rarities(rig: StereoRig, start: np.ndarray) -> np.ndarray:
    """[views, side, side, views]: how unlikely another view is to show a pixel's colour anywhere along its ray."""
    views, side, _ = start.shape
    rarities = np.zeros((views, side, side, views))
    for view, row, column, other in np.ndindex(rarities.shape):
        if start[view, row, column] > 0:
            u, v = (column + 0.5) / side, (row + 0.5) / side
            own, ray = _pixel(rig.colours, view, u, v), _times(rig.rays, view, (u, v, 1.0))
            between = _plus(_row(rig.origins, view), -1.0, _row(rig.origins, other))
            matches = tries = 0.1
            for further in range(-12, 25, 2):
                x, y, depth = _times(rig.lenses, other, _plus(between, start[view, row, column] + further, ray))
                colour = _pixel(rig.colours, other, x / depth, y / depth)
                matches += _likeness(own, colour)
                tries += colour[0] != BACKGROUND
            rarities[view, row, column, other] = -np.log(0.02 + matches / tries)
    return rarities


@compiled
def _gather(colours: np.ndarray, rarities: np.ndarray, view: int, u: float, v: float, patch: np.ndarray) -> int:
    """Fills rows of `patch` with a colour, its offset from (u, v) and its worth in each view. Returns how many."""
    size, side = colours.shape[1], rarities.shape[1]
    own, count = _pixel(colours, view, u, v), 0
    for index in range(len(SPIRAL)):
        x, y = (
            ((u + SPIRAL[index].real / side) * size // 1 + 0.5) / size,
            ((v + SPIRAL[index].imag / side) * size // 1 + 0.5) / size,
        )
        colour = _pixel(colours, view, x, y)
        if 0 < x < 1 and 0 < y < 1 and colour[0] != BACKGROUND and (index < INNER or _likeness(own, colour) > 0.3):
            patch[count, 0], patch[count, 1], patch[count, 2] = colour
            patch[count, 3], patch[count, 4] = x - u, y - v
            for other in range(len(colours)):
                patch[count, 5 + other] = rarities[view, int(y * side), int(x * side), other] + MISMATCH
            count += 1
    return count


@compiled
def _propose(
    rays: np.ndarray, planes: np.ndarray, view: int, row: int, column: int, trial: int, back: int, start: float
) -> tuple[Vector, float]:
    """A normal and a depth. `back` leads to the neighbours that this sweep has already improved."""
    side = planes.shape[1]
    u, v = (column + 0.5) / side, (row + 0.5) / side
    if trial < 5:
        jump = 0 if trial == 0 else back if trial < 3 else int(13 * np.random.random()) - 6
        row = min(max(row + jump * (trial % 2), 0), side - 1)
        column = min(max(column + jump * (1 - trial % 2), 0), side - 1)
        there = (column + 0.5) / side, (row + 0.5) / side, 1.0
        normal = _pixel(planes, view, there[0], there[1])
        stretch = _dot(normal, _times(rays, view, there)) / min(-1e-3, _dot(normal, _times(rays, view, (u, v, 1.0))))
        return normal, planes[view, row, column, 3] * stretch
    spread = SPREADS[trial - 5]
    depth = planes[view, row, column, 3] + 12 * spread * (np.random.random() - 0.5)
    if trial == 5:
        depth = start + 20 * (np.random.random() - 0.25)
    nudge = np.random.random() - 0.5, np.random.random() - 0.5, np.random.random() - 0.5
    normal = _plus(_pixel(planes, view, u, v), 2 * spread, nudge)
    if trial == 6 and np.random.random() < 0.5:
        # Level and upright faces are common.
        normal = (0.0, 0.0, 1.0) if np.random.random() < 0.5 else (normal[0], normal[1], 0.0)
    return _plus((0.0, 0.0, 0.0), 1 / np.sqrt(_dot(normal, normal) + 1e-12), normal), depth


@compiled
def _patch_match(
    rig: StereoRig, limits: np.ndarray, start: np.ndarray, planes: np.ndarray, rarities: np.ndarray
) -> np.ndarray:
    """Improves `planes` [views, side, side, (normal, depth)]. Returns the evidence for each that two views share."""
    np.random.seed(0)
    colours, origins, rays, lenses, voxels = rig
    views, side, _ = start.shape
    evidence, patch = np.zeros(start.shape), np.zeros((len(SPIRAL), 5 + views))
    for sweep, view, pixel in np.ndindex(SWEEPS, views, side * side):
        row, column = divmod(side * side - 1 - pixel if sweep % 2 else pixel, side)
        if start[view, row, column] == 0:
            continue
        u, v = (column + 0.5) / side, (row + 0.5) / side
        ray = _times(rays, view, (u, v, 1.0))
        right, down = _times(rays, view, (1.0, 0.0, 0.0)), _times(rays, view, (0.0, 1.0, 0.0))
        count, best = _gather(colours, rarities, view, u, v, patch), -1e9
        for trial in range(5 + len(SPREADS)):
            normal, depth = _propose(
                rays, planes, view, row, column, trial, 2 * (sweep % 2) - 1, start[view, row, column]
            )
            point, squareness = _plus(_row(origins, view), depth, ray), -_dot(normal, ray)
            room = value_at(limits, point[0] * voxels, point[1] * voxels, point[2] * voxels)
            if squareness < GRAZING or (trial > 0 and room < -0.5):
                continue
            # How the depth grows along the picture's axes, as a share of itself.
            by_u, by_v = _dot(normal, right) / squareness, _dot(normal, down) / squareness
            score = -STRAYING * min(abs(depth - start[view, row, column]) * max(0.3, squareness), 20)
            for rows, columns in (-1, 0), (1, 0), (0, -1), (0, 1):
                y, x = min(max(row + rows, 0), side - 1), min(max(column + columns, 0), side - 1)
                step = abs(depth * (1 + (by_u * columns + by_v * rows) / side) - planes[view, y, x, 3]) * squareness
                bend = 1 - _dot(normal, _pixel(planes, view, u + columns / side, v + rows / side))
                score -= CREASING / 4 * min(1.0, step + 4 * bend)
            proof = top = 0.0
            for other in range(views):
                sight = _plus(point, -1.0, _row(origins, other))
                length = np.sqrt(_dot(sight, sight))
                facing = -_dot(sight, normal) / length
                a, b, far = _times(lenses, other, sight)
                a, b = a / far, b / far
                parallel = _dot(sight, ray) > PARALLEL * length * np.sqrt(_dot(ray, ray))
                if facing < GRAZING or parallel or not (0 <= a < 1 and 0 <= b < 1):
                    continue
                # A patch is small enough for the plane to map it linearly into the other picture.
                along_u = _times(lenses, other, _plus(right, by_u, ray))
                along_v = _times(lenses, other, _plus(down, by_v, ray))
                a_u, b_u = (along_u[0] - a * along_u[2]) * depth / far, (along_u[1] - b * along_u[2]) * depth / far
                a_v, b_v = (along_v[0] - a * along_v[2]) * depth / far, (along_v[1] - b * along_v[2]) * depth / far
                total = -count * MISMATCH
                for index in range(count):
                    du, dv = patch[index, 3], patch[index, 4]
                    colour = _pixel(colours, other, a + a_u * du + a_v * dv, b + b_u * du + b_v * dv)
                    total += _likeness(_row(patch, index), colour) * patch[index, 5 + other]
                found = max(WORST_SCORE, total / (count + 4)) * min(1.0, 3 * facing, 3 * squareness)
                if found <= 0:
                    score += found
                    continue
                y, x = int(b * side), int(a * side)
                hidden = max(0.0, (far - start[other, y, x]) * facing - 2)
                found = max(found - BEYOND_DOUBT, found / (1 + HIDING * hidden))
                shared = max(0.0, 1 - abs(planes[other, y, x, 3] - far) * facing / 2)
                proof = max(proof, found * shared)
                found *= 1 + AGREEING * shared * min(sweep, 1)
                score, top = score + FURTHER_VIEWS * found, max(top, found)
            score += (1 - FURTHER_VIEWS) * top
            if score > best:
                best, evidence[view, row, column], planes[view, row, column, 3] = score, proof, depth
                planes[view, row, column, 0], planes[view, row, column, 1], planes[view, row, column, 2] = normal
    return evidence


@compiled
def _votes(
    rig: StereoRig, planes: np.ndarray, weights: np.ndarray, limits: np.ndarray, band: float
) -> tuple[np.ndarray, np.ndarray]:
    sums, totals = np.zeros_like(limits), np.zeros_like(limits)
    _, origins, rays, lenses, voxels = rig
    views, side, _ = weights.shape
    for i, j, k in np.ndindex(limits.shape):
        for view in range(views if limits[i, j, k] > -2 else 0):
            sight = _plus((i / voxels, j / voxels, k / voxels), -1.0, _row(origins, view))
            x, y, depth = _times(lenses, view, sight)
            row, column = min(max(int(y / depth * side), 0), side - 1), min(max(int(x / depth * side), 0), side - 1)
            weight, found = weights[view, row, column], planes[view, row, column, 3]
            if weight > 0 and depth < found + 2 * band:
                u, v = (column + 0.5) / side, (row + 0.5) / side
                inside = -_dot(_plus(sight, -found, _times(rays, view, (u, v, 1.0))), _pixel(planes, view, u, v))
                if inside < band:
                    sums[i, j, k] += weight * max(inside, -band)
                    totals[i, j, k] += weight
    return sums, totals
