"""Turning a model file into still, upright meshes of the object alone, under one light."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from gltf_nodes import FAR, HIDDEN
from importers import file_up_axis, import_model
from map_coordinates import copy_at_origin
from materials import cull_back_faces, is_see_through
from mathutils import Matrix
from meshes import Part, Surface, world_points
from scenery import describe, leave_out_scenery
from unusable import Unusable

# A white surface that faces the sun comes out white, and one in shade keeps most of its colour.
SKY_STRENGTH = 0.65
SUN_STRENGTH = 0.4 * math.pi
SUN_ROTATION = (math.radians(40), 0.0, math.radians(-30))
INVISIBLE = "is invisible from every camera. Check the opacity of its materials, and what the file hides."
# Shares of the object's size. Coordinates in coarser steps are read again, and refused if they stay visibly coarse.
FINE_STEP, COARSE_STEP = 2e-5, 1e-2
# Where an import has turned the file's X, Y and Z, by the file's up axis.
IMPORTED_AXES = {
    "x": ((0, 0, 1), (-1, 0, 0), (0, -1, 0)),
    "y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
}


@dataclass
class Staged:
    """A point p of the upright file lies at (p − centre) · scale."""

    parts: list[Part]
    points: np.ndarray
    centre: np.ndarray
    scale: float
    is_see_through: bool
    notes: list[str]

    def triangles(self) -> np.ndarray:
        """[T, 3, 3], where the cameras see them."""
        corners = [part.placed(part.surface.points)[part.surface.triangles] for part in self.parts]
        return ((np.concatenate(corners) - self.centre) * self.scale).astype(np.float32)


def build(request: dict[str, Any], scratch: Path) -> Staged:
    parts, hidden, notes = load(request, scratch)
    if rounding_step(parts) > FINE_STEP:
        parts, hidden, notes = load_at_origin(request, scratch, parts) or (parts, hidden, notes)
    if request["up"] or request["front"]:
        turn = upright(file_up_axis(Path(request["path"])), request["up"], request["front"])
        for part in parts:
            part.matrix = turn @ part.matrix
    left_out = defaultdict(list, {"a hidden part": hidden})
    if not (parts := leave_out_scenery(parts, left_out)):
        raise Unusable(INVISIBLE)
    if rounding_step(parts) > COARSE_STEP:
        raise Unusable("lies so far from the origin that its shape is rounded away. Move it there and export it again.")

    points = world_points(parts)
    centre, scale = framing(points, request["radius"])
    move = np.diag([scale, scale, scale, 1.0])
    move[:3, 3] = -centre * scale
    surfaces = list(dict.fromkeys(part.surface for part in parts))
    see_through = any(map(is_see_through, {material for surface in surfaces for material in surface.materials}))
    cull_back_faces(surfaces)
    rng = np.random.default_rng(0)
    for surface in surfaces:
        surface.separate_coincident_faces(rng)
    for part in parts:
        thing = bpy.data.objects.new("part", part.surface.mesh)
        thing.matrix_world = Matrix(move @ part.matrix)
        bpy.context.scene.collection.objects.link(thing)
    light()
    return Staged(parts, (points - centre) * scale, centre, scale, see_through, notes + describe(left_out))


def load(request: dict[str, Any], scratch: Path) -> tuple[list[Part], list[str], list[str]]:
    """Copies of the surfaces that the file shows, the names of those that it hides, and the importer's notes.

    The scene is left empty: no rigs, animation, lights or helpers.
    """
    notes = import_model(request, scratch)
    bpy.data.batch_remove(bpy.data.actions)
    origin = bring_to_origin()
    surfaces: dict[tuple, Surface] = {}
    parts: dict[tuple[Surface, Matrix], Part] = {}
    faces, hidden = 0, []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        thing = instance.object
        if thing.type != "MESH" or not instance.show_self or not thing.data.polygons:
            continue
        if any(one and (one.hide_render or HIDDEN in one) for one in (thing, instance.parent)):
            hidden.append(thing.name)
            continue
        faces += len(thing.data.loops) - 2 * len(thing.data.polygons)
        if faces > (most := request["max_faces"]):
            raise Unusable(f"has over {most:,} faces. Simplify it, or raise max_faces.", over_limit=True)
        materials = tuple(slot.material and slot.material.original for slot in thing.material_slots)
        key = thing.data.as_pointer(), materials
        if key not in surfaces:
            mesh = thing.data.copy()
            for slot, material in enumerate(materials):
                mesh.materials[slot] = material
            surfaces[key] = Surface(mesh)
        matrix = np.array(instance.matrix_world, float)
        matrix[:3, 3] += origin
        # A copy in the very same place would only shadow the first.
        parts[surfaces[key], instance.matrix_world.copy().freeze()] = Part(thing.name, surfaces[key], matrix)
    bpy.data.batch_remove([thing for thing in bpy.data.objects if thing != bpy.context.scene.camera])
    if not parts:
        no_faces = "has no faces: it is empty, damaged, or only points and lines. Export it as a mesh."
        raise Unusable(INVISIBLE if hidden else no_faces)
    if not np.isfinite(world_points(list(parts.values()))).all():
        raise Unusable("has coordinates that are not numbers. Export it again.")
    return list(parts.values()), hidden, notes


def bring_to_origin() -> np.ndarray:
    """Blender would round the positions of a far parent's children. Returns where the origin now is."""
    bpy.context.view_layer.update()
    things = [thing for thing in bpy.context.scene.objects if thing != bpy.context.scene.camera]
    places = np.array([thing.matrix_world.translation for thing in things if thing.type == "MESH"]).reshape(-1, 3)
    if not len(places) or np.abs(origin := np.median(places, axis=0).astype(np.float32)).max() <= FAR:
        return np.zeros(3)
    root = bpy.data.objects.new("origin", None)
    root.location = -origin
    bpy.context.scene.collection.objects.link(root)
    for thing in things:
        thing.parent = thing.parent or root
    return origin


def rounding_step(parts: list[Part]) -> float:
    """The step between 32-bit coordinates where most of the vertices are, as a share of the whole's size."""
    part = max(parts, key=lambda part: len(part.surface.used))
    step = np.spacing(np.median(np.abs(part.surface.used), axis=0)).max() * np.abs(part.matrix[:3, :3]).max()
    size = np.ptp(world_points(parts), axis=0).max()
    # With no size, it was either rounded to a point or never had one.
    return step / size if size else step


def load_at_origin(
    request: dict[str, Any], scratch: Path, rounded: list[Part]
) -> tuple[list[Part], list[str], list[str]] | None:
    """Read a copy whose vertices all are moved alike. That keeps the shape if their meshes are turned alike."""
    if not all(np.allclose(part.matrix[:3, :3], rounded[0].matrix[:3, :3]) for part in rounded):
        return None
    if not (copy := copy_at_origin(Path(request["path"]), scratch)):
        return None
    bpy.data.batch_remove([*bpy.data.meshes, *bpy.data.materials, *bpy.data.images])
    parts, hidden, notes = load(request | {"path": str(copy)}, scratch)
    offset = middle(world_points(rounded)) - middle(world_points(parts))
    for part in parts:
        part.matrix[:3, 3] += offset
    return parts, hidden, notes


def upright(imported_up: str, up: str | None, front: str | None) -> np.ndarray:
    """The turn that takes these axes of the file, such as "-y", to +Z and to −Y."""

    def direction(axis: str) -> np.ndarray:
        return np.array(IMPORTED_AXES[imported_up]["xyz".index(axis[-1])]) * (-1 if axis[0] == "-" else 1)

    above = direction(up or imported_up)
    # Without a front, the least turn that stands it up.
    ahead = direction(front) if front else np.array([0, 0, above[1]] if above[1] else [0, -1, 0])
    if above @ ahead:
        raise Unusable(f"cannot have {up or imported_up} up and {front} in front. Set up and front to different axes.")
    turn = np.eye(4)
    turn[:3, :3] = np.cross(above, ahead), -ahead, above
    return turn


def middle(points: np.ndarray) -> np.ndarray:
    return (points.min(axis=0) + points.max(axis=0)) / 2


def framing(points: np.ndarray, radius: float | None) -> tuple[np.ndarray, float]:
    """The centre of the bounding box, and the scale that puts the farthest point at `radius`. None changes nothing."""
    centre = middle(points)
    if not (reach := float(np.linalg.norm(points - centre, axis=1).max())):
        raise Unusable("has no size. Export it again.")
    return (np.zeros(3), 1.0) if radius is None else (centre, radius / reach)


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
