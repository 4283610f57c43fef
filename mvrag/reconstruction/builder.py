"""Views in; meshes, a splat, novel views, a turntable and a viewer page out."""

import base64
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from PIL import Image
from scipy.spatial.transform import Rotation

from mvrag.common import Rejected
from mvrag.config import ReconstructionSettings
from mvrag.reconstruction.exporters import node_name, to_glb, write_meshes
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP, Gaussians, write_ply
from mvrag.reconstruction.inputs import read_given_views
from mvrag.reconstruction.mesh import TexturedMesh, textured_mesh
from mvrag.reconstruction.pictures import View, to_array, to_image
from mvrag.reconstruction.reconstructors import RECONSTRUCTORS, reconstructor_for
from mvrag.reconstruction.solving import Solution, solve
from mvrag.reconstruction.splatting import render
from mvrag.reconstruction.turning import facing_front
from mvrag.views import Camera, write_views

NOVEL_VIEWS = 18
# The turntable has a frame for each novel view and one between each two.
FRAMES = 2 * NOVEL_VIEWS
TURN_MILLISECONDS = 3600
POOR_AGREEMENT = 0.6
SMALLEST_TEXTURE = 64

log = logging.getLogger(__name__)


class AssetBuilder:
    def __init__(self, settings: ReconstructionSettings) -> None:
        self.settings = settings
        if settings.method != "auto":
            RECONSTRUCTORS.named(settings.method)  # A wrong name fails before any views are made.
        # Remembered, so that a hub that is out of reach is asked only once.
        self.reconstructor_for = cache(partial(reconstructor_for, settings))

    def build(self, views_dir: Path, out_dir: Path, title: str | None = None, file: str = "") -> dict[str, Any]:
        """Writes model.glb, splat.ply, turntable.webp, viewer.html, novel/ and cutouts/ into `out_dir`.

        With a `file` such as car.fbx, the mesh is that file, and the others are car.splat.ply and so on.
        """
        settings = self.settings
        given = read_given_views(views_dir, settings.elevation)
        cutouts, cameras, front = given.cutouts, given.cameras, given.front
        reconstructor = self.reconstructor_for(cutouts[0].width)
        method = reconstructor.settings.method
        views, start = facing_front(list(map(View, map(to_array, cutouts), cameras, strict=True)), front)
        try:
            solution = solve(reconstructor, views)
        except Rejected as error:
            raise Rejected(f"Cannot reconstruct {views_dir}: {error}. Try another seed or prompt.") from error

        gaussians = solution.gaussians
        turn = Y_UP_TO_Z_UP.inv() * Rotation.from_euler("z", start - front, degrees=True)
        levels = self.levels_of_detail(solution)
        shift, scale = standing(turn.apply(levels[0].vertices), settings.height)
        levels = [level.moved(turn, shift, scale) for level in levels]

        circle = novel_cameras(cameras[0], front, FRAMES)
        turned = [replace(camera, azimuth=camera.azimuth - start) for camera in circle]
        pictures = render(gaussians, turned, settings.render_size)
        frames = [to_image(picture[..., :4]) for picture in pictures]

        title = views_dir.resolve().name if title is None else title
        model = out_dir / (file or "model.glb")
        prefix = f"{model.stem}." if file else ""
        write_views(out_dir / f"{prefix}cutouts", cutouts, cameras, front)
        write_views(out_dir / f"{prefix}novel", frames[::2], circle[::2], front, method=method)
        write_turntable(out_dir / f"{prefix}turntable.webp", frames)
        write_ply(gaussians.moved(turn, shift, scale), out_dir / f"{prefix}splat.ply")
        page = viewer_page(to_glb(levels[0], node_name(title), settings.material), title, model.stem, method)
        (out_dir / f"{prefix}viewer.html").write_text(page, encoding="utf-8", errors="replace")
        write_meshes(levels, model, node_name(title), settings)
        agreement = self.agreement(gaussians, views)
        if agreement < POOR_AGREEMENT:
            log.warning("The shape fits the views in %s poorly (IoU %.2f): see their cut-outs.", views_dir, agreement)
        return {
            "method": method,
            "faces": len(levels[0].faces),
            "gaussians": len(gaussians),
            "extent": np.ptp(levels[0].vertices, axis=0).round(4).tolist(),
            "input_iou": round(agreement, 4),
        }

    def levels_of_detail(self, solution: Solution) -> list[TexturedMesh]:
        settings, mesh_of = self.settings, partial(textured_mesh, solution.surface, solution.paint)
        levels = [mesh_of(settings.faces, settings.texture_size, settings.tolerance)]
        for number in range(settings.lods):
            # Halved at every other level, so that a triangle keeps about as many texels.
            texture_size = max(SMALLEST_TEXTURE, settings.texture_size // 2 ** (number // 2 + 1))
            levels.append(mesh_of(len(levels[-1].faces) // 2, texture_size))
        return levels

    def agreement(self, gaussians: Gaussians, views: Sequence[View]) -> float:
        """Silhouette IoU with the input views. It is low when they contradict each other."""
        # In a smaller picture the Gaussians' least width would swell the outline.
        size = max(128, self.settings.render_size)
        drawn = render(gaussians, [view.camera for view in views], size)[..., 3] > 0.5
        given = np.stack([to_array(to_image(view.picture[..., 3]).resize((size, size))) for view in views]) > 0.5
        return int((drawn & given).sum()) / max(1, int((drawn | given).sum()))


def standing(points: np.ndarray, height: float | None) -> tuple[np.ndarray, float]:
    """The shift and the scale that give Y-up points that height, and put the origin under their middle."""
    low, high = points.min(0), points.max(0)
    if height and high[1] - low[1] < 1e-6 * (high - low).max():
        raise Rejected("The shape is flat, so it cannot be given a height. Leave reconstruction.height out.")
    scale = height / (high[1] - low[1]) if height else 1.0
    return -scale * np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2]), scale


def novel_cameras(like: Camera, front_azimuth: float, count: int = NOVEL_VIEWS) -> list[Camera]:
    """A circle at the height and distance of `like`, starting at the front."""
    return [replace(like, azimuth=(front_azimuth + 360 * step / count) % 360) for step in range(count)]


def write_turntable(path: Path, frames: Sequence[Image.Image]) -> None:
    duration = TURN_MILLISECONDS // len(frames)
    frames[0].save(path, append_images=frames[1:], duration=duration, quality=70, alpha_quality=50, method=2)


def viewer_page(glb: bytes, title: str, stem: str, method: str) -> str:
    """A page that holds a GLB and lets it be turned by hand, with no network."""
    template = Template(files(__package__).joinpath("viewer.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(glb=base64.b64encode(glb).decode(), title=title, stem=stem, method=method)
