"""Moves a rough solid to where the views agree in colour, and trims what no view asks for.

Solids here are distances in the units of `stereo`, positive inside.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage

from mvrag.reconstruction.mirrors import mirrors
from mvrag.reconstruction.outlines import Hull, hull, outline_distance
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.stereo import StereoRig, surface_votes
from mvrag.reconstruction.volume import Surface

# Smaller views have too little detail to match.
LEAST_VIEW_SIZE = 128
# Matching takes time as the square of their number. All views still bound the shape.
MOST_MATCHED_VIEWS = 12
DEPTH_MAP_SIZE = 64
BAND = 2.5
LEAST_EVIDENCE = 0.15
# Weights beside a sure match's 1: of the fit's guess, of a network's shape, and of a voxel's neighbours.
GUESS, PREDICTION, NEIGHBOURS = 0.08, 0.5, 0.2
# Outlines only ever bound an object, so the guess is shrunk: by this much, or this share of a thin part.
SHRINKING, THIN_SHRINKING = 0.8, 0.3
ROUNDS = 2
# A twin is interpolated, which would shave the thinnest parts.
TWIN_SLACK = 0.15
# How far a network's shape may overreach an outline, since generated views never quite agree.
OUTLINE_SLACK = 1.0
# How thick the visible surface is held while the rest is drawn taut.
SKIN = 1.5


def can_refine(views: Sequence[View]) -> bool:
    return min(len(view.picture) for view in views) >= LEAST_VIEW_SIZE


class Refiner:
    def __init__(self, bound: Hull) -> None:
        self.bound, views = bound, bound.views
        self.rig = StereoRig.of(bound.grid, views[:: -(-len(views) // MOST_MATCHED_VIEWS)])
        self.unit = bound.grid.step * self.rig.voxels
        self.outlines = (bound.exact / self.unit).astype(np.float32)
        self.twins: list[np.ndarray] = []

    def from_guess(self, values: np.ndarray) -> np.ndarray:
        """For a solid that knows only the outlines. Both it and the result are in the world's units."""
        grid = self.bound.grid
        planes = mirrors(grid, self.bound.exact, self.bound.views, self.unit)
        self.twins = [((plane.reflect(self.bound.points) - grid.corner) / grid.step).T for plane in planes]
        limits = self.outlines.copy()
        for twin in self.mirrored(self.outlines):
            limits[self.bound.near] = np.minimum(limits[self.bound.near], twin + TWIN_SLACK)
        values = guess = np.minimum(self.with_twins(self.distances(values)) / (1 + len(planes) ** 0.5), limits)
        thickness = ndimage.maximum_filter(guess, round(9 * self.rig.voxels)).clip(min=0)
        shrunk = guess.clip(-BAND, BAND) - np.minimum(SHRINKING, THIN_SHRINKING * thickness)
        voxel = 1 / self.rig.voxels
        for _ in range(ROUNDS):
            values = np.minimum(self.bound.filling(self.matched(values, limits, shrunk, GUESS), voxel), self.outlines)
        return self.unit * unpierced(self.taut(values), guess)

    def from_prediction(self, values: np.ndarray) -> np.ndarray:
        """For a network's solid, which knows better than we do what the views leave unseen."""
        limits = self.outlines + OUTLINE_SLACK
        start = np.minimum(self.distances(values), limits)
        matched = self.matched(start, limits, start.clip(-BAND, BAND), PREDICTION, smoothings=0)
        # What lies just behind a matched plane counts as solid, which would hang a rim under every lower edge.
        return self.unit * np.minimum(matched, start + 0.5)

    def distances(self, values: np.ndarray) -> np.ndarray:
        """`values` are true distances only next to the surface."""
        inside = values > 0
        voxels = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
        exact = (values / self.bound.grid.step).clip(-1, 1)
        return (np.where(abs(voxels) <= 1, exact, voxels - np.sign(voxels) / 2) / self.rig.voxels).astype(np.float32)

    def blurred(self, values: np.ndarray, units: float) -> np.ndarray:
        return ndimage.gaussian_filter(values, units * self.rig.voxels, truncate=2.5)

    def mirrored(self, values: np.ndarray) -> list[np.ndarray]:
        return [ndimage.map_coordinates(values, places, order=1, mode="nearest") for places in self.twins]

    def with_twins(self, values: np.ndarray) -> np.ndarray:
        """Twins often repeat the same evidence, so together they count as the root of their number."""
        total = values * (1 + len(self.twins) ** 0.5)
        if self.twins:
            total[self.bound.near] = values[self.bound.near] + sum(self.mirrored(values)) / np.sqrt(len(self.twins))
        return total

    def matched(
        self, start: np.ndarray, limits: np.ndarray, prior: np.ndarray, trust: float, smoothings: int = 4
    ) -> np.ndarray:
        votes = surface_votes(self.rig, self.blurred(start, 0.5), limits, DEPTH_MAP_SIZE, BAND, LEAST_EVIDENCE)
        sums, weights = (self.blurred(self.with_twins(part), 0.8) for part in votes)
        sums, weights = sums + trust * prior, weights + trust
        values = sums / weights
        for _ in range(smoothings):
            values = (sums + NEIGHBOURS * self.blurred(values, 1.5)) / (weights + NEIGHBOURS)
        return np.minimum(values, limits)

    def taut(self, values: np.ndarray) -> np.ndarray:
        """Shrinks the unseen surface like a soap film on the seen one. Outlines leave a keel under every object."""
        _, points = self.rig.first_hits(self.blurred(values, 0.4), 2 * DEPTH_MAP_SIZE)
        if not len(points):
            return values
        seen = np.zeros_like(values)
        seen[tuple((points * self.rig.voxels).round().astype(int).T)] = 1
        held = ndimage.distance_transform_edt(self.with_twins(seen) < 0.3) <= SKIN * self.rig.voxels
        heights = np.arange(values.shape[2], dtype=np.float32) / self.rig.voxels
        film = values = np.minimum(values, heights - float(np.quantile(points[:, 2], 0.002)) + 0.3).clip(-2, 2)
        for _ in range(8):
            film = np.where(held, values, np.minimum(values, (2 * self.blurred(film, 1.5)).clip(-2, 2)))
        return film


def unpierced(values: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Mends holes worn through a plate or a table top, with the middle layer of the guess."""
    plan = values.max(2) > 0.3
    holes = ndimage.binary_dilation(ndimage.binary_fill_holes(plan) & ~plan, iterations=2)
    layer = np.minimum(guess, guess - guess.max(2, keepdims=True) + 0.7)
    return np.where(holes[..., None], np.maximum(values, layer), values)


def refined_prediction(surface: Surface, views: Sequence[View]) -> Surface:
    """A network's surface, brought to agree with the aligned views and rid of floaters."""
    assert surface.solid
    grid, values = surface.solid
    solid = partial(hull, [outline_distance(view) for view in views])
    # Views that contradict each other or the network would carve away more than its errors.
    if np.mean(solid(surface.points[::20]) > -0.03 * np.ptp(surface.points, axis=0).max()) < 0.5:
        return surface
    bound = Hull(grid, views, solid)
    if can_refine(views):
        values = Refiner(bound).from_prediction(values)
    return grid.surface(bound.without_floaters(values))
