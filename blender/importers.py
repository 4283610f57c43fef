"""Reading a model file into the scene, Z up and in its own colours."""

import os
import re
import shutil
import struct
from pathlib import Path
from typing import Any

import assimp
import bpy
from colours import show_vertex_colours, unmapped_textures
from gltf_files import GltfDocument, decompress
from gltf_nodes import settle_nodes
from meshes import values_of
from pxr import Ar, Tf, Usd, UsdGeom, UsdUtils
from scans import import_ply, import_stl
from side_files import SideFiles
from textures import check_textures, choose_opacity_channels
from unusable import Unusable

# The value is a byte in a binary file, and a digit in a text.
FBX_UP_AXIS = re.compile(rb'(?:\0UpAxisS.{4,40}?S\0{4}I|"UpAxis",[^\n]*, *)([\x00-\x020-2])', re.DOTALL)
FBX_HEADER = struct.Struct("<7s16xI")
COLLADA_UP_AXIS = re.compile(rb"<up_axis>\s*([XYZ])_UP")
# These say how vertex colours and a material combine.
EXPLICIT_FORMATS = ".glb", ".gltf", ".usdz"
OBJ_DEFAULT = "faces with no usemtl"
COLOURED_VERTEX = re.compile(rb"\nv(?:[ \t]++[^\s#]++){6}")
PLAIN_VERTEX = re.compile(rb"(\nv(?:[ \t]++\S++){3})(?:[ \t]++-?nan)*+[ \t]*+(?=[\r\n])")


def import_model(request: dict[str, Any], scratch: Path) -> list[str]:
    """Returns what the user should know about how it was read. Each note continues the file's name."""
    shutil.rmtree(folder := scratch / "model", ignore_errors=True)
    folder.mkdir()
    path, sides = Path(request["path"]), SideFiles(request["side_files"], folder)
    try:
        read(path, request, sides, folder)
    except (RuntimeError, ValueError, LookupError, TypeError, struct.error, Tf.ErrorException) as error:
        causes = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        cause = "".join(causes[-1:]).removeprefix("Error: ").replace(f"{folder}/", "").strip(" .\t")[:200]
        if extension := re.match(r"Extension (\S+) is not available", cause):
            raise Unusable(f"needs the extension {extension[1]}, which Blender lacks. Export it without.") from error
        raise Unusable(f"cannot be read ({cause}). Export or download it again.") from error
    notes = request["notes"] + check_textures(sides, request["max_texture_pixels"])
    if path.suffix.lower() in (".obj", ".fbx"):
        choose_opacity_channels()
    for mesh in bpy.data.meshes:
        show_vertex_colours(mesh, tint_materials=path.suffix.lower() not in EXPLICIT_FORMATS)
    if any(map(unmapped_textures, bpy.data.meshes)):
        notes.append("has a texture on a part with no texture coordinates, which takes one colour from it")
    return list(dict.fromkeys(notes))


def read(path: Path, request: dict[str, Any], sides: SideFiles, folder: Path) -> None:
    match path.suffix.lower():
        case ".glb" | ".gltf":
            gltf = GltfDocument(path, sides)
            decompress(gltf, request["max_texture_pixels"])
            settle_nodes(gltf.tree)
            import_gltf(gltf, folder)
        case ".dae" | ".3ds":
            import_gltf(assimp.convert(path, sides, folder), folder)
            for mesh in bpy.data.meshes:
                # The files hold sRGB, and glTF is linear.
                if layer := mesh.color_attributes.get(assimp.COLOURS):
                    layer.data.foreach_set("color_srgb", values_of(layer.data, "color", "f4", 4).ravel())
        case ".obj":
            import_obj(path, request["materials"], sides, folder)
        case ".fbx":
            import_fbx(path, sides, folder)
        case ".stl":
            import_stl(path)
        case ".ply":
            import_ply(path, sides)
        case ".usdz":
            import_usdz(path)


def import_gltf(gltf: GltfDocument, folder: Path) -> None:
    bpy.ops.import_scene.gltf(filepath=str(gltf.write(folder)), disable_bone_shape=True, import_pack_images=False)


def import_obj(path: Path, materials: dict[str, list], sides: SideFiles, folder: Path) -> None:
    """From a copy, which has one library of our own making and names no other."""
    lines = []
    for name, statements in materials.items():
        lines.append(f"newmtl {name or OBJ_DEFAULT}")
        lines += [f"{statement} {sides.place(side)}" if side else statement for statement, side in statements]
    (folder / "model.mtl").write_bytes(os.fsencode("\n".join([*lines, ""])))
    first_line = f"usemtl {OBJ_DEFAULT}\n".encode() if "" in materials else b"\n"
    content = b"".join([first_line, path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"mtllib", b"#"), b"\n"])
    if COLOURED_VERTEX.search(content):
        # Blender drops all the colours of a part in which one vertex has none.
        content = PLAIN_VERTEX.sub(rb"\1 .9 .9 .9", content)
    (folder / "model.obj").write_bytes(content)
    bpy.ops.wm.obj_import(filepath=str(folder / "model.obj"))


def import_fbx(path: Path, sides: SideFiles, folder: Path) -> None:
    # In an empty folder the importer finds no texture, and leaves each name as it was written.
    (link := folder / "model.fbx").symlink_to(path)
    bpy.ops.wm.fbx_import(filepath=str(link), use_anim=False)
    for image in [image for image in bpy.data.images if image.type == "IMAGE"]:
        if not image.packed_file:
            image.filepath = sides.place(sides.closest(image.filepath))
        # The importer names a colour space only for what it finds.
        image.colorspace_settings.name = image.colorspace_settings.name or "sRGB"
    with path.open("rb") as file:
        magic, version = FBX_HEADER.unpack(file.read(FBX_HEADER.size))
    if magic == b"Kaydara" and version < 6000:
        # The importer takes everything in the oldest files for hidden.
        for thing in bpy.data.objects:
            thing.hide_viewport = False


def import_usdz(path: Path) -> None:
    layers, assets, missing = UsdUtils.ComputeAllDependencies(str(path))
    # Shaders of other renderers are often named and not shipped, and Blender has no use for them.
    if missing := [name for name in missing if not name.rstrip("]").endswith(".mdl")]:
        raise Unusable(f"needs {Path(missing[0]).name!r}, which is missing. Export it again with its textures.")
    for name in [*(layer.realPath for layer in layers), *assets]:
        package = Path(Ar.SplitPackageRelativePathOuter(name)[0])
        if package.resolve() != path.resolve():
            raise Unusable(f"refers to {package.name!r}, outside its package. Pack it again with usdzip.")
    bpy.ops.wm.usd_import(filepath=str(path), import_lights=False, import_volumes=False, create_world_material=False)


def file_up_axis(path: Path) -> str:
    """The axis of the file that the import turned to Z: x, y or z."""
    match path.suffix.lower():
        case ".stl" | ".3ds":
            return "z"
        case ".fbx":
            stated = FBX_UP_AXIS.search(path.read_bytes())
            return "xyz"[stated[1][0] & 3] if stated else "z"
        case ".dae" if stated := COLLADA_UP_AXIS.search(path.read_bytes()):
            return stated[1].decode().lower()
        case ".usdz":
            stage = Usd.Stage.Open(str(path), Usd.Stage.LoadNone)
            return UsdGeom.GetStageUpAxis(stage).lower()
    return "y"
