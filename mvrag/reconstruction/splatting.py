"""Draws Gaussians as 3D Gaussian splatting does: with gsplat where it works, otherwise on the CPU's cores."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numba
import numpy as np

import mvrag_model
from mvrag.reconstruction.gaussians import Gaussians
from mvrag.store.workmap import core_count
from mvrag.views import Camera

# The constants of the original rasteriser, with which LGM was trained.
LOW_PASS = 0.3
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.99
MIN_TRANSMITTANCE = 1e-4
NEAR = 0.01


class Scene(NamedTuple):
    positions: np.ndarray  # [N, 3]
    axes: np.ndarray  # [N, 3, 3]: a column for each, as long as its standard deviation
    opacities: np.ndarray  # [N]
    colours: np.ndarray  # [N, 3]


Draw = Callable[[Scene, np.ndarray, float, int], np.ndarray]
"""A scene, its 4×4 transform to OpenCV's camera, the focal length and the size → [size, size, 5], times alpha."""


def render(gaussians: Gaussians, cameras: Sequence[Camera], size: int, draw: Draw | None = None) -> np.ndarray:
    """[views, size, size, 5]: straight RGB, alpha, and depth along the camera's axis (0 where empty)."""
    draw = draw or (draw_with_gsplat if gsplat_kernel() else draw_on_cpu)
    axes = gaussians.orientations.as_matrix() * gaussians.scales[:, None]
    parts = gaussians.positions, axes, gaussians.opacities, gaussians.colours
    scene = Scene(*(np.array(part, np.float32, order="C") for part in parts))

    def picture(camera: Camera) -> np.ndarray:
        world_to_opencv = np.linalg.inv(camera.camera_to_world * [1, -1, -1, 1]).astype(np.float32)
        sums = draw(scene, world_to_opencv, size / 2 / math.tan(math.radians(camera.fov) / 2), size)
        alpha = sums[..., 3:4]
        straight = sums / alpha.clip(min=1e-6)
        return np.dstack([straight[..., :3].clip(0, 1), alpha, straight[..., 4:]])

    with ThreadPoolExecutor(core_count()) as pool:
        return np.stack(list(pool.map(picture, cameras)))


@cache
def gsplat_kernel() -> Callable[..., Any] | None:
    """None unless gsplat is installed, has a GPU, and its CUDA code is built, which it attempts on this import."""
    if not find_spec("gsplat"):
        return None
    if mvrag_model.best_device()[0].type != "cuda":
        return None
    try:
        from gsplat import rasterization
        from gsplat.cuda._backend import _C
    except ImportError, RuntimeError, OSError:
        return None
    return rasterization if _C is not None else None


def draw_with_gsplat(scene: Scene, view: np.ndarray, focal: float, size: int) -> np.ndarray:
    import torch

    kernel = gsplat_kernel()
    assert kernel
    device, _ = mvrag_model.best_device()
    intrinsics = np.array([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]], np.float32)
    positions, axes, opacities, colours, views, lenses = (
        torch.from_numpy(part).to(device) for part in (*scene, view[None], intrinsics[None])
    )
    sums, alpha, _ = kernel(
        means=positions,
        quats=None,
        scales=None,
        covars=axes @ axes.mT,
        opacities=opacities,
        colors=colours,
        viewmats=views,
        Ks=lenses,
        width=size,
        height=size,
        near_plane=NEAR,
        eps2d=LOW_PASS,
        render_mode="RGB+D",
    )
    return torch.cat([sums[0, ..., :3], alpha[0], sums[0, ..., 3:]], dim=-1).cpu().numpy()


def draw_on_cpu(scene: Scene, view: np.ndarray, focal: float, size: int) -> np.ndarray:
    turn = np.ascontiguousarray(view[:3, :3])
    # einsum, since BLAS would start threads of its own in each of ours.
    local = np.einsum("ij,nj->ni", turn, scene.positions) + view[:3, 3]
    order = local[:, 2].argsort(kind="stable")
    order = order[(local[order, 2] > NEAR) & (scene.opacities[order] > MIN_ALPHA)]
    sums = np.zeros((size, size, 5), np.float32)
    _blend(sums, order, local, turn, scene.axes, scene.opacities, scene.colours, focal)
    return sums


@numba.njit(cache=True, nogil=True)
def _blend(
    sums: np.ndarray,
    order: np.ndarray,
    local: np.ndarray,
    turn: np.ndarray,
    axes: np.ndarray,
    opacities: np.ndarray,
    colours: np.ndarray,
    focal: float,
) -> None:
    """Lays each Gaussian behind those before it. `local` holds their positions in the camera's frame."""
    size = len(sums)
    middle, limit = (size - 1) / 2, 1.3 * size / 2 / focal
    for index in order:
        depth, opacity = local[index, 2], opacities[index]
        slope_x, slope_y = local[index, 0] / depth, local[index, 1] / depth
        # The covariance in pixels, from each axis as the camera sees it.
        xx, xy, yy = LOW_PASS, 0.0, LOW_PASS
        for axis in range(3):
            x = y = z = 0.0
            for part in range(3):
                length = axes[index, part, axis] * focal / depth
                x, y, z = x + turn[0, part] * length, y + turn[1, part] * length, z + turn[2, part] * length
            x -= min(max(slope_x, -limit), limit) * z
            y -= min(max(slope_y, -limit), limit) * z
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        determinant = xx * yy - xy * xy
        # The squared distance, in standard deviations, at which alpha falls to its minimum.
        edge = 2 * math.log(opacity / MIN_ALPHA)
        centre_x, reach_x = slope_x * focal + middle, math.sqrt(edge * xx)
        centre_y, reach_y = slope_y * focal + middle, math.sqrt(edge * yy)
        for row in range(max(0, math.ceil(centre_y - reach_y)), min(size, math.floor(centre_y + reach_y) + 1)):
            for column in range(max(0, math.ceil(centre_x - reach_x)), min(size, math.floor(centre_x + reach_x) + 1)):
                transmittance = 1 - sums[row, column, 3]
                x, y = column - centre_x, row - centre_y
                squared = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant
                if transmittance > MIN_TRANSMITTANCE and squared <= edge:
                    weight = transmittance * min(MAX_ALPHA, opacity * math.exp(-squared / 2))
                    for channel in range(3):
                        sums[row, column, channel] += weight * colours[index, channel]
                    sums[row, column, 3] += weight
                    sums[row, column, 4] += weight * depth
