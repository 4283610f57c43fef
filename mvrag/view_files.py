"""Reads views however a program saved them: a folder of pictures, with or without cameras, or a sheet of four."""

import logging
import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import IMAGE_SUFFIXES, load_image, read_rgba
from mvrag.views import CAMERAS_FILE, Camera, read_cameras
from mvrag_model.cameras import VIEW_COUNT, orthogonal_azimuths

# For views that come without cameras: the lens that LGM expects.
DISTANCE, FOV = 1.5, 49.1
# The object's own sides, in the order in which a growing azimuth shows them.
SIDES = ["front", "left", "back", "right"]
# Across and down. MV-RAG's own script saves the last: a row for each of five seeds.
LAYOUTS = [(4, 1), (1, 4), (2, 2), (4, 5)]
# As a share of a view's side.
WIDEST_GUTTER = 0.15
# In levels of 255: what JPEG leaves of one flat colour.
SAME_COLOUR = 16
SMALLEST = 16

log = logging.getLogger(__name__)


class ViewSet(NamedTuple):
    images: list[Image.Image]
    """Squares of one size: RGBA if they have transparency, otherwise RGB."""
    cameras: list[Camera]
    front: float


def read_views(source: Path, elevation: float) -> ViewSet:
    """Views without cameras are four, 90° apart at `elevation`, and start at the front."""
    if not source.exists():
        raise Rejected(f"{source} does not exist. Give a folder of views, or one picture that holds four.")
    files, posed = picture_files(source), (source / CAMERAS_FILE).exists()
    cameras, front = [Camera(elevation, azimuth, DISTANCE, FOV) for azimuth in orthogonal_azimuths(0)], 0.0
    if posed or (not files and any(source.glob(f"*/{CAMERAS_FILE}"))):
        try:
            cameras, front = read_cameras(source)
        except MVRAGError as error:
            raise Rejected(str(error)) from error
    if not cameras:
        raise Rejected(f"{source / CAMERAS_FILE} lists no views. Remove it, if they are four views 90° apart.")

    stems = [f"view_{index}" for index in range(len(cameras))]
    ours = [file for stem in stems for file in _named(files, stem)[:1]]
    if len(ours) == len(cameras):
        files = ours
    if len(files) == len(cameras):
        images = [_read(file) for file in files]
    elif len(files) == 1 and len(cameras) == VIEW_COUNT and not ours:
        images = _split(_read(files[0]), files[0])
    else:
        missing = next(stem for stem in stems if not _named(files, stem))
        remedy = f"Keep {len(cameras)}, or name them view_0.png to {stems[-1]}.png"
        other = "" if posed else f"; another number of views needs a {CAMERAS_FILE}"
        raise Rejected(f"{source} has {len(files)} pictures and no {missing}.png. {remedy}{other}.")

    # A stated field of view could be that of either side of a picture that is not square.
    if len({image.size for image in images}) > 1 or any(
        min(image.size) < SMALLEST or (posed and image.width != image.height) for image in images
    ):
        sizes = ", ".join(f"{image.width}×{image.height}" for image in images)
        raise Rejected(f"The views of {source} are {sizes}. Give squares of one size, {SMALLEST} px or more.")
    return ViewSet([_squared(image) for image in images], cameras, front)


def picture_files(source: Path) -> list[Path]:
    """In the order of the sides that their names give, or else of the numbers."""
    if source.is_file():
        return [source]
    visible = (file for file in source.iterdir() if not file.name.startswith("."))
    return sorted((file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES), key=_order)


def _order(file: Path) -> list[str]:
    """A side counts as its number, and 90 comes before 180."""
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", file.name).lower())
    return [(str(SIDES.index(part)) if part in SIDES else part).zfill(20) for part in parts]


def _named(files: list[Path], stem: str) -> list[Path]:
    return sorted((file for file in files if file.stem == stem), key=lambda file: file.suffix != ".png")


def _read(file: Path) -> Image.Image:
    image = load_image(file)
    rgba = read_rgba(file)
    return rgba if rgba.getchannel("A").getextrema() != (255, 255) else image


def _squared(image: Image.Image) -> Image.Image:
    if image.width == image.height:
        return image
    pixels, side = np.asarray(image), max(image.size)
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    square = Image.new(image.mode, (side, side), tuple(np.median(rim, axis=0).astype(int)))
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square


def _split(sheet: Image.Image, file: Path) -> list[Image.Image]:
    # Times alpha, since what is transparent may have any colour.
    pixels = np.asarray(sheet.convert("RGBA").convert("RGBa")).astype(np.int16)
    cells = _between_gutters(pixels) or _side_by_side(pixels)
    if not cells:
        problem = f"{file} ({sheet.width}×{sheet.height}) is not four squares in a row, a column or a 2×2 grid."
        raise Rejected(f"{problem} Save each of the views as a picture of its own, in one folder.")
    lefts, tops, side = cells
    if len(lefts) * len(tops) > VIEW_COUNT:
        log.warning("%s holds %d rows of views. The first is used: crop it to use another.", file, len(tops))
    views = [sheet.crop((x, y, x + side, y + side)) for y, x in product(tops, lefts)][:VIEW_COUNT]
    opaque = sheet.mode == "RGBA" and all(view.getchannel("A").getextrema() == (255, 255) for view in views)
    return [view.convert("RGB") for view in views] if opaque else views


type _Cells = tuple[list[int], list[int], int]
"""The left edges, the top edges and the side of a sheet's views."""


def _differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return abs(one - other).max(-1) > SAME_COLOUR


def _between_gutters(pixels: np.ndarray) -> _Cells | None:
    """Where lines of another colour than the views' background run around or between them."""
    for colour in pixels[0, 0], pixels[len(pixels) // 2, pixels.shape[1] // 2]:
        drawn = _differ(pixels, colour)
        columns, rows = (
            np.flatnonzero(np.diff(drawn.mean(axis) > 0.3, prepend=False, append=False)).reshape(-1, 2)
            for axis in (0, 1)
        )
        if (len(columns), len(rows)) not in LAYOUTS:
            continue
        sides = np.diff(np.concatenate([columns, rows]))
        pitch = np.concatenate([np.diff(columns[:, 0]), np.diff(rows[:, 0])]).max()
        if np.ptp(sides) <= 2 + 0.01 * pitch and pitch <= (1 + WIDEST_GUTTER) * sides.min():
            return columns[:, 0].tolist(), rows[:, 0].tolist(), int(sides.min())
    return None


def _side_by_side(pixels: np.ndarray) -> _Cells | None:
    """Evenly spread squares, which centres the views of a strip even if it has gutters that cannot be seen."""
    height, width, _ = pixels.shape
    for across, down in LAYOUTS:
        side = height if down == 1 else width // across
        lefts, tops = (
            np.linspace(0, length - side, count).round().astype(int).tolist()
            for length, count in ((width, across), (height, down))
        )
        strip = 1 in (across, down)
        if abs(width * down / (height * across) - 1) <= (WIDEST_GUTTER / 2 if strip else 0.01) and side >= SMALLEST:
            cut = _cuts_an_object(pixels, tops, side) or _cuts_an_object(pixels.swapaxes(0, 1), lefts, side)
            return None if cut and not strip else (lefts, tops, side)
    return None


def _cuts_an_object(pixels: np.ndarray, tops: list[int], side: int) -> bool:
    """Whether something runs on from one row of views into the next, as in a single view that is no sheet."""
    for top in tops[1:]:
        above, below = pixels[top - 1], pixels[top]
        crossing = ~_differ(above, below) & _differ(above, pixels[0]) & _differ(below, pixels[-1])
        # A gutter runs the whole length.
        if 0.1 * side < crossing.sum() < 0.95 * len(crossing):
            return True
    return False
