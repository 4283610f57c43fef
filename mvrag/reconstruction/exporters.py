"""Writes a textured mesh as GLB, USDZ, FBX, OBJ or STL. It arrives in glTF's axes and in metres."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import regex
from anyascii import anyascii
from trimesh import Scene, Trimesh
from trimesh.exchange.obj import export_obj
from trimesh.visual import TextureVisuals
from trimesh.visual.material import Material, PBRMaterial, SimpleMaterial

from mvrag.common import one_line
from mvrag.config import ReconstructionSettings
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP
from mvrag.reconstruction.mesh import TexturedMesh
from mvrag.rendering.worker import BlenderWorker

UNLIT = "KHR_materials_unlit"
# Blender cuts a name at 255 bytes, and a letter has up to four.
NAME_LENGTH = 60


def node_name(title: str) -> str:
    return one_line(title)[:NAME_LENGTH].strip() or "object"


def plain_name(name: str) -> str:
    """For a file that another refers to. OBJ has no quoting, and its readers split at spaces."""
    return regex.sub(r"[^\w.-]+|^[.-]", "_", name)


def write_meshes(levels: Sequence[TexturedMesh], path: Path, name: str, settings: ReconstructionSettings) -> None:
    """In the format of `path` and in those of the settings. After car.glb come car.lod1.glb and so on."""
    suffixes = [
        path.suffix,
        *(f".{one}" for one in dict.fromkeys(settings.formats) if f".{one}" != path.suffix.lower()),
    ]
    # Blender starts only if a format needs it.
    with BlenderWorker(threads=1) as blender:
        blender.only_cpu = True
        for suffix, (number, level) in product(suffixes, enumerate(levels)):
            file = path.with_suffix(f".lod{number}{suffix}" if number else suffix)
            write_mesh(level, file, f"{name}_LOD{number}" if number else name, settings.material, blender)


def write_mesh(mesh: TexturedMesh, path: Path, name: str, material: str, blender: BlenderWorker) -> None:
    match path.suffix.lower():
        case ".glb":
            path.write_bytes(to_glb(mesh, name, material))
        case ".obj":
            write_obj(mesh, path, name)
        case ".stl":
            # STL states no axes, and its readers take Z for up.
            Trimesh(Y_UP_TO_Z_UP.apply(mesh.vertices), mesh.faces, process=False).export(path, file_type="stl")
        case _:
            write_through_blender(mesh, path, name, blender)


def write_through_blender(mesh: TexturedMesh, path: Path, name: str, blender: BlenderWorker) -> None:
    in_ascii = plain_name(anyascii(name))[:NAME_LENGTH] or "object"
    with tempfile.TemporaryDirectory(prefix="mvrag-export-") as scratch:
        source, target = Path(scratch, f"{in_ascii}.glb"), Path(scratch, f"model{path.suffix.lower()}")
        source.write_bytes(to_glb(mesh, name))
        blender.convert(source, target)
        shutil.move(target, path)


def with_material(mesh: TexturedMesh, material: Material) -> Trimesh:
    visual = TextureVisuals(mesh.uv, material)
    return Trimesh(mesh.vertices, mesh.faces, vertex_normals=mesh.normals, visual=visual, process=False)


def to_glb(mesh: TexturedMesh, name: str, material: str = "matte") -> bytes:
    def finish(gltf: dict[str, Any]) -> None:
        # Named here, since some names have a meaning in trimesh's scene graph.
        gltf["nodes"], gltf["scenes"] = [{"name": name, "mesh": 0}], [{"nodes": [0]}]
        gltf["meshes"][0]["name"] = gltf["images"][0]["name"] = name
        if material == "unlit":
            gltf["extensionsUsed"] = [UNLIT]
            gltf["materials"][0]["extensions"] = {UNLIT: {}}

    # Not metallic, as glTF's default is: that would hide the colours.
    paint = PBRMaterial(name=name, baseColorTexture=mesh.texture, metallicFactor=0.0, roughnessFactor=1.0)
    return Scene(with_material(mesh, paint)).export(file_type="glb", include_normals=True, tree_postprocessor=finish)


def write_obj(mesh: TexturedMesh, path: Path, name: str) -> None:
    """With a .mtl and a .png beside it."""
    white, black = [255, 255, 255, 255], [0, 0, 0, 255]
    material = SimpleMaterial(mesh.texture, diffuse=white, ambient=white, specular=black, glossiness=0.0)
    material.name = plain_name(path.stem)
    shown = with_material(mesh, material)
    # In OBJ, these start a comment and continue a line.
    shown.metadata["name"] = re.sub(r"[#\\]", "_", name)
    text, side_files = export_obj(
        shown, include_normals=True, return_texture=True, mtl_name=f"{material.name}.mtl", header=None
    )
    path.write_bytes(text.encode())
    for file, content in side_files.items():
        path.with_name(file).write_bytes(content)
