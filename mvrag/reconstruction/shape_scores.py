"""How near a mesh's outer surface lies to the true one's.

Models hold faces that nobody can see, where their parts overlap or inside a shell. Those do not count.
"""

from itertools import product
from pathlib import Path

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from mvrag.common import Rejected

# Distances are shares of the true shape's longest side.
THRESHOLD = 0.02
POINTS = 30_000
# A point is on the outside if it is foremost, give or take a pixel, in a picture from one of these 26 sides.
SIDES = np.array([side for side in product((-1, 0, 1), repeat=3) if any(side)], float)
PIXEL = 1 / 80
POINTS_PER_PIXEL = 6
MOST_POINTS = 1_000_000
ALIGNING_STEPS, ALIGNING_POINTS = 8, 1500


def outer_points(triangles: np.ndarray) -> np.ndarray:
    """[T, 3, 3] → points spread evenly over what can be seen of them, centred, with a longest side of 1."""
    corners = triangles.reshape(-1, 3).astype(float)
    if not (len(corners) and 0 < (size := np.ptp(corners, axis=0).max()) < np.inf):
        raise Rejected("the mesh is empty or not finite")
    corners = (corners - (corners.min(0) + corners.max(0)) / 2) / size
    mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
    count = int(np.clip(POINTS_PER_PIXEL * mesh.area / PIXEL**2, POINTS, MOST_POINTS))
    points = np.asarray(trimesh.sample.sample_surface(mesh, count, seed=0)[0])
    seen, width = np.zeros(count, bool), int(2 / PIXEL)
    for side in SIDES:
        turn = Rotation.align_vectors([0, 0, 1], side)[0].as_matrix()
        x, y, depth = (turn @ points.T + 1) / PIXEL
        pixels = y.astype(np.intp) * width + x.astype(np.intp)
        nearest = np.full(width**2, np.inf)
        np.minimum.at(nearest, pixels, depth)
        # Chance leaves a few pixels without a point of the front, and the inside would show through them.
        nearest = ndimage.grey_opening(nearest.reshape(width, width), 2).ravel()
        seen |= depth < nearest[pixels] + 1
    return points[seen][:POINTS]


def aligned_to(truth: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Moves and scales by nearest neighbours, in both directions so that shrinking gains nothing. Turns nothing."""
    ours, true = KDTree(points[: 4 * ALIGNING_POINTS]), KDTree(truth[: 4 * ALIGNING_POINTS])
    some, some_true = points[:ALIGNING_POINTS], truth[:ALIGNING_POINTS]
    scale, shift = 1.0, np.zeros(3)
    for _ in range(ALIGNING_STEPS):
        source = np.concatenate([some, points[ours.query((some_true - shift) / scale)[1]]])
        target = np.concatenate([truth[true.query(some * scale + shift)[1]], some_true])
        # Or a missing part would pull the rest out of place.
        weights = 1 / (THRESHOLD**2 / 4 + np.square(source * scale + shift - target).sum(1))
        middle, true_middle = (np.average(part, 0, weights) for part in (source, target))
        scale = weights @ ((source - middle) * target).sum(1) / (weights @ np.square(source - middle).sum(1))
        shift = true_middle - scale * middle
    return points * scale + shift


def shape_scores(triangles: np.ndarray, true_triangles: np.ndarray) -> dict[str, float]:
    """Both are [T, 3, 3] in the same axes, of any size and anywhere. Chamfer is the mean of the two mean distances."""
    truth = outer_points(true_triangles)
    points = aligned_to(truth, outer_points(triangles))
    there, back = KDTree(truth).query(points)[0], KDTree(points).query(truth)[0]
    precision, recall = (there < THRESHOLD).mean(), (back < THRESHOLD).mean()
    f_score = 2 * precision * recall / max(precision + recall, 1e-9)
    return {"f_score": float(f_score), "chamfer": float(there.mean() + back.mean()) / 2}


def glb_triangles(path: Path) -> np.ndarray:
    """[T, 3, 3] of a GLB that we wrote, with Z up as the renderer has it."""
    return trimesh.load_mesh(path, process=False, skip_materials=True).triangles[..., [0, 2, 1]] * [1, -1, 1]
