"""Recognises an object that was exported again, from its renders, whatever their cameras.

Renders are centred and scaled alike. If two views show one shape, the planes through both cameras that touch one
outline also touch the other (epipolar tangency). Colours then tell apart objects of the same outline.
"""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.common.images import read_rgba
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.views import Camera, read_cameras, view_path

VIEWS, CORNERS, TRACED_SIZE, LEVELS = 6, 32, 192, 6
_ANGLES = np.arange(CORNERS) * 2 * np.pi / CORNERS
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# Formats disagree on which way is up, and which is forward.
_AXES = [
    np.eye(3)[list(order)] * signs
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
TURNS = np.array([axes for axes in _AXES if np.linalg.det(axes) > 0], np.float32)
# Mean gaps between the outlines, as shares of the object's diameter.
MAX_GAP, MAX_UNPAINTED_GAP = 0.015, 0.006
# The overlaps of two palettes between which the gap that is allowed grows from none to MAX_GAP.
OVERLAPS = (0.9, 0.98)
_OUTLINES = VIEWS * (1 + CORNERS) * 3


def describe(store: Path, render: str) -> np.ndarray:
    """For each view its camera's position and the rays to its outline's corners, then the palette."""
    folder = store / render
    cameras, _ = read_cameras(folder)
    views = [read_rgba(view_path(folder, index)) for index in range(min(VIEWS, len(cameras)))]
    outlines = np.resize([_outline(view, camera) for view, camera in zip(views, cameras, strict=False)], _OUTLINES)
    return np.concatenate([outlines, _palette(views)], dtype=np.float32)


def _outline(view: Image.Image, camera: Camera) -> np.ndarray:
    alpha = np.asarray(view.getchannel("A").resize((TRACED_SIZE, TRACED_SIZE), Image.Resampling.BILINEAR))
    inside = alpha >= 0.4 * alpha.max()
    rows = np.flatnonzero(inside.any(1))
    ends = np.concatenate([inside[rows].argmax(1), TRACED_SIZE - 1 - inside[rows, ::-1].argmax(1)])
    points = (np.stack([ends, np.tile(rows, 2)], 1) + 0.5) / TRACED_SIZE * 2 - 1
    corners = points[(points @ _DIRECTIONS).argmax(0)] * [1, -1] * np.tan(np.radians(camera.fov) / 2)
    pose = camera.camera_to_world
    return np.vstack([pose[:3, 3], np.pad(corners, ((0, 0), (0, 1)), constant_values=-1) @ pose[:3, :3].T])


def _palette(views: list[Image.Image]) -> np.ndarray:
    """Whether it is unpainted, then its colours, and those of an export that took linear values for sRGB."""
    pixels = np.concatenate([np.asarray(view.resize((48, 48), Image.Resampling.NEAREST)) for view in views]).reshape(
        -1, 4
    )
    colours = pixels[pixels[:, 3] >= 0.8 * pixels[:, 3].max(), :3] / np.float32(255)
    unpainted = np.percentile(np.ptp(colours, axis=1), 99) < 0.02 and np.median(colours) > 0.5
    # The light is not darkened, and leaves a surface about this much of its brightness.
    lit = 0.9
    return np.concatenate([[unpainted], _histogram(colours), _histogram(np.minimum(1, lit * (colours / lit) ** 2.2))])


def _histogram(colours: np.ndarray) -> np.ndarray:
    """Soft, and as square roots, so that the product of two is their overlap."""
    red, green, blue = np.maximum(0, 1 - np.abs(colours.T[..., None] * (LEVELS - 1) - np.arange(LEVELS)))
    counts = (red[:, :, None] * green[:, None]).reshape(len(colours), -1).T @ blue
    return np.sqrt(counts.ravel() / len(colours))


def match(these: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """For each of these objects, the row of an original that it is a copy of, or -1."""
    found = np.full(len(these), -1)
    shapes = originals[:, :_OUTLINES].reshape(-1, VIEWS, 1 + CORNERS, 3)
    palettes = originals[:, _OUTLINES + 1 :].reshape(len(originals), 2, -1)
    for row, one in enumerate(these):
        # STL has no colours, so an unpainted object is judged by its shape alone, and more strictly.
        unpainted = np.maximum(one[_OUTLINES], originals[:, _OUTLINES]) > 0
        products = palettes @ one[_OUTLINES + 1 :].reshape(2, -1).T
        # Two darkened palettes say nothing new.
        overlaps = products.reshape(-1, 4)[:, :3].max(1)
        limits = np.where(unpainted, MAX_UNPAINTED_GAP, np.interp(overlaps, OVERLAPS, (0, MAX_GAP)))
        turned = one[:_OUTLINES].reshape(VIEWS, -1, 3) @ TURNS[:, None]
        others, turns = np.nonzero(np.outer(limits, np.ones(len(TURNS))))
        # Two views of each rule out nearly every pair.
        for views, slack in (2, 3), (VIEWS, 1):
            near = _gaps(turned[turns, :views], shapes[others, :views]) <= slack * limits[others]
            others, turns = others[near], turns[near]
        found[row] = others[0] if len(others) else -1
    return found


def _gaps(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Two of [pairs, views, 1 + CORNERS, 3] → [pairs]: the mean gap over each view of one with each of the other."""
    these, those = these[:, :, None], those[:, None]
    start = these[..., 0, :]
    line = those[..., 0, :] - start
    # Two cameras in one place have any line in common.
    line = np.where(
        np.linalg.norm(line, axis=-1, keepdims=True) < 1e-4, np.cross(start, np.arange(1, 4, dtype=np.float32)), line
    )
    line /= np.linalg.norm(line, axis=-1, keepdims=True)
    inward = (start * line).sum(-1, keepdims=True) * line - start
    reach = np.linalg.norm(inward, axis=-1)
    # No plane touches an object that the line passes through.
    clear = reach > 1.2 * OBJECT_RADIUS
    axes = np.stack([np.cross(line, inward), inward], -1)
    edges = []
    for rays in these[..., 1:, :], those[..., 1:, :]:
        along = rays @ axes
        angles = np.arctan2(along[..., 0], along[..., 1])
        edges.append(np.stack([angles.min(-1), angles.max(-1)]))
    gaps = np.abs(edges[0] - edges[1]).mean(0) * reach / (2 * OBJECT_RADIUS)
    counts = clear.sum((1, 2))
    return np.where(counts, (gaps * clear).sum((1, 2)) / np.maximum(1, counts), np.inf)
