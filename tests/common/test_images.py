import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from mvrag import load_image
from mvrag.common import Rejected
from mvrag.common.images import IMAGE_SUFFIXES, is_plain_jpeg
from mvrag_model.tuning import tuned_process


def test_every_awkward_photo_looks_like_the_reference(shared):
    folder = shared / "data" / "awkward_photos"
    reference = load_image(folder / "reference.png")
    paths = [path for path in folder.iterdir() if path.suffix != ".md"]
    assert len(paths) >= 23
    for path in paths:
        assert path.suffix.lower() in IMAGE_SUFFIXES
        image = load_image(path)
        assert (image.mode, image.size) == ("RGB", reference.size), path.name
        expected = reference.convert("L").convert("RGB") if "grey" in path.name else reference
        error = np.abs(np.asarray(image, float) - np.asarray(expected))
        if "transparent" in path.name or "cutout" in path.name:
            assert image.getpixel((0, 0)) == (255, 255, 255)
            error = error[60:110, 90:170]
        assert error.mean() < 6, path.name


def test_a_broken_photo_is_named(tmp_path):
    whole = io.BytesIO()
    Image.effect_noise((200, 200), 50).save(whole, "JPEG")
    for name, content in {"half.jpg": whole.getvalue()[:3000], "page.jpg": b"<html>", "empty.png": b""}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(Rejected, match=name):
            load_image(tmp_path / name, at_least=32)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(options):
    whole = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)).save(whole, "JPEG", **options)
    content = whole.getvalue()
    for missing in 1, 2:
        assert load_image(content[:-missing]).tobytes() == load_image(content).tobytes()
    assert not is_plain_jpeg(content[:-2], 512)
    for missing in 20, 200, 2000:
        with pytest.raises(Rejected, match="truncated"):
            load_image(content[:-missing], at_least=8)


@pytest.mark.parametrize("values", [np.float32(0.5), np.float32(4.2), np.int32(128)])
def test_measurements_are_refused_and_not_shown_as_black(values, tmp_path):
    Image.fromarray(np.full((8, 8), values)).save(tmp_path / "depth.tif")
    with pytest.raises(Rejected, match=r"depth.tif holds measurements.*8 or 16 bits\.$"):
        load_image(tmp_path / "depth.tif")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["AVIF", "WEBP", "PNG", "TIFF", "GIF"])
def test_a_damaged_header_is_a_rejection_or_a_picture(kind):
    whole = io.BytesIO()
    Image.linear_gradient("L").resize((16, 16)).convert("RGB").save(whole, kind)
    rejected = 0
    for position in range(0, min(300, whole.tell()), 3):
        damaged = bytearray(whole.getvalue())
        damaged[position] ^= 0x15
        try:
            assert load_image(bytes(damaged)).mode == "RGB"
        except Rejected:
            rejected += 1
    assert rejected


def test_a_fault_of_the_disk_is_not_remembered(tmp_path):
    with pytest.raises(Rejected, match="No such file") as error:
        load_image(tmp_path / "unmounted.jpg")
    assert not error.value.cached


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_green_swapped = srgb.replace(b"rXYZ", b"swap").replace(b"gXYZ", b"rXYZ").replace(b"swap", b"gXYZ")
    for profile, expected in ((red_and_green_swapped, (0, 255, 0)), (b"damaged", (255, 0, 0))):
        encoded = io.BytesIO()
        Image.new("RGB", (4, 4), "red").save(encoded, "PNG", icc_profile=profile)
        assert load_image(encoded.getvalue()).getpixel((0, 0)) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize(
    ("side", "cause"), [(10_000, "truncated"), (13_000, "limit of 150,000,000"), (60_000, "limit of 150,000,000")]
)
def test_too_many_pixels_are_refused_by_the_header_and_commands_show_no_warning(side, cause, recwarn):
    small = io.BytesIO()
    Image.new("1", (1, 1)).save(small, "BMP")
    with tuned_process(), pytest.raises(Rejected, match=cause):
        load_image(small.getvalue()[:18] + struct.pack("<II", side, side) + small.getvalue()[26:])
    assert not recwarn
