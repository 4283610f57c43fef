"""Plain Cycles on one object, in a process of its own: the baseline and the reference of rendering.py.

It runs in the worker's environment and builds the worker's scene, so that only the way of rendering differs.
"""

import json
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

sys.path.insert(0, str(Path(__file__).parents[1] / "blender"))


def main(kind: str, request: dict[str, Any], scratch: Path) -> None:
    bpy.utils.expose_bundled_modules()
    import scene

    stage = bpy.context.scene
    bpy.data.batch_remove([thing for thing in stage.objects if thing != stage.camera])
    scene.build(request, scratch)

    stage.render.engine = "CYCLES"
    stage.render.threads_mode, stage.render.threads = "FIXED", 1
    stage.render.resolution_x = stage.render.resolution_y = request["size"]
    stage.render.film_transparent = True
    cycles = stage.cycles
    cycles.pixel_filter_type = "BOX"
    if kind == "baseline":
        # The settings of Objaverse-XL's script, but for its pixel filter, which does not antialias.
        cycles.samples, cycles.use_denoising = 128, True
        cycles.diffuse_bounces = cycles.glossy_bounces = 1
        cycles.transparent_max_bounces = cycles.transmission_bounces = 3
    else:
        # The low threshold spares little but the empty background.
        cycles.samples, cycles.use_denoising, cycles.adaptive_threshold, cycles.seed = 256, False, 0.001, 1
        cycles.adaptive_min_samples = 32

    for view in request["views"]:
        stage.camera.matrix_world = Matrix(view["camera_to_world"])
        stage.camera.data.angle = math.radians(view["fov"])
        stage.render.filepath = view["file"]
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], json.load(sys.stdin), Path(folder))
