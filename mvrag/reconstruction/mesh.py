"""From a dense surface to a light, textured GLB."""

from dataclasses import dataclass
from typing import Any

import fast_simplification
import numpy as np
import trimesh
import xatlas
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from mvrag.common import Rejected
from mvrag.reconstruction.painting import Painter, nearest_set
from mvrag.reconstruction.pictures import to_image
from mvrag.reconstruction.volume import Surface, unit

# Texels painted around each chart, so that filtering at its edge finds the right colour.
PADDING = 2
UNLIT = "KHR_materials_unlit"


@dataclass(frozen=True)
class TexturedMesh:
    vertices: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    uv: np.ndarray  # from the texture's bottom left
    texture: Image.Image

    def glb(self, turn: Rotation, shift: np.ndarray, unlit: bool) -> bytes:
        # Not metallic, as glTF's default is: that would hide the colours.
        material = trimesh.visual.material.PBRMaterial(
            name="surface", baseColorTexture=self.texture, metallicFactor=0.0, roughnessFactor=1.0
        )
        vertices, normals = turn.apply(self.vertices) + shift, turn.apply(self.normals)
        visual = trimesh.visual.TextureVisuals(self.uv, material)
        mesh = trimesh.Trimesh(vertices, self.faces, vertex_normals=normals, visual=visual, process=False)
        finish = mark_unlit if unlit else None
        return trimesh.Scene({"object": mesh}).export(file_type="glb", include_normals=True, tree_postprocessor=finish)


def mark_unlit(gltf: dict[str, Any]) -> None:
    gltf["extensionsUsed"] = [UNLIT]
    gltf["materials"][0]["extensions"] = {UNLIT: {}}


def textured_mesh(surface: Surface, paint: Painter, faces: int, texture_size: int) -> TexturedMesh:
    mesh = simplified(surface, faces)
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.resolution, packing.padding = texture_size, PADDING
    # xatlas drops triangles under a fixed area, so the mesh goes in measured in voxels.
    atlas.add_mesh(mesh.vertices / surface.spacing, mesh.faces)
    atlas.generate(pack_options=packing)
    source, triangles, uv = atlas[0]
    vertices, normals = np.array(mesh.vertices[source]), unit(mesh.vertex_normals[source])

    texels = uv * [texture_size, -texture_size] + [0, texture_size]
    covered, corners, weights = texel_corners(texels, triangles, texture_size)
    points, directions = (np.einsum("nc,ncd->nd", weights, table[corners]) for table in (vertices, normals))
    texture = np.zeros((texture_size, texture_size, 3), np.float32)
    texture[covered] = paint(points, unit(directions))
    return TexturedMesh(vertices, normals, triangles, uv, to_image(texture[nearest_set(covered)]))


def surfaces_of_mesh(mesh: trimesh.Trimesh, resolution: int) -> tuple[Surface, Surface]:
    """The mesh as it is, and as points close enough to hide what lies behind them."""
    if not (len(mesh.faces) and 0 < mesh.area < np.inf):
        raise Rejected("its mesh is empty or not finite")
    spacing = float(mesh.extents.max() / resolution)
    points, faces = trimesh.sample.sample_surface(mesh, int(3 * mesh.area / spacing**2) + 1, seed=0)
    whole = Surface(mesh.vertices, mesh.vertex_normals, mesh.faces, spacing)
    return whole, Surface(points, mesh.face_normals[faces], mesh.faces[:0], spacing)


def simplified(surface: Surface, faces: int) -> trimesh.Trimesh:
    vertices, triangles = surface.points / surface.spacing, surface.faces
    if len(triangles) > faces:
        vertices, triangles = fast_simplification.simplify(vertices, triangles, target_count=faces)
    return trimesh.Trimesh(vertices * surface.spacing, triangles, process=False)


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
