"""From a dense surface to a light, textured mesh."""

from dataclasses import dataclass, replace

import numpy as np
import trimesh
import xatlas
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from mvrag.common import Rejected
from mvrag.reconstruction.painting import Painter, nearest_set
from mvrag.reconstruction.pictures import to_image
from mvrag.reconstruction.simplifying import simplified, tidied
from mvrag.reconstruction.volume import Surface, unit

# Texels painted around each chart, so that filtering at its edge finds the right colour.
PADDING = 2
CREASE_DEGREES = 60


@dataclass(frozen=True)
class TexturedMesh:
    vertices: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    uv: np.ndarray  # from the texture's bottom left
    texture: Image.Image

    def moved(self, turn: Rotation, shift: np.ndarray, scale: float) -> TexturedMesh:
        """Turned and scaled about the origin, then shifted."""
        return replace(self, vertices=scale * turn.apply(self.vertices) + shift, normals=turn.apply(self.normals))


def textured_mesh(
    surface: Surface, paint: Painter, faces: int, texture_size: int, tolerance: float = 0
) -> TexturedMesh:
    mesh = simplified(tidied(surface), faces, tolerance)
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.resolution, packing.padding = texture_size, PADDING
    # xatlas drops triangles under a fixed area, so the mesh goes in measured in voxels.
    atlas.add_mesh(mesh.vertices / surface.spacing, mesh.faces)
    atlas.generate(pack_options=packing)
    source, charted, charted_uv = atlas[0]
    # A vertex is split at a crease, as it is at a seam.
    kinds, triangles = np.unique(np.c_[charted.ravel(), corner_normals(mesh).round(4)], axis=0, return_inverse=True)
    numbers, triangles = kinds[:, 0].astype(np.intp), triangles.reshape(-1, 3)
    vertices, normals, uv = np.array(mesh.vertices[source[numbers]]), unit(kinds[:, 1:]), charted_uv[numbers]

    texels = uv * [texture_size, -texture_size] + [0, texture_size]
    covered, corners, weights = texel_corners(texels, triangles, texture_size)
    points, directions = (np.einsum("nc,ncd->nd", weights, table[corners]) for table in (vertices, normals))
    texture = np.zeros((texture_size, texture_size, 3), np.float32)
    texture[covered] = paint(points, unit(directions))
    return TexturedMesh(vertices, normals, triangles, uv, to_image(texture[nearest_set(covered)]))


def surfaces_of_mesh(mesh: trimesh.Trimesh, resolution: int) -> tuple[Surface, Surface]:
    """The mesh as it is, and as points close enough for a Gaussian at each."""
    if not (len(mesh.faces) and 0 < mesh.area < np.inf):
        raise Rejected("its mesh is empty or not finite")
    spacing = float(mesh.extents.max() / resolution)
    points, faces = trimesh.sample.sample_surface(mesh, int(3 * mesh.area / spacing**2) + 1, seed=0)
    whole = Surface(mesh.vertices, mesh.vertex_normals, mesh.faces, spacing)
    return whole, Surface(points, mesh.face_normals[faces], mesh.faces[:0], spacing)


def corner_normals(mesh: trimesh.Trimesh) -> np.ndarray:
    """[3 · faces, 3]. Weighted by area and kept apart at creases, so that a large flat face is shaded flat."""
    around = mesh.faces_sparse.tocsr()[mesh.faces.ravel()].tocoo()
    own, other = mesh.face_normals[around.row // 3], mesh.face_normals[around.col]
    smooth = np.einsum("ij,ij->i", own, other) > np.cos(np.radians(CREASE_DEGREES))
    sums = np.zeros((mesh.faces.size, 3))
    np.add.at(sums, around.row[smooth], mesh.triangles_cross[around.col[smooth]])
    return unit(sums)


def texel_corners(texels: np.ndarray, triangles: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Which texels the triangles cover, and for those the three vertices [N, 3] with their weights [N, 3]."""
    canvas = Image.new("I", (size, size), -1)
    draw = ImageDraw.Draw(canvas)
    for number, outline in enumerate(texels[triangles].reshape(-1, 6).tolist()):
        draw.polygon(outline, fill=number)
    owners = np.asarray(canvas)
    covered = owners >= 0
    to_weights = np.linalg.pinv(np.insert(texels[triangles], 2, 1, axis=2))
    centres = np.insert(np.argwhere(covered)[:, ::-1] + 0.5, 2, 1, axis=1)
    # Clipped, since a texel at the edge of a sliver has its centre far outside it.
    weights = np.einsum("nd,ndc->nc", centres, to_weights[owners[covered]]).clip(1e-6, 1)
    return covered, triangles[owners[covered]], weights / weights.sum(1, keepdims=True)
