"""Loads LGM, frames the views as it expects them, and puts its Gaussians back into the cameras' world."""

import json
from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from mvrag.common import MVRAGError
from mvrag.common.images import WHITE
from mvrag.reconstruction.gaussians import Y_UP_TO_Z_UP, Gaussians
from mvrag.reconstruction.lgm_network import LGM, LGMConfig
from mvrag.reconstruction.pictures import View, half_width, ray_directions, to_array, to_image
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


def object_square(picture: np.ndarray) -> tuple[np.ndarray, float]:
    """Centre (x, y) and side of the square that the object fills to 80%, as fractions of the picture."""
    covered = np.argwhere(picture[..., 3] > 0.5)[:, ::-1]
    if not len(covered):
        return np.full(2, 0.5), 1.0
    low, high = covered.min(0) / len(picture), (covered.max(0) + 1) / len(picture)
    return (low + high) / 2, (high - low).max() / FILL


def recentred_on_white(picture: np.ndarray, size: int) -> np.ndarray:
    centre, side = object_square(picture)
    corner = np.round((centre - side / 2) * len(picture))
    square = to_image(picture).crop((*corner, *(corner + round(side * len(picture)))))
    return to_array(on_background(square, WHITE).resize((size, size)))


@torch.inference_mode()
def predict_gaussians(model: LGM, views: Sequence[View]) -> Gaussians:
    """`views` are at azimuths 0°, 90°, 180° and 270°, and the first shows the front."""
    size, camera = model.config.input_size, views[0].camera
    pictures = np.stack([recentred_on_white(view.picture, size) for view in views]).transpose(0, 3, 1, 2)
    cameras = lgm_cameras(camera.elevation)
    with if_memory_runs_out("LGM", "set reconstruction.method=fit"):
        predicted = model(torch.from_numpy(pictures), torch.from_numpy(plucker_rays(cameras, size)))
    if not all(part.isfinite().all() for part in predicted):
        raise MVRAGError(f"LGM's output is not finite. Check that reconstruction.lgm is an intact {WEIGHTS_FILE}.")
    gaussians = Gaussians(*(part.cpu().numpy() for part in predicted))

    # Undo the recentring, as far as one scale and one shift can.
    centres, sides = zip(*(object_square(view.picture) for view in views), strict=True)
    picture_axes = np.concatenate([view.camera.camera_to_world[:3, :2].T for view in views])
    offsets = (np.array(centres) - 0.5) * [2, -2] * half_width(camera)
    shift = np.linalg.lstsq(picture_axes, offsets.ravel())[0]
    return gaussians.moved(Y_UP_TO_Z_UP, shift, np.mean(sides) * half_width(camera) / half_width(cameras[0])).visible()
