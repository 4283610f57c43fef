"""Four views in; a GLB, a splat, novel views, a turntable and a viewer page out."""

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
from trimesh import Trimesh

from mvrag.common import MVRAGError, Rejected
from mvrag.config import ReconstructionSettings
from mvrag.reconstruction.fusion import gaussians_of, surface_of
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP, Gaussians, write_ply
from mvrag.reconstruction.masks import cut_out
from mvrag.reconstruction.mesh import surfaces_of_mesh, textured_mesh
from mvrag.reconstruction.painting import Painter
from mvrag.reconstruction.pictures import View, to_array, to_image
from mvrag.reconstruction.reconstructors import RECONSTRUCTORS, Reconstructor, reconstructor_for
from mvrag.reconstruction.splatting import render
from mvrag.reconstruction.volume import Surface
from mvrag.views import Camera, four_views, read_cameras, write_views
from mvrag_model.cameras import VIEW_COUNT, orthogonal_azimuths

NOVEL_VIEWS = 18
# The turntable has a frame for each novel view and one between each two.
FRAMES = 2 * NOVEL_VIEWS
TURN_MILLISECONDS = 3600
POOR_AGREEMENT = 0.6

log = logging.getLogger(__name__)


class AssetBuilder:
    def __init__(self, settings: ReconstructionSettings) -> None:
        self.settings = settings
        if settings.method != "auto":
            RECONSTRUCTORS.named(settings.method)  # A wrong name fails before any views are made.
        # Remembered, so that a hub that is out of reach is asked only once.
        self.reconstructor_for = cache(partial(reconstructor_for, settings))

    def build(self, views_dir: Path, out_dir: Path, title: str | None = None) -> dict[str, Any]:
        """Writes model.glb, splat.ply, turntable.webp, viewer.html, novel/ and cutouts/ into `out_dir`."""
        settings = self.settings
        cameras, front = read_cameras(views_dir)
        cameras = cameras[:VIEW_COUNT]
        check_cameras(cameras, views_dir)
        cutouts = [cut_out(image) for image in read_pictures(views_dir)]
        reconstructor = self.reconstructor_for(cutouts[0].width)
        method = reconstructor.settings.method

        # Every method works in a world that is turned to put the most frontal view at azimuth 0°.
        first = round((front - cameras[0].azimuth) / 90) % VIEW_COUNT
        start = cameras[first].azimuth
        order = [index % VIEW_COUNT for index in range(first, first + VIEW_COUNT)]
        turned_views = zip(order, orthogonal_azimuths(0), strict=True)
        views = [View(to_array(cutouts[at]), replace(cameras[at], azimuth=azimuth)) for at, azimuth in turned_views]
        try:
            surface, paint, gaussians = _solve(reconstructor, views)
        except Rejected as error:
            raise Rejected(f"Cannot reconstruct {views_dir}: {error}. Try another seed or prompt.") from error

        mesh = textured_mesh(surface, paint, settings.faces, settings.texture_size)
        turn = Y_UP_TO_Z_UP.inv() * Rotation.from_euler("z", start - front, degrees=True)
        upright = turn.apply(mesh.vertices)
        shift = -(upright.min(0) + upright.max(0)) / 2
        glb = mesh.glb(turn, shift, settings.material == "unlit")

        circle = novel_cameras(cameras[0], front, FRAMES)
        turned = [replace(camera, azimuth=camera.azimuth - start) for camera in circle]
        pictures = render(gaussians, turned, settings.render_size)
        frames = [to_image(picture[..., :4]) for picture in pictures]

        write_views(out_dir / "cutouts", cutouts, cameras, front)
        write_views(out_dir / "novel", frames[::2], circle[::2], front, method=method)
        write_turntable(out_dir / "turntable.webp", frames)
        write_ply(gaussians.moved(turn, shift), out_dir / "splat.ply")
        (out_dir / "model.glb").write_bytes(glb)
        page = viewer_page(glb, views_dir.resolve().name if title is None else title, method)
        (out_dir / "viewer.html").write_text(page, encoding="utf-8", errors="replace")
        agreement = self.agreement(gaussians, views)
        if agreement < POOR_AGREEMENT:
            log.warning("The shape fits the views in %s poorly (IoU %.2f): see their cut-outs.", views_dir, agreement)
        return {
            "method": method,
            "faces": len(mesh.faces),
            "gaussians": len(gaussians),
            "extent": np.ptp(upright, axis=0).round(4).tolist(),
            "input_iou": round(agreement, 4),
        }

    def agreement(self, gaussians: Gaussians, views: Sequence[View]) -> float:
        """Silhouette IoU with the input views. It is low when they contradict each other."""
        size = self.settings.render_size
        drawn = render(gaussians, [view.camera for view in views], size)[..., 3] > 0.5
        given = np.stack([to_array(to_image(view.picture[..., 3]).resize((size, size))) for view in views]) > 0.5
        return int((drawn & given).sum()) / max(1, int((drawn | given).sum()))


def _solve(reconstructor: Reconstructor, views: Sequence[View]) -> tuple[Surface, Painter, Gaussians]:
    """Whichever form of the shape the reconstructor gives, with the other two."""
    shown = [view.shows_object for view in views]
    if not (any(shown[::2]) and any(shown[1::2])):
        raise Rejected("an object must stand out from the background in two neighbouring views")
    shape, resolution = reconstructor.solve(views), reconstructor.resolution(views)
    if isinstance(shape, Gaussians):
        paint = Painter(*surface_of(shape, views[0].camera, resolution))
        return paint.surface, paint, shape
    if isinstance(shape, Painter):
        surface, paint = shape.surface, shape
    elif isinstance(shape, Trimesh):
        surface, scattered = surfaces_of_mesh(shape, resolution)
        paint = Painter(scattered, views)
    else:
        remedy = "Return a Trimesh or Gaussians."
        raise MVRAGError(f"{reconstructor.settings.method} gave a {type(shape).__name__}. {remedy}")
    return surface, paint, gaussians_of(paint.surface, paint(paint.surface.points, paint.surface.normals))


def novel_cameras(like: Camera, front_azimuth: float, count: int = NOVEL_VIEWS) -> list[Camera]:
    """A circle at the height and distance of `like`, starting at the front."""
    return [replace(like, azimuth=(front_azimuth + 360 * step / count) % 360) for step in range(count)]


def check_cameras(cameras: Sequence[Camera], folder: Path) -> None:
    quarter_turns = len(cameras) == VIEW_COUNT and all(
        abs((camera.azimuth - azimuth + 180) % 360 - 180) < 1
        for camera, azimuth in zip(cameras, orthogonal_azimuths(cameras[0].azimuth), strict=True)
    )
    if not quarter_turns:
        raise Rejected(f"{folder} does not start with four views 90° apart. Use `mvrag render` or `mvrag generate`.")
    for camera in cameras:
        if not (0 < camera.fov <= 80 and 0 < camera.distance < np.inf and abs(camera.elevation) <= 75):
            remedy = "Use a fov up to 80°, a positive distance and an elevation within ±75°."
            raise Rejected(f"{folder} has {camera}. {remedy}")


def read_pictures(folder: Path) -> list[Image.Image]:
    try:
        images = four_views(folder)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise Rejected(f"Cannot read the views in {folder} ({error}). Render or generate them again.") from error
    if len({side for image in images for side in image.size}) > 1 or images[0].width < 16:
        sizes = ", ".join(f"{image.width}×{image.height}" for image in images)
        raise Rejected(f"The views in {folder} are {sizes}. Give four squares of one size, 16 px or more.")
    return images


def write_turntable(path: Path, frames: Sequence[Image.Image]) -> None:
    duration = TURN_MILLISECONDS // len(frames)
    frames[0].save(path, append_images=frames[1:], duration=duration, quality=70, alpha_quality=50, method=2)


def viewer_page(glb: bytes, title: str, method: str) -> str:
    """A page that holds a GLB and lets it be turned by hand, with no network."""
    template = Template(files(__package__).joinpath("viewer.html").read_text(encoding="utf-8"), autoescape=True)
    return template.render(glb=base64.b64encode(glb).decode(), title=title, method=method)
