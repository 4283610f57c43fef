"""A mesh as arrays: which faces hang together, and which lie in the same place."""

from dataclasses import dataclass
from functools import cached_property

import bmesh
import bpy
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def values_of(items: bpy.types.bpy_prop_collection, name: str, dtype: type = np.int32, width: int = 1) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def sums(groups: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(groups, column) for column in vectors.T], axis=1)


def area_vectors(corners: np.ndarray) -> np.ndarray:
    """[T, 3, 3] → each triangle's normal, as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


class Surface:
    """A mesh's triangles. A piece is a set of them that touch at their corners, whatever their material."""

    def __init__(self, mesh: bpy.types.Mesh) -> None:
        self.mesh = mesh
        self.points = values_of(mesh.vertices, "co", np.float32, 3)
        self.triangles = values_of(mesh.loop_triangles, "vertices", np.int32, 3)
        self.faces = values_of(mesh.loop_triangle_polygons, "value", np.int32)
        self.materials = list(mesh.materials) or [None]
        self.slots = values_of(mesh.polygons, "material_index", np.int32).clip(0, len(self.materials) - 1)[self.faces]

    @cached_property
    def used(self) -> np.ndarray:
        """A vertex that no face uses is not seen, so it does not count."""
        return self.points[np.bincount(self.triangles.ravel(), minlength=len(self.points)) > 0]

    @cached_property
    def places(self) -> np.ndarray:
        """The same number for vertices in the same place. Files split them at seams and sharp edges."""
        # Adding 0 turns −0 into 0.
        return np.unique((self.points + 0).view("V12").ravel(), return_inverse=True)[1]

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        corners = self.places[self.triangles]
        return corners.ravel(), np.roll(corners, 1, axis=1).ravel()

    @cached_property
    def pieces(self) -> np.ndarray:
        """Each triangle's piece, counted from 0."""
        starts, _ = self.edges
        graph = coo_array((np.ones(len(starts), bool), self.edges), shape=(len(self.points),) * 2)
        return np.unique(connected_components(graph, directed=False)[1][starts[::3]], return_inverse=True)[1]

    @cached_property
    def inside_out(self) -> np.ndarray:
        """Whether each piece curves around a space and faces into it, as a sky or a cartoon outline does."""
        corners = self.points[self.triangles].astype(float)
        normals, centres = area_vectors(corners), corners.mean(axis=1)
        middles = sums(self.pieces, centres) / np.bincount(self.pieces)[:, None]
        volumes = np.einsum("ij,ij->i", normals, centres - middles[self.pieces])
        inwards = np.bincount(self.pieces, volumes) < -0.05 * np.bincount(self.pieces, np.abs(volumes))
        # The normals of a closed piece cancel. Half of a dome's remain, and all of a sheet's.
        uncancelled = np.linalg.norm(sums(self.pieces, normals), axis=1)
        return inwards & (uncancelled < 0.6 * np.bincount(self.pieces, np.linalg.norm(normals, axis=1)))

    def without(self, triangles: np.ndarray) -> "Surface":
        """A copy, since other parts may share the mesh."""
        editable = bmesh.new()
        editable.from_mesh(mesh := self.mesh.copy())
        editable.faces.ensure_lookup_table()
        unwanted = [editable.faces[index] for index in np.unique(self.faces[triangles]).tolist()]
        bmesh.ops.delete(editable, geom=unwanted, context="FACES")
        editable.to_mesh(mesh)
        editable.free()
        return Surface(mesh)

    def separate_coincident_faces(self, rng: np.random.Generator) -> None:
        """Faces in the same place shadow each other and come out black, so lift each by an invisible amount.

        Along the normal, the two sides of a sheet part the right way. At random, duplicates part too.
        """
        lengths = np.linalg.norm(self.points[self.triangles[:, 0]] - self.points[self.triangles[:, 1]], axis=1)
        # Small against the faces as well as the whole, or a fine mesh would turn rough.
        step = min(1e-3 * lengths.mean(), 1e-4 * lengths.max())
        normals = values_of(self.mesh.vertex_normals, "vector", np.float32, 3)
        lifts = normals * rng.uniform(step, 2 * step, (len(normals), 1))
        # The vertices of one place move as one, or the background would show through the seams. Those of a
        # duplicate face, which repeats an edge, and those of a sheet's other side go their own way.
        shared = (sums(self.places, lifts) / np.bincount(self.places)[:, None])[self.places]
        starts, ends = self.edges
        edges, counts = np.unique((starts * len(normals) + ends)[starts != ends], return_counts=True)
        doubled = np.isin(self.places, np.divmod(edges[counts > 1], len(normals)))
        opposed = np.einsum("ij,ij->i", shared, normals) < 0.1 * step
        alone = doubled | np.isin(self.places, self.places[opposed])
        moved = self.points + np.where(alone[:, None], lifts, shared)
        self.mesh.vertices.foreach_set("co", moved.astype(np.float32).ravel())
        self.mesh.update()


@dataclass
class Part:
    """A surface in its place. The matrix has 64 bits, unlike Blender's."""

    name: str
    surface: Surface
    matrix: np.ndarray

    def placed(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix[:3, :3].T + self.matrix[:3, 3]


def world_points(parts: list[Part]) -> np.ndarray:
    return np.concatenate([part.placed(part.surface.used) for part in parts])
