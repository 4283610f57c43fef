"""Collada and 3DS, which Blender does not read, turned into glTF by the Open Asset Import Library."""

import ctypes
import os
import re
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

from gltf_files import GltfDocument
from side_files import SideFiles

# Triangulate, sort by primitive, make texture coordinates, and apply their transforms.
STEPS = 0x8 | 0x8000 | 0x40000 | 0x80000
# Under this name, Blender keeps the colours and leaves the materials alone.
COLOURS = "_COLOURS"
SET_NUMBER = re.compile(rb"""(<input\s[^>]*?)\bset=["'](\d+)["']([^>]*>)""")
SEE_THROUGH_TEXTURE = re.compile(rb"<transparent[^>]*>\s*<texture")


@cache
def assimp_library() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    """With the options of an import."""
    library = ctypes.CDLL(str(min(Path(sysconfig.get_path("platlib"), "cmeel.prefix/lib").glob("libassimp.*"))))
    library.aiImportFileExWithProperties.restype = library.aiCreatePropertyStore.restype = ctypes.c_void_p
    library.aiGetErrorString.restype = ctypes.c_char_p
    options = ctypes.c_void_p(library.aiCreatePropertyStore())
    library.aiSetImportPropertyInteger(options, b"IMPORT_NO_SKELETON_MESHES", 1)
    return library, options


def convert(path: Path, sides: SideFiles, folder: Path) -> GltfDocument:
    content, first_set = path.read_bytes(), 0
    if path.suffix.lower() == ".dae":
        # Assimp 6.0 loses texture coordinates, or crashes, unless their sets count from 0. 3ds Max counts from 1.
        first_set = min((int(tag[2]) for tag in SET_NUMBER.finditer(content) if b"TEXCOORD" in tag[0]), default=0)
        content = SET_NUMBER.sub(rb"\1\3", content)
    (source := folder / f"model{path.suffix}").write_bytes(content)
    write_glb(source, folder / "converted.glb")

    gltf = GltfDocument(folder / "converted.glb", sides)
    gltf.tree.pop("animations", None)
    for image in gltf.tree.get("images", []):
        if "uri" in image:
            sides.named[image["uri"]] = sides.closest(image["uri"])
    has_cutouts = bool(SEE_THROUGH_TEXTURE.search(content))
    materials = gltf.tree["materials"] = [plain(one, first_set, has_cutouts) for one in gltf.tree.get("materials", [])]
    for primitive in (primitive for mesh in gltf.tree.get("meshes", []) for primitive in mesh["primitives"]):
        if "COLOR_0" in (attributes := primitive["attributes"]):
            attributes[COLOURS] = attributes.pop("COLOR_0")
        # Assimp can keep a third texture coordinate, which glTF does not allow.
        for array in (gltf.tree["accessors"][index] for name, index in attributes.items() if "TEXCOORD" in name):
            if array["type"] == "VEC3":
                array["type"], gltf.tree["bufferViews"][array["bufferView"]]["byteStride"] = "VEC2", 12
        texture = materials[primitive["material"]]["pbrMetallicRoughness"].get("baseColorTexture")
        if texture and f"TEXCOORD_{texture['texCoord']}" not in attributes:
            texture["texCoord"] = 0
    return gltf


def write_glb(source: Path, target: Path) -> None:
    library, options = assimp_library()
    if not (scene := ctypes.c_void_p(library.aiImportFileExWithProperties(os.fsencode(source), STEPS, None, options))):
        raise ValueError(library.aiGetErrorString().decode(errors="replace") or "Assimp finds no mesh in it")
    failed = library.aiExportScene(scene, b"glb2", os.fsencode(target), 0)
    library.aiReleaseImport(scene)
    if failed:
        raise ValueError("Assimp finds it inconsistent")


def plain(material: dict[str, Any], first_set: int, has_cutouts: bool) -> dict[str, Any]:
    """Assimp's version has highlights that wash the colour out. Neither format has a metal or a front side."""
    surface = material.get("pbrMetallicRoughness", {})
    *colour, alpha = surface.get("baseColorFactor", [1, 1, 1, 1])
    # Many exporters write transparency for opacity, and nobody exports what cannot be seen.
    alpha = alpha or 1
    if texture := surface.get("baseColorTexture"):
        colour, texture["texCoord"] = [1, 1, 1], max(0, texture.get("texCoord", 0) - first_set)
    surface |= {"baseColorFactor": [*colour, alpha], "metallicFactor": 0, "roughnessFactor": 0.5}
    mode = "BLEND" if alpha < 1 or (texture and has_cutouts) else "OPAQUE"
    kept = {key: material[key] for key in ("name", "emissiveFactor", "emissiveTexture") if key in material}
    if "emissiveTexture" in kept:
        kept |= {"emissiveFactor": [1, 1, 1], "emissiveTexture": {"index": kept["emissiveTexture"]["index"]}}
    return kept | {"pbrMetallicRoughness": surface, "alphaMode": mode, "doubleSided": True}
