import pytest
from PIL import Image

from mvrag.common.images import contact_sheet
from mvrag.reconstruction.inputs import read_given_views
from mvrag.views import four_views
from tests.support.scenes import iou


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 2, 1)], ids=["anticlockwise", "clockwise"])
def test_a_jpeg_strip_gives_the_same_views_whichever_way_it_goes_round(order, renders, tmp_path):
    views = four_views(renders)
    contact_sheet([[views[index] for index in order]], views[0].width).save(tmp_path / "strip.jpg", quality=95)
    given = read_given_views(tmp_path / "strip.jpg", 15)
    assert min(iou(*pair) for pair in zip(given.cutouts, views, strict=True)) > 0.9


def test_a_blank_sheet_gives_empty_views(tmp_path):
    Image.new("RGB", (128, 32), "white").save(tmp_path / "blank.png")
    assert [view.getbbox() for view in read_given_views(tmp_path / "blank.png", 15).cutouts] == [None] * 4
