"""Reading photos as a viewer shows them, and laying pictures out."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import pillow_heif
from PIL import Image, ImageCms, ImageOps

from mvrag.common.errors import Rejected
from mvrag_model.backgrounds import on_background

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".tif", ".tiff", ".gif", ".bmp"}
)
MAX_PIXELS = 150_000_000
WHITE = (255, 255, 255)
GREY = (128, 128, 128)
# Without this list Pillow would hand a disguised PostScript file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")
_JPEG_EXTRAS = {"exif", "xmp", "icc_profile"}
_JPEG_END = b"\xff\xd9"


class Unreadable(Rejected):
    """The fault lies with the disk or the permissions, so the next run tries again."""

    cached = False


def _open(source: str | Path | bytes) -> Image.Image:
    def file() -> Any:
        return io.BytesIO(source) if isinstance(source, bytes) else source

    try:
        return Image.open(file(), formats=[name for name in _FORMATS if name != "HEIF"])
    except Image.UnidentifiedImageError:
        # By its class, since registering the opener would change Pillow for the whole process.
        with suppress(SyntaxError):
            return pillow_heif.HeifImageFile(file())
        raise


def load_image(source: str | Path | bytes, *, at_least: int | None = None) -> Image.Image:
    """Any ordinary photo as an upright 8-bit sRGB image, with white behind transparent parts.

    `at_least` lets a JPEG decode at a fraction of its size, down to that many pixels a side.
    """
    name = "The picture" if isinstance(source, bytes) else str(source)
    try:
        with _open(source) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.mode in ("F", "I"):
                raise Rejected(f"{name} holds measurements with no set range of brightness. Export it in 8 or 16 bits.")
            if at_least:
                image.draft(None, (at_least, at_least))
            return _as_srgb(ImageOps.exif_transpose(_decoded(image, source)))
    except Image.UnidentifiedImageError as error:
        raise Rejected(f"{name} is not a picture. Use one of: {', '.join(_FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise Rejected(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except MemoryError, Rejected:
        raise
    except Exception as error:  # Each decoder has errors of its own.
        if isinstance(error, OSError) and error.errno:
            raise Unreadable(f"{name} cannot be read ({error.strerror}). Check the path and the disk.") from error
        raise Rejected(f"{name} cannot be read ({error}). Replace or remove it.") from error


def _decoded(image: Image.Image, source: str | Path | bytes) -> Image.Image:
    """Some cameras leave out a JPEG's end marker. Its picture is whole if bytes added before one change nothing."""
    try:
        image.load()
    except OSError as error:
        if error.errno or image.format not in ("JPEG", "MPO"):
            raise
        content = source if isinstance(source, bytes) else Path(source).read_bytes()
        ended = [content.removesuffix(b"\xff") + filler * 64 + _JPEG_END for filler in (b"\0", b"\xaa")]
        if _open(ended[0]).tobytes() != _open(ended[1]).tobytes():
            raise
        return _open(ended[0])
    return image


def is_plain_jpeg(content: bytes, max_side: int) -> bool:
    """Whether any decoder shows it as `load_image` does, with a shorter side of at most `max_side`."""
    if not content.startswith(b"\xff\xd8") or _JPEG_END not in content:
        return False
    with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
        return image.mode == "RGB" and min(image.size) <= max_side and not image.info.keys() & _JPEG_EXTRAS


def _as_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        import numpy as np

        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = on_background(image, WHITE)
    if profile and image.mode in ("RGB", "CMYK") and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    image = image.convert("RGB")
    image.info = {}
    return image


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """A camera puts one profile in every photo. Viewers also ignore one that does not fit the picture."""
    try:
        shared_by_threads = ImageCms.Flags.NOCACHE
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=shared_by_threads)
    except ImageCms.PyCMSError:
        return None


def read_rgba(path: Path) -> Image.Image:
    """A view, with its transparency."""
    with _open(path) as image:
        return image.convert("RGBA")


def contact_sheet(rows: Sequence[Sequence[Image.Image]], cell: int) -> Image.Image:
    sheet = Image.new("RGB", (cell * max(map(len, rows)), cell * len(rows)), WHITE)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            tile = ImageOps.pad(on_background(image, GREY), (cell, cell), color=WHITE)
            sheet.paste(tile, (x * cell, y * cell))
    return sheet


def data_uri(image: Image.Image) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
