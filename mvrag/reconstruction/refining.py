"""Moves a rough solid to where the views agree in colour, and trims what no view asks for.

Solids here are distances in the units of `stereo`, positive inside.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from mvrag.reconstruction.mirrors import mirrors
from mvrag.reconstruction.outlines import GROWTH, Hull, hull, outline_distance
from mvrag.reconstruction.pictures import View
from mvrag.reconstruction.stereo import StereoRig, surface_votes
from mvrag.reconstruction.volume import Surface

# Smaller views have too little detail to match.
LEAST_VIEW_SIZE = 128
# Matching takes time as the square of their number. All views still bound the shape.
MOST_MATCHED_VIEWS = 12
DEPTH_MAP_SIZE = 64
BAND = 2.5
LEAST_EVIDENCE = 0.1
# Weights beside a sure match's 1: of the fit's guess, of a network's shape, and of a voxel's neighbours.
GUESS, PREDICTION, NEIGHBOURS = 0.08, 0.5, 0.2
# Outlines only ever bound an object, so the guess is shrunk: by this much, or this share of a thin part.
SHRINKING, THIN_SHRINKING = 0.8, 0.3
# The share of the shrinking that a base is spared, since the outlines do fix its height.
BASE_SPARED = 0.8
# A top or a base is domed if its radius shrinks by more than DOMED_LEAN for each unit of height. DOME is the highest.
DOMED_LEAN, DOME = 0.8, 3.0
ROUNDS = 2
# A ray is filled once the solid reaches this far past it.
FILLS, FILLED = 2, 0.1
# A twin is interpolated, which would shave the thinnest parts.
TWIN_SLACK = 0.15
# How far a network's shape may overreach an outline, since generated views never quite agree.
OUTLINE_SLACK = 1.0
# The widest gap in the seen rim of an underside that still counts as part of the rim.
RIM_GAP = 9


def can_match(views: Sequence[View]) -> bool:
    return min(len(view.picture) for view in views) >= LEAST_VIEW_SIZE


class Refiner:
    def __init__(self, bound: Hull) -> None:
        self.bound, views = bound, bound.views
        self.rig = StereoRig.of(bound.grid, views[:: -(-len(views) // MOST_MATCHED_VIEWS)])
        self.unit = bound.grid.step * self.rig.voxels
        self.outlines = (bound.exact / self.unit).astype(np.float32)
        self.heights = np.arange(bound.grid.shape[2], dtype=np.float32) / self.rig.voxels
        self.growth = GROWTH / self.rig.voxels
        self.twins: list[np.ndarray] = []

    def from_guess(self, values: np.ndarray) -> np.ndarray:
        """For a solid that knows only the outlines. Both it and the result are in the world's units, and grown."""
        grid = self.bound.grid
        planes = mirrors(grid, self.bound.exact, self.bound.views, self.unit)
        self.twins = [((plane.reflect(self.bound.points) - grid.corner) / grid.step).T for plane in planes]
        limits = self.outlines.copy()
        for twin in self.mirrored(self.outlines):
            limits[self.bound.near] = np.minimum(limits[self.bound.near], twin + TWIN_SLACK)
        values = self.distances(values) - self.growth
        guess = self.capped(np.minimum(self.with_twins(values) / (1 + len(planes) ** 0.5), limits))
        values = prior = self.shrunk(guess)
        if can_match(self.bound.views):
            votes: list[tuple[np.ndarray, np.ndarray]] = []
            for _ in range(ROUNDS):
                votes.append(self.votes(values if votes else guess, limits))
                sums, weights = np.mean(votes, axis=0)
                values = np.minimum(self.moved(prior, sums, weights, GUESS), limits)
        return self.unit * (self.levelled(self.filling(values)) + self.growth)

    def from_prediction(self, values: np.ndarray) -> np.ndarray:
        """For a network's solid, which knows better than we do what the views leave unseen."""
        limits = self.outlines + OUTLINE_SLACK
        start = np.minimum(self.distances(values), limits)
        matched = np.minimum(self.moved(start.clip(-BAND, BAND), *self.votes(start, limits), PREDICTION, 0), limits)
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

    def capped(self, values: np.ndarray) -> np.ndarray:
        """Cuts off the keel and the peak that outlines leave under and over an object, down to what they need."""
        grid, solid = self.bound.grid, values[self.bound.near] > -self.growth
        if not solid.any():
            return values
        floor, ceiling = (np.array(self.bound.needed_range(2, solid)) - grid.corner[2]) / self.unit
        floor, ceiling = self.domed(values, floor, -1), self.domed(values, ceiling, 1)
        return np.minimum(values, np.minimum(self.heights - floor, ceiling - self.heights), dtype=np.float32)

    def domed(self, values: np.ndarray, height: float, outwards: int) -> float:
        """The height of a top or a base, moved outwards if the sides lean in towards it."""
        radii = np.sqrt((values * self.rig.voxels + 0.5).clip(0, 1).sum((0, 1)) / np.pi) / self.rig.voxels
        inner, outer = np.interp([height - 5 * outwards, height - 2 * outwards], self.heights, radii)
        return height + outwards * float(np.clip(2 * ((inner - outer) / 3 - DOMED_LEAN), 0, DOME))

    def shrunk(self, guess: np.ndarray) -> np.ndarray:
        thickness = ndimage.maximum_filter(guess, round(9 * self.rig.voxels)).clip(min=0)
        downwards = (np.gradient(self.blurred(guess, 1), axis=2) * self.rig.voxels).clip(0, 1)
        shrinking = np.minimum(SHRINKING, THIN_SHRINKING * thickness) * (1 - BASE_SPARED * downwards**2)
        return guess.clip(-BAND, BAND) - shrinking

    def votes(self, start: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return surface_votes(self.rig, self.blurred(start, 0.5), limits, DEPTH_MAP_SIZE, BAND, LEAST_EVIDENCE)

    def moved(
        self, prior: np.ndarray, sums: np.ndarray, weights: np.ndarray, trust: float, smoothings: int = 4
    ) -> np.ndarray:
        """The move is smoothed and not the solid, so that edges stay sharp and a face with no matches stays flat."""
        sums, weights = (self.blurred(self.with_twins(part), 1.2) for part in (sums - weights * prior, weights))
        move = sums / (weights + trust)
        for _ in range(smoothings):
            move = (sums + NEIGHBOURS * self.blurred(move, 1.5)) / (weights + trust + NEIGHBOURS)
        return prior + move

    def filling(self, values: np.ndarray) -> np.ndarray:
        """Wherever the solid leaves a ray inside an outline empty, it swells around its nearest approach."""
        bound = self.bound
        inside = bound.exact[bound.near] > 0
        for _ in range(FILLS):
            near, lack = values[bound.near], np.zeros_like(values)
            for rays in bound.rays:
                best = bound.most_along(rays, near, inside)[rays]
                nearest = inside & (near > best - 0.5)
                lack[bound.near] = np.maximum(lack[bound.near], np.where(nearest, FILLED - best, 0))
            values = values + self.blurred(lack, 2) / (self.blurred(np.sign(lack), 2) + 0.05)
        return np.minimum(values, self.outlines)

    def levelled(self, values: np.ndarray) -> np.ndarray:
        """Makes each unseen underside level with its seen rim, as water would stand in the upturned object."""
        # Swollen, so that a ray that grazes the rim stops there and does not run on along the keel.
        _, points = self.rig.first_hits(self.blurred(values, 0.5) + 0.4, 2 * DEPTH_MAP_SIZE)
        lowest = np.full(values.shape[:2], self.heights[-1] + 1)
        np.minimum.at(lowest, tuple((points[:, :2] * self.rig.voxels).round().astype(int).T), points[:, 2])
        reach = round(RIM_GAP / 2 * self.rig.voxels - 0.5)
        rims = ndimage.minimum_filter(lowest, 2 * reach + 1)
        spilling = rims.copy()
        spilling[1:-1, 1:-1] = rims.min()
        levels = reconstruction(spilling, rims)
        flooded = levels < rims
        shore = ndimage.binary_dilation(flooded) & ~flooded
        if not shore.any():
            return values
        # One notch in the rim, such as under a handle, must not drain the whole.
        levels = ndimage.maximum_filter(levels.clip(max=np.median(rims[shore])), max(1, 2 * reach - 1))
        # A rim that is all near the ground is that of the base, which may be domed.
        levels[levels < rims.min() + DOME] = self.domed(values, rims.min(), -1)
        return np.minimum(values, self.heights - levels[..., None] + 0.4)


def refined_prediction(surface: Surface, views: Sequence[View]) -> Surface:
    """A network's surface, brought to agree with the aligned views and rid of floaters."""
    assert surface.solid
    grid, values = surface.solid
    solid = partial(hull, [outline_distance(view) for view in views])
    # Views that contradict each other or the network would carve away more than its errors.
    if np.mean(solid(surface.points[::20]) > -0.03 * np.ptp(surface.points, axis=0).max()) < 0.5:
        return surface
    bound = Hull(grid, views, solid)
    if can_match(views):
        values = Refiner(bound).from_prediction(values)
    return grid.surface(bound.without_floaters(values))
