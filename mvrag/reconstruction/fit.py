"""Shape from views, with no weights.

The outlines bound the object: their visual hull. But four views leave each horizontal slice of it a rectangle,
whether the object is a crate, a barrel or a car parked askew. So we try many cross-sections inside those
rectangles, and keep those that still fill the outlines and on which neighbouring views agree in colour.
That guess is then refined point by point.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from mvrag.reconstruction.outlines import GROWTH, Hull, aligned, hull, outline_distance
from mvrag.reconstruction.painting import bleed
from mvrag.reconstruction.pictures import View, depths, half_width
from mvrag.reconstruction.refining import Refiner
from mvrag.reconstruction.volume import Grid, Solid, Surface, bounds

TRIAL_RESOLUTION = 48
# What filling the outlines counts in a section's score, beside agreeing in colour.
OUTLINE_WEIGHT = 2
TEMPERATURE = 0.015
# Most objects face a camera squarely, so a skewed section needs more evidence.
SYMMETRY_ODDS = 20
BOXY_POWER = 8


@dataclass(frozen=True)
class Section:
    """A convex shape that touches all sides of the square ±1: the unit ball of an Lp norm on skewed axes."""

    power: float
    skew_x: float = 0.0
    skew_y: float = 0.0

    def radius(self, places: np.ndarray) -> np.ndarray:
        """For points [2, N] of the square: 0 at its centre and 1 on the shape's edge."""
        axes = np.array([[1, self.skew_x], [self.skew_y, 1]], float)
        dual = np.inf if self.power == 1 else self.power / (self.power - 1)
        axes /= np.linalg.norm(axes, dual, axis=1, keepdims=True)
        return np.linalg.norm(np.linalg.inv(axes).astype(np.float32) @ places, self.power, axis=0)


SECTIONS = [
    *(Section(power) for power in (2.6, 4, 8, 24)),
    *(Section(2, skew, skew) for skew in (-0.6, -0.4, -0.2, 0, 0.2, 0.4, 0.6)),
    *(Section(1, x, y) for x, y in product((-0.85, -0.55, -0.2, 0.2, 0.55, 0.85), repeat=2)),
]


class SlicedHull(Hull):
    def __init__(self, grid: Grid, views: Sequence[View], solid: Solid) -> None:
        super().__init__(grid, views, solid)
        self.places, self.widths = self.slice_coordinates()

    def slice_coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's place [2, N] in the rectangle (±1) around its piece of its slice, and half that one's width."""
        within_slice = np.zeros((3, 3, 3), bool)
        within_slice[..., 1] = ndimage.generate_binary_structure(2, 1)
        pieces, _ = ndimage.label(self.distances > 0, within_slice)
        boxes = np.array([[(axis.start, axis.stop) for axis in box[:2]] for box in ndimage.find_objects(pieces)])
        nearest = ndimage.distance_transform_edt(pieces == 0, (1, 1, 2), False, True)
        boxes = boxes[pieces[tuple(nearest[:, self.near])] - 1]
        halves = np.ptp(boxes, axis=2) / 2
        places = (np.argwhere(self.near)[:, :2] + 0.5 - boxes.mean(2)) / halves
        return places.T.clip(-4, 4).astype(np.float32), self.grid.step * halves.min(1)

    def cut(self, section: Section) -> np.ndarray:
        cut = (1 - section.radius(self.places)) * self.widths
        return np.minimum(cut, self.walls) if section.power >= BOXY_POWER else cut

    @cached_property
    def walls(self) -> np.ndarray:
        """Positive between the four flat sides that a square section would have."""
        (left, right), (front, back) = (self.needed_range(axis, self.inside) for axis in (0, 1))
        x, y, _ = self.points.T
        return np.min([x - left, right - x, y - front, back - y], axis=0) + self.grid.step / 2

    def values(self, cut: np.ndarray) -> np.ndarray:
        """The hull less the cut, which yields wherever it would empty a ray: handles and spouts stay."""
        cut = self.smoothed(cut)
        lift = np.zeros(len(cut))
        for rays in self.rays:
            best = self.most_along(rays, cut, self.inside)[rays]
            lift = np.maximum(lift, np.where(np.isfinite(best), self.grid.step / 2 - best, 0))
        values = self.distances.copy()
        values[self.near] = np.minimum(values[self.near], cut + self.smoothed(lift))
        return values

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.grid.shape, np.float32)
        sums[self.near] = values
        sums, weights = (ndimage.gaussian_filter(part, 1, output=np.float32) for part in (sums, self.near))
        return sums[self.near] / weights[self.near]


def colour_agreements(trial: SlicedHull) -> np.ndarray:
    """For each view and the next: how much better than chance they agree on each voxel's colour."""
    colours = []
    for view in trial.views:
        blur = 0.5 * len(view.picture) / trial.size
        blurred = ndimage.gaussian_filter(bleed(view.picture), (blur, blur, 0))
        colours.append(replace(view, picture=blurred).at(trial.points))
    differences = np.linalg.norm(colours - np.roll(colours, -1, axis=0), axis=2)
    agreements = np.exp(-2 * differences / (differences[:, trial.inside].mean() + 0.01))
    return agreements - agreements[:, trial.inside].mean(1, keepdims=True)


def plausibility(trial: SlicedHull) -> np.ndarray:
    """A weight for each of SECTIONS, together 1. Where the views cannot tell sections apart, their mean errs least."""
    step = trial.grid.step
    nearness = np.array([-depths(view.camera, trial.points) for view in trial.views])
    agreements = colour_agreements(trial)
    scores = []
    for section in SECTIONS:
        solid = trial.inside & (trial.cut(section) > -step / 4)
        fronts = np.array([trial.most_along(*pair, solid) for pair in zip(trial.rays, nearness, strict=True)])
        seen = solid & (nearness > np.take_along_axis(fronts, trial.rays, axis=1) - 1.5 * step)
        agreement = agreements[seen & np.roll(seen, -1, axis=0)].sum()
        scores.append(agreement + OUTLINE_WEIGHT * np.isfinite(fronts).sum())
    outline = sum(len(np.unique(rays[trial.inside])) for rays in trial.rays)
    priors = [1 if section.skew_x else SYMMETRY_ODDS for section in SECTIONS]
    weights = softmax(np.array(scores) / outline / TEMPERATURE + np.log(priors))
    weights[weights < 0.05 * weights.max()] = 0
    return weights / weights.sum()


def fit_surface(views: Sequence[View], resolution: int) -> tuple[Surface, list[View]]:
    """The surface, and the views as they were moved to agree with each other."""
    views = aligned([view for view in views if view.shows_object])
    solid = partial(hull, [outline_distance(view) for view in views])
    box = bounds(solid, 1.1 * half_width(views[0].camera))
    around = sorted(views, key=lambda view: view.camera.azimuth % 360)
    trial, fine = (SlicedHull(Grid.spanning(*box, side), around, solid) for side in (TRIAL_RESOLUTION, resolution))

    weights = zip(plausibility(trial), SECTIONS, strict=True)
    cut = np.sum([weight * fine.cut(section) for weight, section in weights if weight], axis=0)
    values = Refiner(fine).from_guess(fine.values(cut))
    grown = fine.grid.surface(fine.without_floaters(ndimage.gaussian_filter(values, 0.4)))
    return replace(grown, points=grown.points - GROWTH * grown.spacing * grown.normals), views
