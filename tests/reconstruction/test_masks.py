import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from mvrag.reconstruction.masks import cut_out
from mvrag.reconstruction.pictures import to_array, to_image
from mvrag_model.backgrounds import on_background
from tests.support.scenes import iou


def mug():
    image = Image.new("RGBA", (256, 256))
    draw = ImageDraw.Draw(image)
    draw.ellipse((130, 80, 230, 180), outline=(30, 60, 200), width=20)
    draw.rectangle((50, 50, 150, 210), fill=(200, 40, 40))
    return image


def as_generated(image, grey=128, blur=0.0, noise=0.0):
    picture = to_array(on_background(image, (grey,) * 3).filter(ImageFilter.GaussianBlur(blur)))
    shading = 0.03 * np.linspace(-1, 1, image.height)[:, None, None] ** 2
    return to_image(picture + shading + np.random.default_rng(0).normal(0, noise, picture.shape))


@pytest.mark.parametrize("grey", [60, 128, 255])
@pytest.mark.parametrize(("size", "blur", "noise", "least"), [(256, 0.5, 0.004, 0.98), (64, 0.8, 0.012, 0.92)])
def test_the_object_is_cut_from_an_uneven_noisy_grey(grey, size, blur, noise, least):
    truth = mug().resize((size, size), Image.Resampling.BOX)
    cutout = cut_out(as_generated(truth, grey, blur, noise))
    assert iou(cutout, truth) > least
    assert cutout.getpixel((size * 180 // 256, size // 2))[3] == 0, "the gap in the handle"


def test_a_grey_patch_on_the_object_is_no_hole_and_a_speck_is_no_object():
    image = mug()
    ImageDraw.Draw(image).rectangle((80, 100, 120, 140), fill=(132, 132, 132))
    ImageDraw.Draw(image).rectangle((20, 20, 23, 23), fill="black")
    assert iou(cut_out(as_generated(image)), mug()) > 0.99
    assert cut_out(as_generated(image)).getpixel((21, 21))[3] == 0


def test_a_decoders_ripples_around_the_object_are_left_out():
    truth = mug().resize((64, 64), Image.Resampling.BOX)
    distance = ndimage.distance_transform_edt(np.asarray(truth)[..., 3] == 0)[..., None]
    ripples = 0.05 * np.exp(-distance / 8) * np.sin(1.5 * distance)
    assert iou(cut_out(to_image(to_array(as_generated(truth, blur=0.6)) + ripples)), truth) > 0.92


def test_the_object_may_reach_the_frame():
    image = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(image).rectangle((14, 0, 50, 63), fill=(20, 120, 40))
    assert iou(cut_out(as_generated(image)), image) > 0.97


def test_a_faint_object_is_found_and_a_blank_picture_has_none():
    faint = Image.new("RGBA", (256, 256), (138, 138, 138))
    faint.putalpha(mug().getchannel("A"))
    assert iou(cut_out(as_generated(faint)), faint) > 0.95
    assert cut_out(as_generated(Image.new("RGBA", (64, 64)), noise=0.02)).getbbox() is None


def test_a_render_keeps_its_own_alpha():
    assert cut_out(mug()) == mug()


@pytest.mark.parametrize("padding", [(0, 0, 0, 0), "black", "white"])
@pytest.mark.parametrize("kept", [(0, 12, 256, 244), (40, 0, 240, 256), (4, 4, 252, 252)])
def test_padding_is_no_object(padding, kept):
    padded = Image.new("RGBA", (256, 256), padding)
    padded.paste(as_generated(mug(), 180).crop(kept), kept)
    assert iou(cut_out(padded), mug()) > 0.98


@pytest.mark.parametrize(("face", "label"), [((200, 200, 200), (200, 200, 200)), ((200, 40, 40), "white")])
def test_a_box_that_nearly_fills_the_frame_is_no_padded_picture(face, label):
    box = Image.new("RGBA", (256, 256))
    box.paste(face, (40, 8, 216, 248))
    box.paste(label, (90, 90, 160, 160))
    assert cut_out(box) == box


def with_shadow(image, darkness, blur):
    shade = Image.new("L", image.size)
    ImageDraw.Draw(shade).ellipse((20, 185, 220, 230), round(255 * darkness))
    shadow = Image.new("RGBA", image.size)
    shadow.putalpha(shade.filter(ImageFilter.GaussianBlur(blur)))
    return Image.alpha_composite(shadow, image)


@pytest.mark.parametrize(("darkness", "blur"), [(0.2, 4), (0.7, 8)])
def test_a_soft_shadow_is_left_out_and_a_grey_foot_is_not(darkness, blur):
    stand = mug()
    ImageDraw.Draw(stand).rectangle((30, 195, 170, 210), fill=(40, 40, 40))
    assert iou(cut_out(as_generated(stand, 200, blur=0.8)), stand) > 0.98
    shadowed = with_shadow(stand, darkness, blur)
    for view in shadowed, as_generated(shadowed, 200, noise=0.003), on_background(shadowed, (255, 255, 255)):
        assert iou(cut_out(view), stand) > 0.97
