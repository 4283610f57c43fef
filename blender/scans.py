"""PLY and STL. Blender's importers are the fastest, but drop textures and the colours of faces."""

import re
from pathlib import Path

import bpy
import numpy as np
from colours import new_matte_material
from plyfile import PlyData, PlyElement, PlyParseError
from side_files import SideFiles

CHANNELS = [("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b")]
COORDINATES = [("texture_u", "texture_v"), ("s", "t"), ("u", "v"), ("texture_s", "texture_t")]
TRIANGLE_LISTS = {"face": {"vertex_indices": 3, "vertex_index": 3, "texcoord": 6}}
UNREAD_COLOUR = re.compile(rb"property\s+\w+\s+(diffuse_red|r|u?short\s+red)\s|element\s+face\s.*\sred\s", re.DOTALL)
STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
STL_HEADER_BYTES, STL_FLAG = 84, 1 << 15


def import_ply(path: Path, sides: SideFiles) -> None:
    with path.open("rb") as file:
        header = file.read(2**20).partition(b"end_header")[0]
    if not (sides.found or UNREAD_COLOUR.search(header)) or b"tristrips" in header:
        bpy.ops.wm.ply_import(filepath=str(path), forward_axis="NEGATIVE_Z", up_axis="Y")
        return
    ply = read_ply(path, header)
    vertices, faces = ply["vertex"], ply["face"]
    lists = faces["vertex_indices" if "vertex_indices" in faces else "vertex_index"]
    sizes, corners = list_lengths(lists), flattened(lists)
    points = np.column_stack([vertices["x"], -vertices["z"].astype(float), vertices["y"]])
    mesh = add_mesh(path.stem, points, corners, sizes)

    on_faces, on_vertices = ply_colours(faces), ply_colours(vertices)
    # MeshLab can write both, and one of them is then an even grey.
    if on_faces is not None and (on_vertices is None or np.ptp(on_vertices) < 0.01):
        paint(mesh, np.repeat(on_faces, sizes, axis=0))
    elif on_vertices is not None:
        paint(mesh, on_vertices[corners])

    coordinates = columns(vertices, COORDINATES)
    if "texcoord" in faces:
        is_mapped = np.repeat(list_lengths(faces["texcoord"]) == 2 * sizes, sizes)
        coordinates = np.zeros((len(corners), 2))
        coordinates[is_mapped] = flattened(faces["texcoord"]).reshape(-1, 2)
    elif coordinates is not None:
        coordinates = coordinates[corners]
    if coordinates is not None and sides.found:
        mesh.uv_layers.new().uv.foreach_set("vector", coordinates.astype(np.float32).ravel())
        for side in sides.found:
            material, node = new_matte_material("texture", "ShaderNodeTexImage")
            node.image = bpy.data.images.new("texture", 1, 1)
            node.image.source, node.image.filepath = "FILE", sides.place(side)
            mesh.materials.append(material)
        if "texnumber" in faces:
            mesh.polygons.foreach_set("material_index", faces["texnumber"].clip(0).astype(np.int32))
    mesh.validate()
    mesh.shade_smooth() if "nx" in vertices else mesh.shade_flat()


def read_ply(path: Path, header: bytes) -> PlyData:
    if not header.isascii():
        # A texture's name may be in any encoding, and the reader takes only ASCII.
        content = path.read_bytes()
        path = Path(bpy.app.tempdir, "ascii.ply")
        path.write_bytes(re.sub(rb"[\x80-\xff]", b"_", header) + content[len(header) :])
    try:
        # Hundreds of times faster, where every face is a triangle.
        return PlyData.read(path, known_list_len=TRIANGLE_LISTS)
    except PlyParseError:
        try:
            return PlyData.read(path)
        except PlyParseError as error:
            raise ValueError(str(error)) from error


def list_lengths(lists: np.ndarray) -> np.ndarray:
    return np.full(len(lists), lists.shape[1]) if lists.ndim == 2 else np.fromiter(map(len, lists), int)


def flattened(lists: np.ndarray) -> np.ndarray:
    return lists.ravel() if lists.ndim == 2 else np.concatenate(lists)


def columns(element: PlyElement, choices: list) -> np.ndarray | None:
    names = next((names for names in choices if all(name in element for name in names)), None)
    return np.column_stack([element[name] for name in names]) if names else None


def ply_colours(element: PlyElement) -> np.ndarray | None:
    if (colours := columns(element, CHANNELS)) is None:
        return None
    brightest = colours.max()
    return colours / (65535 if brightest > 255 else 255 if brightest > 2 or colours.dtype.kind != "f" else 1)


def import_stl(path: Path) -> None:
    content = path.read_bytes()
    count = int.from_bytes(content[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    if count and len(content) == STL_HEADER_BYTES + count * STL_FACE.itemsize:
        faces = np.frombuffer(content, STL_FACE, offset=STL_HEADER_BYTES)
        if (colours := stl_colours(content[:STL_HEADER_BYTES], faces["colour"])) is not None:
            points, corners = np.unique(faces["corners"].reshape(-1, 3), axis=0, return_inverse=True)
            mesh = add_mesh(path.stem, points, corners.ravel(), np.full(count, 3))
            paint(mesh, np.repeat(colours, 3, axis=0))
            mesh.validate()
            mesh.shade_flat()
            return
    bpy.ops.wm.stl_import(filepath=str(path))


def stl_colours(header: bytes, words: np.ndarray) -> np.ndarray | None:
    """Five bits a channel. Materialise's files, which name a colour for the whole, reverse the order and the flag."""
    channels, is_flagged = (words[:, None] >> np.array([0, 5, 10]) & 31) / 31, words[:, None] >= STL_FLAG
    if whole := re.search(rb"COLOR=(...)", header, re.DOTALL):
        return np.where(is_flagged | (not words.any()), np.array(list(whole[1])) / 255, channels)
    return np.where(is_flagged, channels[:, ::-1], 0.9) if is_flagged.any() else None


def add_mesh(name: str, points: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> bpy.types.Mesh:
    if corners.min() < 0 or corners.max() >= len(points):
        raise ValueError("a face names a vertex that does not exist")
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    mesh.vertices.foreach_set("co", points.astype(np.float32).ravel())
    mesh.loops.add(len(corners))
    mesh.loops.foreach_set("vertex_index", corners.astype(np.int32))
    mesh.polygons.add(len(sizes))
    mesh.polygons.foreach_set("loop_start", (np.cumsum(sizes) - sizes).astype(np.int32))
    mesh.update(calc_edges=True)
    bpy.context.scene.collection.objects.link(bpy.data.objects.new(name, mesh))
    return mesh


def paint(mesh: bpy.types.Mesh, colours: np.ndarray) -> None:
    """`colours` is [corners, 3], in sRGB."""
    opaque = np.column_stack([colours, np.ones(len(colours))]).astype(np.float32)
    mesh.color_attributes.new("colours", "BYTE_COLOR", "CORNER").data.foreach_set("color_srgb", opaque.ravel())
