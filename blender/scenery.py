"""Telling an object from what its author put around it. In doubt, a piece stays."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

import materials
import numpy as np
from meshes import Part, area_vectors, values_of

# A floor and a sky are among this many of the largest pieces.
MAX_BACKDROPS = 8
# How many times as wide as the object each kind must be. What has a pattern or a thickness could be a rug or a board.
PLAIN_FLOOR, OTHER_FLOOR, WALL, SKY, OUTWARD_SKY = 2, 6, 4, 3, 10
# A stray is this many of the object's diagonals away from it, and has at most this share of its area or faces.
SMALL_STRAY, SIMPLE_STRAY = (2, 0.1), (10, 0.35)
# Thickness for width.
FLAT, SLAB = 1e-3, 0.02
NAMES_SHOWN = 3


@dataclass
class Group:
    """Pieces, by their numbers, and the box around them."""

    members: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def size(self) -> float:
        return float((self.high - self.low).max())


class Pieces:
    """Every piece of every part, in the world. A floor is often in one mesh with the object."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        columns = []
        for number, part in enumerate(parts):
            labels, corners = part.surface.pieces, part.placed(part.surface.points)[part.surface.triangles]
            faces = np.bincount(labels)
            ordered, starts = corners[np.argsort(labels)].reshape(-1, 3), 3 * (np.cumsum(faces) - faces)
            box = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
            area = np.bincount(labels, np.linalg.norm(area_vectors(corners), axis=1))
            columns.append((np.full(len(faces), number), np.arange(len(faces)), faces, area, *box))
        self.part, self.label, self.faces, self.area, self.low, self.high = map(
            np.concatenate, zip(*columns, strict=True)
        )
        self.size = (self.high - self.low).max(axis=1)

    def group(self, members: np.ndarray) -> Group:
        return Group(members, self.low[members].min(axis=0), self.high[members].max(axis=0))

    def materials(self, members: np.ndarray) -> set[materials.Material]:
        found = set()
        for number in np.unique(self.part[members]):
            surface = self.parts[number].surface
            chosen = np.isin(surface.pieces, self.label[members[self.part[members] == number]])
            found |= {surface.materials[slot] for slot in np.unique(surface.slots[chosen])}
        return found

    def without_strays(self, members: np.ndarray) -> Group:
        for weights, (distance, share) in (self.faces, SIMPLE_STRAY), (self.area, SMALL_STRAY):
            near = np.zeros(len(members), bool)
            # Grow from the heaviest piece, and leap to the next for as long as what remains is too much to lose.
            while not near.any() or weights[members[~near]].sum() > share * weights[members[near]].sum():
                near[np.where(near, -1, weights[members]).argmax()] = True
                while (reached := self.within(members, self.group(members[near]), distance)).sum() > near.sum():
                    near = reached
            members = members[near]
        return self.group(members)

    def within(self, members: np.ndarray, group: Group, diagonals: float) -> np.ndarray:
        gaps = np.maximum(self.low[members] - group.high, group.low - self.high[members]).clip(min=0)
        return np.linalg.norm(gaps, axis=1) <= diagonals * np.linalg.norm(group.high - group.low)


class Candidate:
    """A piece that may be scenery."""

    def __init__(self, pieces: Pieces, index: int) -> None:
        self.pieces, self.index = pieces, index
        self.part = pieces.parts[pieces.part[index]]
        self.low, self.high, self.size = pieces.low[index], pieces.high[index], pieces.size[index]
        self.extent = self.high - self.low

    @cached_property
    def vertices(self) -> np.ndarray:
        return self.part.surface.triangles[self.part.surface.pieces == self.pieces.label[self.index]]

    @cached_property
    def corners(self) -> np.ndarray:
        return self.part.placed(self.part.surface.points[self.vertices])

    @cached_property
    def materials(self) -> set[materials.Material]:
        return self.pieces.materials(np.array([self.index]))

    @cached_property
    def is_plain(self) -> bool:
        painted = bool(self.part.surface.mesh.color_attributes) and not self.is_one_vertex_colour()
        return not painted and len(self.materials) == 1 and all(map(materials.is_plain, self.materials))

    def is_one_vertex_colour(self) -> bool:
        mesh = self.part.surface.mesh
        layer = mesh.color_attributes[0]
        colours = values_of(layer.data, "color", np.float32, 4)
        on_corners = layer.domain == "CORNER"
        owners = values_of(mesh.loops, "vertex_index", np.int32) if on_corners else np.arange(len(colours))
        return bool(colours[np.isin(owners, self.vertices)].std(axis=0).max() < 0.02)

    @cached_property
    def is_regular(self) -> bool:
        """Its corners lie on a sphere, as those of a ball, a dome, a box and a drum do, and those of a scan do not."""
        points = (self.corners.reshape(-1, 3) - self.low) / self.size
        centre = np.linalg.lstsq(np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1))[0][:3]
        radii = np.linalg.norm(points - centre, axis=1)
        return bool(np.median(np.abs(radii - np.median(radii))) < 0.002)

    @cached_property
    def plane(self) -> np.ndarray | None:
        """Its normal, if it is flat."""
        normals = area_vectors(self.corners)
        lengths = np.linalg.norm(normals, axis=1)
        if not lengths.any():
            return None
        normal = normals[lengths.argmax()] / lengths.max()
        return normal if np.ptp(self.corners @ normal) <= FLAT * self.size else None

    def kind(self, thing: Group) -> str:
        """What it is to the thing. Empty unless it is scenery."""
        if self.size < PLAIN_FLOOR * thing.size or (thing.high - thing.low).min() <= FLAT * thing.size:
            return ""
        if self.plane is not None and all(map(materials.is_shadow, self.materials)):
            return "a shadow"
        if self.is_floor(thing):
            return "a floor"
        return "a backdrop" if self.is_wall(thing) else "a sky" if self.is_sky(thing) else ""

    def times_as_wide(self, thing: Group, axes: list[int]) -> float:
        """0 unless it spans the thing along these axes."""
        slack = 0.1 * thing.size
        spans = (self.low - slack <= thing.low) & (thing.high <= self.high + slack)
        return self.extent[axes].min() / thing.size if spans[axes].all() else 0.0

    def is_floor(self, thing: Group) -> bool:
        """A sheet, which may curve up behind, or a thin slab, with the thing on it."""
        width = self.times_as_wide(thing, [0, 1])
        if width < PLAIN_FLOOR:
            return False
        normals = area_vectors(self.corners)
        areas = np.linalg.norm(normals, axis=1)
        # The thing may hover, or be sunk a little.
        below = thing.low[2] - self.corners[:, 0, 2]
        level = (np.abs(normals[:, 2]) > 0.999 * areas) & (below > -0.25 * (thing.high - thing.low)[2])
        if areas[level].sum() < 0.3 * areas.sum():
            return False
        if self.extent[2] <= FLAT * self.size:
            return self.is_plain or (width >= OTHER_FLOOR and self.is_simpler_than(thing, 12))
        if self.extent[2] <= SLAB * self.size:
            return width >= OTHER_FLOOR and self.is_regular and self.is_simpler_than(thing, len(areas))
        is_sheet = np.linalg.norm(normals.sum(axis=0)) > 0.5 * areas.sum()
        # A dish rises on every side, and a studio's sweep on one or two.
        leans = np.linalg.norm(normals.sum(axis=0)[:2]) > 0.1 * areas.sum()
        return is_sheet and leans and width >= WALL and self.is_plain

    def is_simpler_than(self, thing: Group, faces: int) -> bool:
        return self.pieces.faces[thing.members].sum() > faces

    def is_wall(self, thing: Group) -> bool:
        """Upright, with no thickness and nothing on it: neither a door nor a poster."""
        is_upright = self.plane is not None and abs(self.plane[2]) < 0.01
        along = int(self.extent[:2].argmax())
        return is_upright and self.times_as_wide(thing, [along, 2]) >= WALL and self.is_plain

    def is_sky(self, thing: Group) -> bool:
        """Unlike a ball or a crate with something in it, a sky faces inwards or glows. A globe of glass shows."""
        width = self.times_as_wide(thing, [0, 1, 2])
        if width < SKY or any(map(materials.is_see_through, self.materials)):
            return False
        if self.part.surface.inside_out[self.pieces.label[self.index]]:
            return self.is_regular or all(one and one.use_backface_culling for one in self.materials)
        glows = all(map(materials.glows, self.materials))
        glows_alone = glows and not any(map(materials.glows, self.pieces.materials(thing.members)))
        hides_more = width >= OUTWARD_SKY and self.is_simpler_than(thing, len(self.corners))
        return self.is_regular and (glows_alone or hides_more)


def find_scenery(pieces: Pieces) -> dict[int, str]:
    """The kind of each piece that is scenery."""
    candidate = cache(lambda index: Candidate(pieces, index))
    everything = np.argsort(-pieces.size, kind="stable")
    members = pieces.without_strays(everything).members
    found: dict[int, str] = {}
    # The most backdrops first, since a floor is wide only beside what is left once the sky has gone too.
    for count in range(min(MAX_BACKDROPS, len(everything) - 1), 0, -1):
        thing = pieces.without_strays(everything[count:])
        backdrops = everything[:count][::-1]
        if all(candidate(index).kind(thing) for index in backdrops):
            members, found = thing.members, {index: candidate(index).kind(thing) for index in backdrops}
            break
    strays = dict.fromkeys(np.setdiff1d(everything, members), "a far-off stray")
    return strays | found | dict.fromkeys(find_shadows(pieces, members), "a shadow")


def find_shadows(pieces: Pieces, members: np.ndarray) -> list[int]:
    """Dark, see-through sheets beneath the object, which may be no wider than it is."""
    flat = (pieces.high - pieces.low)[members, 2] <= FLAT * pieces.size[members]
    if flat.all():
        return []
    solid = pieces.group(members[~flat])
    beneath = pieces.high[members, 2] <= solid.low[2] + 0.05 * (solid.high - solid.low)[2]
    wide = pieces.size[members] >= 0.5 * (solid.high - solid.low)[:2].max()
    shadows = []
    for index in members[flat & beneath & wide][:MAX_BACKDROPS]:
        shades = pieces.materials(np.array([index]))
        if all(map(materials.is_shadow, shades)) and not shades & pieces.materials(solid.members):
            shadows.append(index)
    return shadows


def leave_out_scenery(parts: list[Part], left_out: defaultdict[str, list[str]]) -> list[Part]:
    """What remains. Adds the names of the parts that lost something to `left_out`, by kind."""
    is_invisible = cache(materials.is_invisible)
    unseen = [np.array(list(map(is_invisible, part.surface.materials)))[part.surface.slots] for part in parts]
    left_out["an invisible part"] += [part.name for part, gone in zip(parts, unseen, strict=True) if gone.any()]
    if not (parts := without(parts, unseen)):
        return []
    pieces = Pieces(parts)
    labels = defaultdict(list)
    for index, kind in find_scenery(pieces).items():
        labels[pieces.part[index]].append(pieces.label[index])
        left_out[kind].append(parts[pieces.part[index]].name)
    return without(parts, [np.isin(part.surface.pieces, labels[number]) for number, part in enumerate(parts)])


def without(parts: list[Part], triangles: list[np.ndarray]) -> list[Part]:
    return [
        Part(part.name, part.surface.without(gone), part.matrix) if gone.any() else part
        for part, gone in zip(parts, triangles, strict=True)
        if not gone.all()
    ]


def describe(left_out: dict[str, list[str]]) -> list[str]:
    """Phrases that continue the file's name."""
    notes = []
    for kind, names in left_out.items():
        if names := sorted(set(names)):
            more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
            notes.append(f"is drawn without {kind}, in {', '.join(map(repr, names[:NAMES_SHOWN]))}{more}")
    return notes
