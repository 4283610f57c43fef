"""Loads LGM, frames the views as it expects them, and puts its Gaussians back into the cameras' world."""

import json
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
import torch
from PIL import ImageOps
from safetensors import SafetensorError
from safetensors.torch import load_file

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import WHITE
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP, Gaussians
from mvrag.reconstruction.lgm_network import LGM, LGMConfig
from mvrag.reconstruction.pictures import View, depths, half_width, ray_directions, to_array, to_image
from mvrag.reconstruction.weights import WEIGHTS_FILE, find_weights
from mvrag.views import Camera
from mvrag_model.backgrounds import on_background
from mvrag_model.cameras import orthogonal_azimuths
from mvrag_model.devices import on_best_device
from mvrag_model.memory import if_memory_runs_out

DISTANCE = 1.5
FOV = 49.1
FILL = 0.8


def load_lgm(source: str) -> LGM:
    """A config.json beside the weights describes a model of another size than the published one."""
    weights = find_weights(source)
    config = weights.with_name("config.json")
    try:
        stored = json.loads(config.read_bytes()) if config.is_file() else {}
        with torch.device("meta"):
            model = LGM(LGMConfig(**{f.name: stored[f.name] for f in fields(LGMConfig) if f.name in stored}))
        model.load_state_dict(load_file(weights), assign=True)
    except (SafetensorError, RuntimeError, ValueError, TypeError) as error:
        reason = " ".join(str(error).split())[:160]
        raise MVRAGError(f"{weights} is not an LGM checkpoint ({reason}). Use {WEIGHTS_FILE}.") from error
    return on_best_device("LGM", model, halved=True)


def lgm_cameras(elevation: float) -> list[Camera]:
    return [Camera(elevation, azimuth, DISTANCE, FOV) for azimuth in orthogonal_azimuths(0)]


def plucker_rays(cameras: Sequence[Camera], size: int) -> np.ndarray:
    """[views, 6, size, size]: moment and direction of the ray through each pixel's centre, with Y up."""
    centres = (np.indices((size, size)).T + 0.5) / size
    to_y_up = Y_UP_TO_Z_UP.as_matrix()
    rays = []
    for camera in cameras:
        directions = ray_directions(camera, centres) @ to_y_up
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        moments = np.cross(camera.camera_to_world[:3, 3] @ to_y_up, directions)
        rays.append(np.concatenate([moments, directions], axis=-1))
    return np.stack(rays).transpose(0, 3, 1, 2).astype(np.float32)


def quarter_turns(views: Sequence[View]) -> list[View]:
    """The views at azimuths 0°, 90°, 180° and 270°, at the height of the first."""
    chosen = []
    for azimuth in orthogonal_azimuths(0):
        wanted = replace(views[0].camera, azimuth=azimuth).camera_to_world[:3, 2]
        cosines = [view.camera.camera_to_world[:3, 2] @ wanted for view in views]
        if max(cosines) < np.cos(np.radians(2)):
            raise Rejected("LGM needs four views 90° apart at one height, while reconstruction.method=fit takes any")
        chosen.append(views[cosines.index(max(cosines))])
    return chosen


def framing(views: Sequence[View]) -> tuple[np.ndarray, float]:
    """One centre and one half-width for all views, in which the widest outline fills 80% of the frame."""
    shown = [view for view in views if view.shows_object]
    boxes = []
    for view in shown:
        covered = np.argwhere(view.picture[..., 3] > 0.5)[:, ::-1]
        fractions = np.array([covered.min(0), covered.max(0) + 1]) / len(view.picture)
        boxes.append((fractions - 0.5) * [2, -2] * half_width(view.camera))
    picture_axes = np.concatenate([view.camera.camera_to_world[:3, :2].T for view in shown])
    centre = np.linalg.lstsq(picture_axes, np.mean(boxes, axis=1).ravel())[0]
    return centre, abs(np.array(boxes) - (picture_axes @ centre).reshape(-1, 1, 2)).max() / FILL


def framed_on_white(view: View, centre: np.ndarray, reach: float, size: int) -> np.ndarray:
    pixels = len(view.picture)
    # The centre looks larger from a camera that it is nearer to.
    side = pixels * reach / half_width(view.camera) * view.camera.distance / depths(view.camera, centre)
    corner = view.camera.project(centre[None], pixels)[0] - side / 2
    margin = int(side) + 1
    padded = ImageOps.expand(on_background(to_image(view.picture), WHITE), margin, WHITE)
    return to_array(padded.resize((size, size), box=(*(corner + margin), *(corner + margin + side))))


@torch.inference_mode()
def predict_gaussians(model: LGM, views: Sequence[View]) -> Gaussians:
    """The view at azimuth 0° shows the front."""
    views, size = quarter_turns(views), model.config.input_size
    centre, reach = framing(views)
    pictures = np.stack([framed_on_white(view, centre, reach, size) for view in views]).transpose(0, 3, 1, 2)
    cameras = lgm_cameras(views[0].camera.elevation)
    with if_memory_runs_out("LGM", "set reconstruction.method=fit"):
        predicted = model(torch.from_numpy(pictures), torch.from_numpy(plucker_rays(cameras, size)))
    if not all(part.isfinite().all() for part in predicted):
        raise MVRAGError(f"LGM's output is not finite. Check that reconstruction.lgm is an intact {WEIGHTS_FILE}.")
    gaussians = Gaussians(*(part.cpu().numpy() for part in predicted))
    return gaussians.moved(Y_UP_TO_Z_UP, centre, reach / half_width(cameras[0])).visible()
