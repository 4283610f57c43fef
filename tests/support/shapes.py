"""Painted shapes, and glTF files of them."""

import json
import struct

import numpy as np
import trimesh
from trimesh.visual.material import PBRMaterial

GREY, RED = (120, 120, 120, 255), (200, 20, 20, 255)


def paint(mesh, colour=GREY, texture=None, **more):
    material = PBRMaterial(baseColorFactor=colour, baseColorTexture=texture, metallicFactor=0, **more)
    mesh.visual = trimesh.visual.TextureVisuals(uv=mesh.vertices[:, [0, 2]] / mesh.scale + 0.5, material=material)
    return mesh


def box(size, at=(0, 0, 0), colour=GREY, **more):
    return paint(trimesh.creation.box(size).apply_translation(at), colour, **more)


def sheet(width, height=0.0, colour=GREY, **more):
    corners = np.array([(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)]) * width / 2 + (0, height, 0)
    return paint(trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)]), colour, **more)


def ball(radius, colour=GREY, inside_out=False, **more):
    mesh = trimesh.creation.icosphere(2, radius)
    if inside_out:
        mesh.invert()
    return paint(mesh, colour, **more)


def toy():
    """One unit tall, with Y up."""
    return [box((0.6, 0.8, 0.5), (0, 0.4, 0), RED), box((0.3, 0.2, 0.3), (0, 0.9, 0), (20, 20, 200, 255))]


def write_glb(path, meshes, edit=lambda tree: None):
    content = trimesh.Scene(meshes).export(file_type="glb")
    end = 20 + struct.unpack_from("<I", content, 12)[0]
    edit(tree := json.loads(content[20:end]))
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    path.write_bytes(struct.pack("<4s3I4s", b"glTF", 2, len(content) - end + 20 + len(text), len(text), b"JSON"))
    with path.open("ab") as file:
        file.write(text + content[end:])
    return path
