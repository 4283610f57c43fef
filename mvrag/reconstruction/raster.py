"""Draws a mesh's depth, for telling what a camera sees."""

import math

import numba
import numpy as np

from mvrag.reconstruction.pictures import depths
from mvrag.views import Camera


def depth_map(points: np.ndarray, faces: np.ndarray, camera: Camera, size: int) -> np.ndarray:
    """[size, size]: the depth of the nearest face at each pixel's centre, and infinity where there is none."""
    nearness = np.zeros((size, size))
    _fill(nearness, camera.project(points, size) - 0.5, 1 / depths(camera, points), np.asarray(faces, np.int64))
    with np.errstate(divide="ignore"):
        return 1 / nearness


@numba.njit(cache=True, nogil=True)
def _fill(nearest: np.ndarray, pixels: np.ndarray, nearness: np.ndarray, faces: np.ndarray) -> None:
    """The inverse of depth is what varies evenly across a triangle in the picture."""
    last = len(nearest) - 1
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = pixels[a, 0], pixels[a, 1], pixels[b, 0], pixels[b, 1], pixels[c, 0], pixels[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0 or min(nearness[a], nearness[b], nearness[c]) <= 0:
            continue
        for y in range(max(0, math.ceil(min(ay, by, cy))), min(last, math.floor(max(ay, by, cy))) + 1):
            for x in range(max(0, math.ceil(min(ax, bx, cx))), min(last, math.floor(max(ax, bx, cx))) + 1):
                of_b = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area
                of_c = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area
                of_a = 1 - of_b - of_c
                if min(of_a, of_b, of_c) >= -1e-9:
                    nearest[y, x] = max(nearest[y, x], of_a * nearness[a] + of_b * nearness[b] + of_c * nearness[c])
