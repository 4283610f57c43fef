"""Turning whatever was imported into still, visible meshes under one light."""

import math

import bpy
import numpy as np
from mathutils import Matrix
from unusable import Unusable

# A white surface that faces the sun comes out white, and one in shade keeps most of its colour.
SKY_STRENGTH = 0.65
SUN_STRENGTH = 0.4 * math.pi
SUN_ROTATION = (math.radians(40), 0.0, math.radians(-30))


def freeze(max_faces: int) -> None:
    """Replace the scene by copies of the surfaces that it shows: no rigs, animation, lights or hidden helpers."""
    bpy.data.batch_remove(bpy.data.actions)
    imported = [thing for thing in bpy.data.objects if thing != bpy.context.scene.camera]
    depsgraph = bpy.context.evaluated_depsgraph_get()
    meshes: dict[tuple, bpy.types.Mesh] = {}
    placed: dict[tuple[bpy.types.Mesh, Matrix], None] = {}
    faces = 0
    for instance in depsgraph.object_instances:
        thing = instance.object
        if thing.type != "MESH" or thing.hide_render or not instance.show_self or not thing.data.polygons:
            continue
        faces += len(thing.data.loops) - 2 * len(thing.data.polygons)
        if faces > max_faces:
            raise Unusable(f"has over {max_faces:,} faces. Simplify it, or raise max_faces.", over_limit=True)
        materials = tuple(slot.material and slot.material.original for slot in thing.material_slots)
        key = thing.data.as_pointer(), materials
        if key not in meshes:
            meshes[key] = thing.data.copy()
            for slot, material in enumerate(materials):
                meshes[key].materials[slot] = material
        # A copy in the very same place would only shadow the first.
        placed[meshes[key], instance.matrix_world.copy().freeze()] = None
    if not placed:
        raise Unusable("has no faces: it is empty, damaged, or only points and lines. Export it as a mesh.")

    bpy.data.batch_remove(imported)
    rng = np.random.default_rng(0)
    for mesh in meshes.values():
        separate_coincident_faces(mesh, rng)
    for mesh, matrix in placed:
        part = bpy.data.objects.new("part", mesh)
        part.matrix_world = matrix
        bpy.context.scene.collection.objects.link(part)


def read(items: bpy.types.bpy_prop_collection, name: str, dtype: type, width: int = 1) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def separate_coincident_faces(mesh: bpy.types.Mesh, rng: np.random.Generator) -> None:
    """Faces in the same place shadow each other and come out black, so lift each by an invisible amount.

    Along the normal, the two sides of a sheet part the right way. At random, duplicates part too.
    """
    points = read(mesh.vertices, "co", np.float32, 3)
    ends = points[read(mesh.edges, "vertices", np.int32, 2)]
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    # Small against the faces as well as the whole, or a fine mesh would turn rough.
    step = min(1e-3 * lengths.mean(), 1e-4 * lengths.max())
    lift = read(mesh.vertex_normals, "vector", np.float32, 3) * rng.uniform(step, 2 * step, (len(points), 1))
    mesh.vertices.foreach_set("co", (points + lift).astype(np.float32).ravel())
    mesh.update()


def is_see_through() -> bool:
    trees = [material.node_tree for material in bpy.data.materials if material.node_tree]
    alphas = [node.inputs["Alpha"] for tree in trees for node in tree.nodes if node.type == "BSDF_PRINCIPLED"]
    return any(alpha.is_linked or alpha.default_value < 1 for alpha in alphas)


def parts() -> list[bpy.types.Object]:
    return [thing for thing in bpy.context.scene.objects if thing.type == "MESH"]


def surface_points() -> np.ndarray:
    """[N, 3] in the world. A vertex that no face uses is not seen, so it does not count."""
    points = []
    for part in parts():
        used = np.zeros(len(part.data.vertices), bool)
        used[read(part.data.loops, "vertex_index", np.int32)] = True
        matrix = np.array(part.matrix_world)
        points.append(read(part.data.vertices, "co", np.float32, 3)[used] @ matrix[:3, :3].T + matrix[:3, 3])
    return np.concatenate(points)


def normalise(radius: float | None) -> tuple[np.ndarray, float, np.ndarray]:
    """Centre the bounding box and put the farthest point at `radius`; None leaves the object in place.

    Returns the centre, the scale, and the points as they now are: (point − centre) · scale.
    """
    points = surface_points()
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = float(np.linalg.norm(points - centre, axis=1).max())
    if not 0 < reach < math.inf:
        raise Unusable("has no size, or coordinates that are not numbers. Export it again.")
    if radius is None:
        return np.zeros(3), 1.0, points
    scale = radius / reach
    move = np.diag([scale, scale, scale, 1.0])
    move[:3, 3] = -centre * scale
    for part in parts():
        part.matrix_world = Matrix(move @ np.array(part.matrix_world))
    return centre, scale, (points - centre) * scale


def light() -> None:
    """An even sky, and a sun without which a grey object would vanish on a grey background."""
    scene = bpy.context.scene
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*[SKY_STRENGTH] * 3, 1)
    sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
    sun.data.energy = SUN_STRENGTH
    sun.rotation_euler = SUN_ROTATION
    scene.collection.objects.link(sun)
    scene.view_settings.view_transform = "Standard"
    scene.render.dither_intensity = 0
