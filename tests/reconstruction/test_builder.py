import shutil
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageFilter

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import GREY, read_rgba
from mvrag.reconstruction.builder import AssetBuilder
from mvrag.views import Camera, read_cameras, view_path, write_cameras
from mvrag_model.backgrounds import on_background
from tests.support.scenes import QUICK, RENDERING, TITLE, iou, mark_pixels
from tests.support.splats import read_ply


@pytest.fixture
def views(renders, tmp_path):
    return shutil.copytree(renders, tmp_path / "views")


def edit_views(folder, change, indices=range(4)):
    for index in indices:
        change(read_rgba(view_path(folder, index))).save(view_path(folder, index))


def body_colour(image):
    pixels = np.asarray(image).astype(int)
    return np.median(pixels[pixels[..., :2].min(-1) > pixels[..., 2] + 50], axis=0)


def test_the_outputs_and_their_facts(result):
    folder, facts = result
    mesh = trimesh.load_mesh(folder / "model.glb")
    assert facts["method"] == "fit" and facts["input_iou"] > 0.9
    assert 100 < facts["faces"] == len(mesh.faces) <= QUICK.faces
    assert mesh.bounds.mean(0) == pytest.approx([0, mesh.extents[1] / 2, 0], abs=1e-6)
    assert mesh.extents == pytest.approx(facts["extent"], abs=1e-4)
    assert mesh.extents == pytest.approx([0.66, 0.6, 0.46], abs=0.07)
    assert mesh.volume > 0, "faces point outwards"
    splat = read_ply(folder / "splat.ply")
    assert len(splat) == facts["gaussians"]
    assert splat.positions.max(0) == pytest.approx(mesh.bounds[1], abs=0.03)
    with Image.open(folder / "turntable.webp") as turntable:
        assert (turntable.n_frames, turntable.size, turntable.info["loop"]) == (36, (96, 96), 0)
    assert len(read_cameras(folder / "cutouts")[0]) == 4


def test_novel_views_match_blender_at_their_cameras(result, blender, marked, tmp_path):
    novel = result[0] / "novel"
    cameras, _ = read_cameras(novel)
    assert cameras == [Camera(15, 20 * step, 1.6, 40) for step in range(18)]
    blender.render(marked, cameras[2::5], tmp_path, RENDERING, normalise=False)
    for index in range(4):
        ours, true = read_rgba(view_path(novel, 2 + 5 * index)), read_rgba(view_path(tmp_path, index))
        assert iou(ours, true) > 0.85
        error = np.subtract(*(np.asarray(on_background(image, GREY)) / 255 for image in (ours, true)))
        assert -10 * np.log10(np.square(error).mean()) > 18


def test_blender_sees_the_original_colours_up_axis_and_handedness_in_an_unlit_glb(renders, blender, marked, tmp_path):
    AssetBuilder(QUICK.changed(material="unlit", render_size=32)).build(renders, tmp_path)
    cameras = [Camera(15, 0, 1.6, 40), Camera(25, 50, 1.6, 40)]
    blender.render(marked, cameras, tmp_path / "true", RENDERING)
    blender.render(tmp_path / "model.glb", cameras, tmp_path / "ours", RENDERING)
    for index in range(2):
        ours, true = (read_rgba(view_path(tmp_path / name, index)) for name in ("ours", "true"))
        assert iou(ours, true) > 0.8
        for name, pixels in mark_pixels(true).items():
            assert mark_pixels(ours)[name].mean(0) == pytest.approx(pixels.mean(0), abs=4), name
        assert body_colour(ours) == pytest.approx(body_colour(true), abs=8)


def test_the_glb_faces_the_stated_front_and_is_the_same_each_time(result, views, tmp_path):
    turned = [replace(camera, azimuth=camera.azimuth + 90) for camera in read_cameras(views)[0]]
    write_cameras(views, turned, front_azimuth=90)
    AssetBuilder(QUICK).build(views, tmp_path / "same", title=TITLE)
    assert (tmp_path / "same" / "model.glb").read_bytes() == (result[0] / "model.glb").read_bytes()

    # The red block is on the side seen from 90° further on, so from 60° further on it is ahead and to the right.
    write_cameras(views, turned, front_azimuth=150)
    AssetBuilder(QUICK).build(views, tmp_path / "turned")
    splat = read_ply(tmp_path / "turned" / "splat.ply")
    red, green = (splat.positions[abs(splat.colours - colour).max(1) < 0.3].mean(0) for colour in np.eye(3)[:2])
    x, _, z = red - green
    assert np.degrees(np.arctan2(x, z)) == pytest.approx(30, abs=6)


def test_small_blurry_views_on_grey_with_a_wrong_lens_and_a_blank_view(result, views, tmp_path):
    edit_views(views, lambda image: Image.new("RGBA", image.size), [1])
    edit_views(views, lambda image: on_background(image, GREY).resize((64, 64)).filter(ImageFilter.GaussianBlur(0.8)))
    write_cameras(views, [replace(camera, fov=25, distance=2.63) for camera in read_cameras(views)[0]])
    facts = AssetBuilder(QUICK).build(views, tmp_path / "out")
    assert facts["extent"] == pytest.approx(result[1]["extent"], abs=0.1)
    assert read_rgba(tmp_path / "out" / "cutouts" / "view_0.png").getpixel((0, 0))[3] == 0


def test_views_that_contradict_each_other_give_a_warning(views, tmp_path, caplog):
    edit_views(views, lambda image: image.resize((30, 30)).crop((-33, -33, 63, 63)), [1, 2])
    assert AssetBuilder(QUICK).build(views, tmp_path / "out")["input_iou"] < 0.6
    assert "poorly" in caplog.text


def recamera(**changes):
    return lambda views: write_cameras(views, [replace(camera, **changes) for camera in read_cameras(views)[0]])


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda views: write_cameras(views, []), Rejected, "four views 90° apart"),
        (recamera(azimuth=0), Rejected, "30° to 150° apart"),
        (recamera(azimuth=np.nan), MVRAGError, "NaN"),
        (lambda views: (views / "cameras.json").write_text("{}"), MVRAGError, "lacks 'views'"),
        (recamera(distance=0), Rejected, "positive distance"),
        (lambda views: view_path(views, 2).unlink(), Rejected, "view_2.png"),
        (lambda views: view_path(views, 2).write_text("no picture"), Rejected, "view_2.png"),
        (lambda views: edit_views(views, lambda image: image.resize((96, 50)), [3]), Rejected, "96×50"),
        (lambda views: edit_views(views, lambda _: Image.new("RGB", (64, 64), GREY)), Rejected, "stand out"),
    ],
)
def test_a_bad_folder_is_named_and_nothing_is_written(damage, error, message, views, tmp_path):
    damage(views)
    with pytest.raises(error, match=message) as caught:
        AssetBuilder(QUICK).build(views, tmp_path / "out")
    assert str(views) in str(caught.value) and "\n" not in str(caught.value)
    assert not (tmp_path / "out").exists()
