"""Reading a model file into the scene, and checking the files that it pulls in."""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy
from colours import show_vertex_colours
from gltf_files import GltfDocument, decompress
from PIL import Image, UnidentifiedImageError
from unusable import Unusable, check_pixels

# The value is a byte in a binary file, and a digit in a text.
FBX_UP_AXIS = re.compile(rb'(?:\0UpAxisS.{16,40}?S\0{4}I|"UpAxis",[^\n]*, *)([\x00-\x020-2])', re.DOTALL)
COLLADA_UP_AXIS = re.compile(rb"<up_axis>\s*([XYZ])_UP")


def import_model(request: dict[str, Any], scratch: Path) -> list[str]:
    """Returns what the user should know about how it was read. Each note continues the file's name."""
    shutil.rmtree(folder := scratch / "model", ignore_errors=True)
    folder.mkdir()
    read(request, folder)
    check_textures(Path(request["root"]), request["max_texture_pixels"])
    for mesh in bpy.data.meshes:
        show_vertex_colours(mesh)
    return []


def read(request: dict[str, Any], folder: Path) -> None:
    name, path, root = request["path"], Path(request["path"]), Path(request["root"])
    try:
        match path.suffix.lower():
            case ".glb" | ".gltf":
                gltf = GltfDocument(path, request["files"])
                decompress(gltf, request["max_texture_pixels"])
                name = str(gltf.write(folder))
                bpy.ops.import_scene.gltf(filepath=name, disable_bone_shape=True, import_pack_images=False)
            case ".obj":
                bpy.ops.wm.obj_import(filepath=name)
            case ".fbx":
                bpy.ops.import_scene.fbx(filepath=name, use_anim=False, use_image_search=False)
            case ".stl":
                bpy.ops.wm.stl_import(filepath=name)
            case ".ply":
                bpy.ops.wm.ply_import(filepath=name, forward_axis="NEGATIVE_Z", up_axis="Y")
            case ".dae":
                import_with_assimp(path)
            case _:
                check_usd_references(path, root)
                bpy.ops.wm.usd_import(
                    filepath=name, import_lights=False, import_volumes=False, create_world_material=False
                )
    except (RuntimeError, ValueError) as error:
        causes = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        cause = causes[-1].removeprefix("Error: ").strip(" .")[:200]
        raise Unusable(f"cannot be read ({cause}). Export or download it again.") from error


def import_with_assimp(path: Path) -> None:
    program = Path(sys.executable).with_name("assimp")
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder, "model.glb")
        result = subprocess.run([program, "export", path, converted, "-tri", "-embtex"], capture_output=True)
        if result.returncode:
            raise Unusable("cannot be read. Export or download it again.")
        bpy.ops.import_scene.gltf(filepath=str(converted), disable_bone_shape=True)


def check_usd_references(path: Path, root: Path) -> None:
    bpy.utils.expose_bundled_modules()
    from pxr import Ar, UsdUtils

    layers, assets, missing = UsdUtils.ComputeAllDependencies(str(path))
    # Shaders of other renderers are often named and not shipped, and Blender has no use for them.
    if missing := [name for name in missing if not name.rstrip("]").endswith(".mdl")]:
        raise Unusable(f"needs {Path(missing[0]).name!r}, which is missing. Export it again with its textures.")
    for name in [*(layer.realPath for layer in layers), *assets]:
        package, _ = Ar.SplitPackageRelativePathOuter(name)
        if Path(package).resolve() != path.resolve():
            check_reference(Path(package), root)


def check_reference(file: Path, root: Path) -> None:
    if not os.path.isfile(file):  # noqa: PTH113  Path.is_file raises on a name that is too long.
        raise Unusable(f"needs {file.name!r}, which is missing. Put it where the model expects it.")
    if not file.resolve().is_relative_to(root):
        raise Unusable(f"refers to {file.name!r}, outside its source folder. Move it inside, or embed it.")


def check_textures(root: Path, max_pixels: int) -> None:
    """Cycles would paint a missing or broken texture magenta."""
    for image in bpy.data.images:
        if image.type != "IMAGE" or not image.users:
            continue
        file = Path(bpy.path.abspath(image.filepath))
        if not image.packed_file:
            check_reference(file, root)
        Image.MAX_IMAGE_PIXELS = None
        try:
            with Image.open(io.BytesIO(image.packed_file.data) if image.packed_file else file) as picture:
                width, height = picture.size
                # Both find a truncated file without the cost of decoding it in full.
                if picture.format == "PNG":
                    picture.verify()
                elif width * height <= max_pixels:
                    picture.draft(None, (1, 1))
                    picture.load()
        except (UnidentifiedImageError, NotImplementedError):
            # Blender reads more formats than Pillow, such as OpenEXR.
            width, height = image.size
        except (OSError, SyntaxError, ValueError):
            width = height = 0
        if not width:
            raise Unusable(f"has a damaged texture, {image.name!r}. Export or download it again.")
        check_pixels(width, height, max_pixels)


def file_up_axis(path: Path) -> str:
    """The axis of the file that the import turned to Z: x, y or z."""
    match path.suffix.lower():
        case ".stl" | ".3ds":
            return "z"
        case ".fbx" if stated := FBX_UP_AXIS.search(path.read_bytes()):
            return "xyz"[stated[1][0] & 3]
        case ".dae" if stated := COLLADA_UP_AXIS.search(path.read_bytes()):
            return stated[1].decode().lower()
        case ".usdz":
            from pxr import Usd, UsdGeom

            stage = Usd.Stage.Open(str(path), Usd.Stage.LoadNone)
            return UsdGeom.GetStageUpAxis(stage).lower()
    return "y"
