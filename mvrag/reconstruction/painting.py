"""Colours a surface from the views that see it.

Where the surface lies off the true one, two views put one feature in two places. So colours are looked up a little
under or over it, at the depth where the views' details coincide. Each view is also tinted to meet its neighbours.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import softmax
from trimesh import Trimesh
from trimesh.sample import sample_surface

from mvrag.reconstruction.gaussians import Gaussians
from mvrag.reconstruction.pictures import View, depths, half_width
from mvrag.reconstruction.raster import depth_map
from mvrag.reconstruction.volume import Grid, Surface, unit

# The higher, the more a point takes its colour from the one view that faces it best.
SHARPNESS = 3
# A point that is seen less squarely than this (a cosine) mostly borrows its colour.
GLANCING = 0.1
SAMPLES = 10_000
CELLS = 32
MAP_SIZE = 256
# Lengths are shares of the object's longest side.
OFFSETS = np.arange(-6, 3) / 96
FEATHER, STEP = 0.03, 0.06
FINE_DETAIL, COARSE_DETAIL = 0.006, 0.04
# An offset must bring the correlation of the views' details to this, and raise it by that and more for its length.
LEAST_MATCH, LEAST_GAIN, GAIN_PER_LENGTH = 0.35, 0.3, 2.4
# Details with less variance than this are noise.
PLAIN = 1e-3
# A greater difference between two views is one of content, and no tint mends it.
MOST_TINT = 0.15


class Sight:
    """What one view sees of a surface."""

    def __init__(self, surface: Surface, view: View, side: float) -> None:
        self.colours, self.spacing = replace(view, picture=bleed(view.picture)), surface.spacing
        depth = depth_map(surface.points - view.target, surface.faces, view.camera, MAP_SIZE)
        covered = np.isfinite(depth)
        depth = depth[nearest_set(covered)] if covered.any() else np.zeros_like(depth)
        # Beside an outline or a step in depth, a small error in the shape picks up another part's colour.
        smooth = covered & (ndimage.morphological_gradient(depth, 3) < STEP * side)
        margin = ndimage.distance_transform_edt(smooth) * 2 * half_width(view.camera) / MAP_SIZE
        trust = np.sqrt((margin / (FEATHER * side)).clip(0.05, 1))
        self.maps = replace(view, picture=np.dstack([ndimage.maximum_filter(depth, 2), trust]).astype(np.float32))

    def clarity(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """[N]: 1 for a point that is seen squarely, and 0 for one that is hidden."""
        camera, local = self.maps.camera, points - self.maps.target
        towards = camera.camera_to_world[:3, 3] - local
        facing = np.einsum("ij,ij->i", towards, normals) / np.sqrt(np.einsum("ij,ij->i", towards, towards))
        ahead = facing > 0
        nearest, trust = self.maps.at(points[ahead]).T
        # With some slack, since the points of a simplified mesh lie a little under the surface.
        visible = (3.5 - (depths(camera, local[ahead]) - nearest) / self.spacing).clip(0, 1)
        clarity = np.zeros(len(points), np.float32)
        clarity[ahead] = facing[ahead] * visible * trust
        return clarity

    def details(self, side: float) -> View:
        """The picture without its noise and its lighting."""
        picture = self.colours.picture
        pixels = side * len(picture) / (2 * half_width(self.colours.camera))
        fine, coarse = (ndimage.gaussian_filter(picture, pixels * x, axes=(0, 1)) for x in (FINE_DETAIL, COARSE_DETAIL))
        return replace(self.colours, picture=fine - coarse)


class Painter:
    def __init__(self, surface: Surface, views: Sequence[View], hidden: Gaussians | None = None) -> None:
        """What no view sees takes the colours of `hidden`, or else of the nearest parts that one does."""
        self.surface = surface
        low, high = surface.points.min(0), surface.points.max(0)
        self.grid, self.side = Grid.spanning(low, high, CELLS), float((high - low).max())
        self.sights = [Sight(surface, view, self.side) for view in views if view.shows_object]
        mesh = Trimesh(surface.points, surface.faces, process=False)
        self.samples, faces = sample_surface(mesh, SAMPLES, seed=0)[:2]
        normals = mesh.face_normals[faces]
        clarities = np.array([sight.clarity(self.samples, normals) for sight in self.sights])
        self.offsets = self.matching_offsets(normals, clarities)

        places = self.samples + self.read(self.offsets, self.samples) * normals
        colours, weights = np.array([sight.colours.at(places) for sight in self.sights]), clarities**2
        blend = np.einsum("vn,vnc->nc", weights, colours) / weights.sum(0).clip(min=1e-12)[:, None]
        tints = (blend - colours).clip(-MOST_TINT, MOST_TINT)
        self.tints = [self.spread(tint.T, 1.5, weight) for tint, weight in zip(tints, weights, strict=True)]

        if hidden is None:
            points, colours, strength = self.samples, blend, clarities.max(0)
        else:
            points, colours, strength = hidden.positions, hidden.colours, hidden.opacities
        sure = strength >= min(0.25, strength.max())
        self.donors, self.donor_colours = KDTree(points[sure]), colours[sure]

    def __call__(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        places = points + self.read(self.offsets, points) * normals
        sums, weights = np.zeros((len(points), 3)), np.zeros(len(points))
        for sight, tint in zip(self.sights, self.tints, strict=True):
            weight = sight.clarity(points, normals) ** SHARPNESS
            seen = weight > 0
            sums[seen] += weight[seen, None] * (sight.colours.at(places[seen]) + self.read(tint, points[seen]))
            weights += weight
        lack = (GLANCING**SHARPNESS - weights).clip(min=0)
        _, neighbours = self.donors.query(points[lack > 0], range(1, min(8, self.donors.n) + 1), eps=1)
        sums[lack > 0] += lack[lack > 0, None] * self.donor_colours[neighbours].mean(1)
        return (sums / (weights + lack)[:, None]).clip(0, 1)

    def around_vertices(self) -> np.ndarray:
        """The mean colour of each vertex's faces. The colour at the very vertex would alias a fine texture."""
        points, normals, faces = self.surface.points, self.surface.normals, self.surface.faces
        colours = self(points[faces].mean(1), unit(normals[faces].mean(1)))
        sums = [np.bincount(faces.ravel(), channel.repeat(3), len(points)) for channel in colours.T]
        return (sums / np.bincount(faces.ravel(), minlength=len(points)).clip(min=1)).T

    def matching_offsets(self, normals: np.ndarray, clarities: np.ndarray) -> np.ndarray:
        """[1, *grid]: how far along the normals the views' details correlate best."""
        details = [sight.details(self.side) for sight in self.sights]
        weights = (1.5 * clarities).clip(max=1) ** 2
        products, squares = [], []
        for offset in OFFSETS * self.side:
            seen = np.array([view.at(self.samples + offset * normals) for view in details])
            # Both are weighted sums over all pairs of views.
            energies = np.square(seen).sum(2)
            products.append(np.square((weights[..., None] * seen).sum(0)).sum(1) - (weights**2 * energies).sum(0))
            squares.append((weights * (weights.sum(0) - weights) * energies).sum(0))
        scores = self.spread(np.array(products), 2) / (self.spread(np.array(squares), 2) + PLAIN)
        scores -= GAIN_PER_LENGTH * abs(OFFSETS)[:, None, None, None]
        scores[OFFSETS == 0] = (scores[OFFSETS == 0] + LEAST_GAIN).clip(min=LEAST_MATCH)
        best = np.tensordot(OFFSETS * self.side, softmax(scores / 0.05, axis=0), 1)
        return self.spread(self.read(best[None], self.samples).T, 1)

    def spread(self, values: np.ndarray, blur: float, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """[C, samples] → [C, *grid]: their mean within `blur` cells, which fades to 0 far from any weight."""
        shape = self.grid.shape
        cells = np.ravel_multi_index(np.rint((self.samples - self.grid.corner) / self.grid.step).astype(int).T, shape)
        rows = np.vstack([values, np.ones(SAMPLES)]) * weights
        sums = np.array([np.bincount(cells, row, np.prod(shape)).reshape(shape) for row in rows], np.float32)
        sums = ndimage.gaussian_filter(sums, blur, axes=(1, 2, 3))
        return sums[:-1] / (sums[-1] + 1e-4)

    def read(self, field: np.ndarray, points: np.ndarray) -> np.ndarray:
        """[C, *grid] → [N, C]"""
        where = ((points - self.grid.corner) / self.grid.step).T
        return np.stack([ndimage.map_coordinates(one, where, np.float32, 1, "nearest") for one in field], axis=1)


def bleed(picture: np.ndarray) -> np.ndarray:
    """Carries the object's colours past its outline, so that a point just outside it takes no background."""
    alpha = picture[..., 3]
    return picture[nearest_set(alpha >= 0.9 * alpha.max())][..., :3]


def nearest_set(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each pixel, the index of the nearest one that is set."""
    return tuple(ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True))
