"""The fewest triangles that stay close to a dense surface."""

import fast_simplification
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from trimesh import Trimesh
from trimesh.sample import sample_surface
from trimesh.triangles import closest_point

from mvrag.reconstruction.volume import Surface

# Points at which the distance is measured, in each direction, and the share of them that must be within the tolerance.
PROBES = 3000
WITHIN = 0.99
# The search for the number of faces ends when it is known to this factor.
PRECISION = 1.25
FEWEST_FACES = 12


class NearestPoints:
    """Looks for them on the triangles that own the nearest of many samples."""

    def __init__(self, mesh: Trimesh, samples: int) -> None:
        points, owners = sample_surface(mesh, samples, seed=0)
        self.probes = points[:PROBES]
        self.triangles = mesh.triangles
        self.owners = np.concatenate([owners, np.arange(len(mesh.faces))])
        self.tree = KDTree(np.concatenate([points, mesh.triangles_center]), balanced_tree=False, compact_nodes=False)

    def distances(self, points: np.ndarray, candidates: int) -> np.ndarray:
        owners = self.owners[self.tree.query(points, [*range(1, candidates + 1)])[1]]
        repeated = points.repeat(candidates, axis=0)
        with np.errstate(all="ignore"):
            gaps = np.linalg.norm(closest_point(self.triangles[owners.ravel()], repeated) - repeated, axis=1)
        return np.fmin.reduce(gaps.reshape(-1, candidates), axis=1)

    def are_within(self, points: np.ndarray, tolerance: float) -> bool:
        # Most points are settled by the first triangle.
        doubtful = points[~(self.distances(points, 1) <= tolerance)]
        allowed = (1 - WITHIN) * len(points)
        return bool(len(doubtful) <= allowed or (self.distances(doubtful, 12) > tolerance).sum() <= allowed)


def tidied(surface: Surface) -> Trimesh:
    """Without pits and tunnels of a voxel's size, each of which would cost dozens of faces and several charts."""
    if not surface.solid:
        return Trimesh(surface.points, surface.faces)
    grid, values = surface.solid
    # A blur that gives back what it took from broad features.
    blurred = ndimage.gaussian_filter(values, 1)
    smooth = 2 * blurred - ndimage.gaussian_filter(blurred, 1)
    lost = (values > 0) & ~ndimage.binary_dilation(smooth > 0, iterations=2)
    smooth = np.where(ndimage.binary_dilation(lost, iterations=3), values, smooth)
    if smooth.max() < 0.01 * grid.step:
        return Trimesh(surface.points, surface.faces)
    clean = grid.surface(smooth)

    # Each vertex then moves to the mean level of the original points around it.
    nearest = KDTree(clean.points).query(surface.points)[1]
    heights = np.einsum("ij,ij->i", surface.points - clean.points[nearest], clean.normals[nearest])
    sums = np.c_[np.bincount(nearest, heights, len(clean.points)), np.bincount(nearest, minlength=len(clean.points))]
    neighbours = Trimesh(clean.points, clean.faces, process=False).edges_sparse.tocsr().astype(float)
    degrees = (neighbours @ np.ones((len(sums), 1))).clip(min=1)
    for _ in range(6):
        sums = neighbours @ sums / degrees
    return Trimesh(clean.points + clean.normals * sums[:, :1] / (sums[:, 1:] + 1e-3), clean.faces, process=False)


def reduced(mesh: Trimesh, faces: int) -> Trimesh:
    """With at most that many faces, unless its parts and holes need more."""
    # The library's thresholds are absolute. At this size and its first pace it takes the cheapest edges first.
    scale = 10 / mesh.extents.max()
    vertices, triangles = scale * mesh.vertices, mesh.faces
    for pace in (5, 7, 9, 9):
        if len(triangles) > faces:
            vertices, triangles = fast_simplification.simplify(vertices, triangles, target_count=faces, agg=pace)
    # It can flatten a small bump into two faces back to back, and a slicer would take the mesh for broken.
    _, kinds, counts = np.unique(np.sort(triangles), axis=0, return_inverse=True, return_counts=True)
    single = counts[kinds] == 1
    if single.any() and not single.all() and mesh.is_watertight:
        triangles = triangles[single]
    result = Trimesh(vertices / scale, triangles, process=False)
    result.remove_unreferenced_vertices()
    return result


def simplified(dense: Trimesh, most_faces: int, tolerance: float) -> Trimesh:
    """`tolerance` is a share of the longest side. `most_faces` holds even where the error is then larger."""
    best = start = reduced(dense, max(most_faces, FEWEST_FACES))
    if not tolerance:
        return best
    truth, bound = NearestPoints(dense, PROBES), tolerance * dense.extents.max()
    too_few, enough = FEWEST_FACES, len(start.faces)
    while enough > PRECISION * too_few:
        count = round((too_few * enough) ** 0.5)
        trial = reduced(start, count)
        if trial.area > 0 and (
            (near := NearestPoints(trial, 4 * PROBES)).are_within(truth.probes, bound)
            and truth.are_within(near.probes, bound)
        ):
            best, enough = trial, count
        else:
            too_few = count
    return best
