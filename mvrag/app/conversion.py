"""A finished GLB in another format, made when it is first asked for."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import trimesh

from mvrag.reconstruction.exporters import node_name, write_mesh
from mvrag.reconstruction.mesh import TexturedMesh
from mvrag.rendering.worker import BlenderWorker


def convert(glb: Path, target: Path, title: str) -> None:
    """A target such as model.obj.zip gets model.obj with its side files."""
    [loaded] = trimesh.load_scene(glb, process=False).geometry.values()
    arrays = map(np.asarray, (loaded.vertices, loaded.vertex_normals, loaded.faces, loaded.visual.uv))
    vertices, normals, faces, uv = arrays
    mesh = TexturedMesh(vertices, normals, faces, uv, loaded.visual.material.baseColorTexture)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".converting-") as scratch, BlenderWorker(1) as blender:
        blender.only_cpu = True
        made = Path(scratch, "files", target.name.removesuffix(".zip"))
        made.parent.mkdir()
        write_mesh(mesh, made, node_name(title), "matte", blender)
        if target.suffix == ".zip":
            made = Path(shutil.make_archive(str(Path(scratch, "packed")), "zip", made.parent))
        made.replace(target)
