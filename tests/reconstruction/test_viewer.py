import io

import pytest
from PIL import Image

from tests.support.scenes import TITLE, mark_pixels


@pytest.fixture
def viewer(page, result):
    page.set_viewport_size({"width": 360, "height": 480})
    page.goto((result[0] / "viewer.html").as_uri())
    page.wait_for_selector("canvas[data-ready]")
    return page


def marks(page):
    """Where each block is, from the centre of the canvas."""
    shot = Image.open(io.BytesIO(page.locator("canvas").screenshot()))
    middle = [shot.width / 2, shot.height / 2]
    return {name: tuple(pixels.mean(0) - middle) for name, pixels in mark_pixels(shot).items() if len(pixels) > 50}


def touch(page, *paths):
    """Fingers that each go from one point to another."""
    session = page.context.new_cdp_session(page)
    for kind, step in [("touchStart", 0), ("touchMove", 1)]:
        points = [{"id": number, "x": path[step][0], "y": path[step][1]} for number, path in enumerate(paths)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_the_page_shows_the_front_keeps_its_title_as_text_and_offers_the_glb(viewer, result):
    seen = marks(viewer)
    assert seen["red"][0] > 50 and seen["green"][1] < -50 and abs(seen["blue"][0]) < 40
    assert viewer.title() == viewer.inner_text("h1") == TITLE
    assert viewer.evaluate("document.documentElement.scrollWidth") <= 360
    with viewer.expect_download() as download:
        viewer.click("text=Download")
    assert download.value.path().read_bytes() == (result[0] / "model.glb").read_bytes()


def test_mouse_touch_and_keys_turn_and_zoom_it(viewer):
    start = marks(viewer)

    def by_mouse():
        viewer.mouse.move(280, 250)
        viewer.mouse.down()
        viewer.mouse.move(100, 250)
        viewer.mouse.up()

    def by_keys():
        for _ in range(6):
            viewer.keyboard.press("ArrowLeft")

    for turn_left in (by_mouse, by_keys, lambda: touch(viewer, [(280, 250), (100, 250)])):
        turn_left()
        seen = marks(viewer)
        assert seen["blue"][0] < -40 and abs(seen["red"][0]) < 30
        viewer.keyboard.press("Home")
    assert marks(viewer) == start

    touch(viewer, [(60, 250), (120, 250)], [(300, 250), (240, 250)])
    assert marks(viewer)["red"][0] == pytest.approx(start["red"][0] / 2, abs=3)


def test_the_keys_still_work_after_a_click_on_the_link_or_the_text(viewer):
    start = marks(viewer)
    for place in ("text=Download", "#help"):
        viewer.click(place)
        viewer.keyboard.press("ArrowLeft")
        assert marks(viewer)["blue"][0] < start["blue"][0] - 5
        viewer.keyboard.press("Home")
        assert marks(viewer) == start
