import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag.config import ComputeSettings, RenderSettings
from mvrag.config.loading import load_config
from mvrag.rendering import environment
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.store import Store, Workspace
from mvrag.views import view_path
from tests.support import tiny_models

pytest_plugins = [
    f"tests.support.{name}" for name in ("browser", "hub", "pipelines", "servers", "site", "skips", "web")
]


def pytest_configure():
    # A developer's own key or settings must not reach a test.
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "MVRAG_CONFIG", "MVRAG_WORKDIR", "DAGSTER_HOME"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def shared():
    """Real sample files and reference outputs, which are not part of the repository."""
    folder = Path(os.environ.get("MVRAG_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the shared samples are absent; set MVRAG_SHARED")
    return folder.resolve()


@pytest.fixture
def store(tmp_path):
    return Store(Workspace.create(tmp_path / "work"), ComputeSettings(workers=1))


@pytest.fixture(scope="session")
def configure():
    """The demo profile with overrides: configure(**{"render.size": 32}) or configure(render={"size": 32})."""
    return lambda **overrides: load_config(overrides=overrides)


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory):
    return tiny_models.save_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def siglip_folder(tmp_path_factory):
    return tiny_models.save_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def imagedream_folder(tmp_path_factory):
    return tiny_models.save_imagedream(tmp_path_factory.mktemp("imagedream"))


@pytest.fixture(scope="session")
def dinov2(tmp_path_factory):
    return tiny_models.save_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture
def mvrag(monkeypatch, tmp_path):
    """Runs a command in this process, and gives what it printed. Keyword arguments are settings."""
    # Or a test that renders would install Blender again.
    monkeypatch.setattr(environment, "environment_folder", partial(Path, environment.environment_folder()))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def call(*arguments, **settings):
        assignments = [f"--set={name}={value}" for name, value in settings.items()]
        result = CliRunner().invoke(app, [*map(str, arguments), *assignments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return call


@pytest.fixture(scope="session")
def blender():
    with BlenderWorker(threads=1) as worker:
        yield worker


@pytest.fixture
def rendered(blender, tmp_path):
    """Render into tmp_path/out, and return the pictures as [views, size, size, 4]."""

    def render(path, cameras=None, root=None, worker=blender, normalise=True, **changes):
        defaults = {"size": 48, "denoise": False, "azimuth_start": 0, "elevation": 15, "fov": 30, "random_views": 0}
        settings = RenderSettings(**defaults | changes)
        cameras = cameras or sample_cameras(settings, 0)
        out = tmp_path / "out"
        worker.render(path, cameras, out, settings, root, normalise=normalise)
        return np.stack([np.array(Image.open(view_path(out, index))) for index in range(len(cameras))]).astype(int)

    return render
