import numpy as np
import pytest
from PIL import Image, ImageDraw

from mvrag.common import Rejected
from mvrag.view_files import read_views
from mvrag.views import Camera, write_cameras

COLOURS = [(220, 40, 30), (30, 160, 60), (40, 60, 200), (230, 200, 30)]
GREY, CLEAR = (150, 150, 150, 255), (0, 0, 0, 0)


def balls(background=GREY, size=(96, 96)):
    views = [Image.new("RGBA", size, background) for _ in COLOURS]
    for view, colour in zip(views, COLOURS, strict=True):
        ImageDraw.Draw(view).circle((size[0] / 2, size[1] / 2), 30, colour)
    return views


def sheet(views, across, gutter=0, margin=0, colour="white"):
    pitch = views[0].width + gutter
    whole = Image.new("RGBA", [count * pitch - gutter + 2 * margin for count in (across, len(views) // across)], colour)
    for index, view in enumerate(views):
        whole.paste(view, (margin + index % across * pitch, margin + index // across * pitch))
    return whole


def assert_centred_in_order(images):
    for image, colour in zip(images, COLOURS, strict=True):
        ball = np.argwhere(abs(np.asarray(image.convert("RGB"), int) - colour).max(-1) < 40)
        assert image.width == image.height
        assert ball.mean(0) == pytest.approx([image.width / 2] * 2, abs=1)


@pytest.mark.parametrize("across", [1, 2, 4])
@pytest.mark.parametrize(
    ("gutter", "margin", "colour"), [(0, 0, "white"), (2, 2, "black"), (6, 0, "white"), (8, 20, "white"), (4, 4, CLEAR)]
)
def test_a_sheet_gives_its_very_views(across, gutter, margin, colour, tmp_path):
    sheet(balls(), across, gutter, margin, colour).save(tmp_path / "sheet.png")
    for source in tmp_path / "sheet.png", tmp_path:
        images, cameras, front = read_views(source, elevation=5)
        assert [image.tobytes() for image in images] == [view.convert("RGB").tobytes() for view in balls()]
        assert (cameras, front) == ([Camera(5, azimuth, 1.5, 49.1) for azimuth in (0, 90, 180, 270)], 0)


@pytest.mark.parametrize(("background", "margin"), [(GREY, 6), ("white", 0), ("white", 6), (CLEAR, 0)])
def test_the_views_of_a_lossy_strip_are_centred_whether_or_not_its_gutters_show(background, margin, tmp_path):
    strip = sheet(balls(background), 4, 6, margin, CLEAR if background == CLEAR else "white")
    strip.save(tmp_path / "strip.webp", quality=80)
    assert_centred_in_order(read_views(tmp_path / "strip.webp", 15).images)


def test_of_the_five_rows_that_the_authors_script_saves_the_first_is_used(tmp_path, caplog):
    sheet(balls() + balls()[::-1] * 4, 4).save(tmp_path / "seeds.png")
    assert_centred_in_order(read_views(tmp_path / "seeds.png", 15).images)
    assert "5 rows" in caplog.text


@pytest.mark.parametrize(
    "names", ["view_0 view_1 view_2 view_3", "a0 a90 a180 a270", "car_front car_left car_back car_right"]
)
@pytest.mark.parametrize("size", [(96, 96), (128, 80)])
def test_jpegs_come_in_the_order_of_their_names(names, size, tmp_path):
    for name, view in zip(names.split(), balls(size=size), strict=True):
        view.convert("RGB").save(tmp_path / f"{name}.JPG")
    (tmp_path / "._view_0.JPG").write_text("macOS")
    assert_centred_in_order(read_views(tmp_path, 15).images)


def test_any_number_of_views_come_with_their_cameras(tmp_path):
    cameras = [Camera(index, 30 * index, 2, 30) for index in range(12)]
    for index, view in enumerate(balls(CLEAR) * 3):
        view.save(tmp_path / f"frame{index}.png")
    with pytest.raises(Rejected, match=r"12 pictures.*cameras\.json"):
        read_views(tmp_path, 15)
    write_cameras(tmp_path, cameras, 60)
    assert read_views(tmp_path, 15) == (balls(CLEAR) * 3, cameras, 60)


@pytest.mark.parametrize("picture", [balls()[0], balls(CLEAR)[0], sheet((balls() * 2)[:6], 2), Image.new("L", (8, 2))])
def test_a_picture_that_is_not_four_views_is_refused(picture, tmp_path):
    picture.save(tmp_path / "one.png")
    with pytest.raises(Rejected, match=r"one\.png .* not four squares"):
        read_views(tmp_path / "one.png", 15)
