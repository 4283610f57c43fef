import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import load_file, save_file

from mvrag.common import Failed, MVRAGError, Rejected
from mvrag.common.images import read_rgba
from mvrag.config import ReconstructionSettings
from mvrag.reconstruction.builder import AssetBuilder
from mvrag.reconstruction.lgm import lgm_cameras, load_lgm, plucker_rays, predict_gaussians
from mvrag.reconstruction.lgm_network import LGM, LGMConfig
from mvrag.reconstruction.pictures import View, to_image
from mvrag.reconstruction.reconstructors import reconstructor_for
from mvrag.reconstruction.splatting import render
from mvrag.reconstruction.weights import WEIGHTS_FILE
from mvrag.views import Camera, read_cameras, view_path, write_cameras
from tests.support.reference import TINY_LGM, full_size_tensors
from tests.support.scenes import QUICK, RENDERING, dots, mark_pixels
from tests.support.splats import read_ply

TINY = {"down_channels": [32], "down_attention": [False], "up_channels": [32], "up_attention": [False], "input_size": 8}


@pytest.fixture
def weights(tmp_path):
    torch.manual_seed(0)
    folder = tmp_path / "lgm"
    folder.mkdir()
    save_file(LGM(LGMConfig(**TINY)).half().state_dict(), folder / WEIGHTS_FILE)
    (folder / "config.json").write_text(json.dumps(TINY))
    return folder


def test_rays_and_gaussians_match_the_authors_code():
    case = load_file(TINY_LGM / "case.safetensors")
    rays = torch.from_numpy(plucker_rays(lgm_cameras(15), 32))
    torch.testing.assert_close(rays, case["rays"], atol=1e-5, rtol=0)
    # In double precision: these random weights amplify float32's rounding to near the tolerance.
    predicted = torch.column_stack(load_lgm(str(TINY_LGM)).double()(case["views"], case["rays"]))
    assert (predicted - case["gaussians"]).norm() / case["gaussians"].norm() < 1e-4


def test_the_published_tensors_load_strictly():
    with torch.device("meta"):
        model = LGM(LGMConfig())
        model.load_state_dict(full_size_tensors("lgm_big"))
        positions, *_ = model(torch.empty(4, 3, 256, 256), torch.empty(4, 6, 256, 256))
    assert sum(parameter.numel() for parameter in model.parameters()) == 415_042_848
    assert positions.shape == (65536, 3)


class Recorder:
    """In the network's place: keeps its input, and answers with a red, green and blue ball on +X, +Y and +Z."""

    config = LGMConfig(input_size=100)

    def __call__(self, views, rays):
        self.views, self.rays = views.permute(0, 2, 3, 1).numpy(), rays.numpy()
        return [torch.from_numpy(part) for part in vars(dots(0.45 * np.eye(3), np.eye(3), 0.08, 1.0)).values()]


def test_lgm_gets_the_front_first_on_white_and_its_axes_are_kept(renders, tmp_path):
    # As MVDream's: the front is at azimuth 90°, in view 1.
    folder = tmp_path / "views"
    folder.mkdir()
    for index in range(4):
        shutil.copy(view_path(renders, (index + 1) % 4), view_path(folder, index))
    write_cameras(folder, np.roll(read_cameras(renders)[0], 2), front_azimuth=90)
    builder = AssetBuilder(QUICK.model_copy(update={"method": "lgm", "resolution": 24}))
    builder.reconstructor_for(RENDERING.size).network = network = Recorder()
    assert builder.build(folder, tmp_path / "out")["method"] == "lgm"

    front, right, *_ = (mark_pixels(to_image(view)) for view in network.views)
    assert front["red"][:, 0].mean() > 70 > front["blue"][:, 0].mean() > 30
    assert right["blue"][:, 0].mean() < 35
    assert (network.views[:, 0] == 1).all()
    assert network.rays[0, 4, 50, 50] == pytest.approx(-np.sin(np.radians(15)), abs=0.01), "looking down"

    splat = read_ply(tmp_path / "out" / "splat.ply")
    assert list(splat.positions.argmax(0)) == list(splat.colours.argmax(0)) == [0, 1, 2]
    seen = {name: pixels.mean(0) for name, pixels in mark_pixels(read_rgba(tmp_path / "out/novel/view_0.png")).items()}
    assert seen["red"][0] > seen["blue"][0] + 15 and seen["green"][1] < seen["blue"][1] - 15


def test_lgm_sees_a_long_object_at_one_zoom_about_one_centre():
    middle = np.array([0.1, -0.05, 0.08])
    car = dots(middle + np.outer([-0.25, 0.25], [0, 1, 0]), np.zeros((2, 3)), 0.04, 1.0)
    cameras = [Camera(0, azimuth, 6, 10) for azimuth in (0, 45, 90, 180, 270)]
    views = [View(picture[..., :4], at) for picture, at in zip(render(car, cameras, 128), cameras, strict=True)]
    network = Recorder()
    assert predict_gaussians(network, views).positions[0, 1:] == pytest.approx(middle[1:], abs=0.01)
    outlines = [np.argwhere(view.max(-1) < 0.5) for view in network.views]
    heights, widths = np.transpose([np.ptp(outline, axis=0) + 1 for outline in outlines])
    assert heights == pytest.approx([heights.mean()] * 4, abs=2)
    assert widths == pytest.approx([heights[0], 80, heights[0], 80], abs=2)
    for outline in outlines:
        assert outline.mean(0) + 0.5 == pytest.approx([50, 50], abs=1)
    with pytest.raises(Rejected, match="four views 90° apart"):
        predict_gaussians(network, views[:4])


def test_a_checkpoint_gives_a_glb_and_is_loaded_once(weights, renders, tmp_path):
    settings = {"method": "lgm", "lgm": str(weights / WEIGHTS_FILE), "resolution": 24, "render_size": 32}
    builder = AssetBuilder(QUICK.model_copy(update=settings))
    assert builder.reconstructor_for(RENDERING.size).network.config.input_size == 8
    shutil.rmtree(weights)
    facts = builder.build(renders, tmp_path / "out")
    assert facts["gaussians"] == 4 * 8 * 8
    assert len(trimesh.load_mesh(tmp_path / "out" / "model.glb").faces) == facts["faces"] > 100


def test_the_default_source_is_the_fixed_file_on_the_hub(weights, hub):
    (weights / "model_fp16.safetensors").write_text("from before the fix")
    hub.repos[ReconstructionSettings().lgm] = weights
    assert load_lgm(ReconstructionSettings().lgm).conv.weight.dtype == torch.float32
    with pytest.raises(Failed, match=r"someone/else.*reconstruction\.method to fit"):
        load_lgm("someone/else")


def test_bad_weights_are_named(weights):
    (weights / "config.json").unlink()
    with pytest.raises(MVRAGError, match="not an LGM checkpoint"):
        load_lgm(str(weights))
    (weights / WEIGHTS_FILE).write_text("half a download")
    with pytest.raises(MVRAGError, match="not an LGM checkpoint"):
        load_lgm(str(weights))
    (weights / WEIGHTS_FILE).unlink()
    with pytest.raises(MVRAGError, match="holds neither"):
        load_lgm(str(weights))


def choose_method(settings, size):
    return reconstructor_for(settings, size).settings.method


@pytest.mark.parametrize(
    ("method", "size", "chosen"), [("auto", 256, "lgm"), ("auto", 64, "fit"), ("lgm", 64, "lgm"), ("fit", 256, "fit")]
)
def test_lgm_is_the_default_for_full_size_views(method, size, chosen, weights, hub):
    hub.repos[ReconstructionSettings().lgm] = weights
    assert choose_method(ReconstructionSettings(method=method), size) == chosen
    assert chosen == "lgm" or not hub.requests


def test_without_the_hub_the_fit_runs_and_says_so_unless_weights_were_named(hub, caplog):
    assert choose_method(ReconstructionSettings(), 256) == "fit"
    assert "weight-free fit runs" in caplog.text
    for named in "someone/else", "/no/such.safetensors":
        with pytest.raises(Failed, match=named):
            choose_method(ReconstructionSettings(lgm=named), 256)


def test_choosing_for_small_views_imports_no_torch():
    code = "import sys, mvrag.reconstruction.reconstructors as s; s.reconstructor_for(s.ReconstructionSettings(), 64)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
