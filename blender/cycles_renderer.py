"""One request, from a model file to its pictures, through BlenderProc."""

import math
from pathlib import Path
from typing import Any

import blenderproc as bproc
import bpy
import numpy as np
import scene
from edges import smooth_edges
from mathutils import Matrix
from PIL import Image
from unusable import Unusable

# Beyond the object's outline, for rounding.
MARGIN_PIXELS = 2
# The denoiser leaves alpha alone, so transparent materials need more samples.
SEE_THROUGH_SAMPLES = 32


def choose_device(threads: int, only_cpu: bool) -> str:
    """A GPU where there is one. Returns its kind, such as OPTIX, or CPU."""
    bpy.context.scene.render.engine = "CYCLES"
    bproc.renderer.set_cpu_threads(threads)
    bproc.renderer.set_render_devices(use_only_cpu=only_cpu)
    preferences = bpy.context.preferences.addons["cycles"].preferences
    # BlenderProc enables the CPU beside the GPU, which then waits for it on every small picture.
    for device in preferences.devices:
        device.use &= device.type != "CPU"
    # A GPU's first picture can take minutes of compilation, which must not count against an object's timeout.
    bproc.camera.set_resolution(4, 4)
    bproc.renderer.set_max_amount_of_samples(1)
    bpy.context.scene.cycles.use_denoising = False
    bpy.ops.render.render()
    return preferences.compute_device_type if bpy.context.scene.cycles.device == "GPU" else "CPU"


def configure(size: int, samples: int, denoise: bool) -> None:
    bproc.camera.set_resolution(size, size)
    bproc.renderer.set_max_amount_of_samples(samples)
    bproc.renderer.set_noise_threshold(0)
    bproc.renderer.toggle_light_tree(False)
    bproc.renderer.set_light_bounces(diffuse_bounces=4, glossy_bounces=4, transparent_max_bounces=64)
    bproc.renderer.set_output_format("TARGA_RAW", enable_transparency=True)
    bpy.context.scene.render.use_persistent_data = True
    # An even sky is found by any ray, so every shadow ray can go to the sun.
    bpy.context.scene.world.cycles.sampling_method = "NONE"
    cycles = bpy.context.scene.cycles
    # Each pixel is the mean over its own square: sharp, and less noisy at edges than a wide filter.
    cycles.pixel_filter_type = "BOX"
    # The automatic pattern is blue noise: the easiest to denoise, but the grainiest if it stays.
    cycles.sampling_pattern = "AUTOMATIC" if denoise else "TABULATED_SOBOL"
    cycles.use_denoising = denoise
    cycles.denoising_prefilter = "FAST"
    cycles.denoising_quality = "FAST"
    cycles.denoising_use_gpu = cycles.device == "GPU"


def aim(view: dict[str, Any], points: np.ndarray, size: int) -> None:
    """Place the camera, and confine tracing and denoising to the rectangle that the object covers."""
    pose = np.array(view["camera_to_world"])
    camera, settings = bpy.context.scene.camera, bpy.context.scene.render
    camera.matrix_world = Matrix(pose)
    camera.data.angle = math.radians(view["fov"])
    local = (points - pose[:3, 3]) @ pose[:3, :3]
    depth = -local[:, 2:]
    camera.data.clip_start, camera.data.clip_end = np.abs(depth).max() * np.array([1e-3, 2])
    settings.use_border = bool(depth.min() > 0)
    if settings.use_border:
        seen = 0.5 + local[:, :2] / depth / (2 * math.tan(camera.data.angle / 2))
        margin = MARGIN_PIXELS / size
        settings.border_min_x, settings.border_min_y = np.clip(seen.min(axis=0) - margin, 0, 1 - margin)
        settings.border_max_x, settings.border_max_y = np.clip(seen.max(axis=0) + margin, margin, 1)


def render(request: dict[str, Any], scratch: Path) -> dict[str, Any]:
    # Cycles knows the textures that it keeps by their address, and would put them on the next object.
    bpy.context.scene.render.use_persistent_data = False
    bproc.clean_up(clean_up_camera=True)
    staged = scene.build(request, scratch)
    if "triangles_file" in request:
        np.save(request["triangles_file"], staged.triangles())
        return {}
    samples = max(request["samples"], SEE_THROUGH_SAMPLES if staged.is_see_through else 1)
    configure(request["size"], samples, request["denoise"])

    pictures = []
    for view in request["views"]:
        aim(view, staged.points, request["size"])
        bpy.context.scene.frame_start, bpy.context.scene.frame_end = 0, 1
        bproc.renderer.render(str(scratch), "view_", output_key=None, load_keys=set(), return_data=False, verbose=True)
        pictures.append(np.array(Image.open(scratch / "view_0000.tga")))
    if not any(picture[..., 3].any() for picture in pictures):
        raise Unusable(scene.INVISIBLE)
    for view, picture in zip(request["views"], pictures, strict=True):
        if request["denoise"]:
            smooth_edges(picture)
        picture[picture[..., 3] == 0] = 0
        Image.fromarray(picture).save(view["file"], compress_level=3)
    return {"centre": staged.centre.tolist(), "scale": staged.scale, "notes": staged.notes}
