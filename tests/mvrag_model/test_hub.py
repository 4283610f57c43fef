import os
import socket
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

from mvrag_model import ImageEmbedder, MVRAGPipeline, model_revision, sources
from mvrag_model.errors import MVRAGError
from tests.support.hub import COMMIT
from tests.support.pipelines import views, writable_copy


def go_offline(hub):
    hub.shutdown()
    hub.server_close()


def test_a_model_downloads_once_without_its_code_and_then_loads_offline(hub, saved, pipe, tmp_path):
    hub.repos[sources.DEFAULT_MODEL] = folder = writable_copy(saved, tmp_path / "repo")
    for name in ("unet/mv_unet.py", "unet/diffusion_pytorch_model.bin", "unet/model.fp16.safetensors"):
        (folder / name).write_text("unwanted")
    assert model_revision(sources.DEFAULT_MODEL) == COMMIT
    MVRAGPipeline.from_pretrained()
    assert not [path for path in hub.requests if path.endswith((".py", ".bin", ".fp16.safetensors"))]
    go_offline(hub)
    assert_array_equal(views(MVRAGPipeline.from_pretrained(sources.DEFAULT_MODEL)), views(pipe))
    assert model_revision(sources.DEFAULT_MODEL) == COMMIT
    assert sources.fetch(f"{sources.DEFAULT_MODEL}@{COMMIT}", sources.pipeline_files()).name == COMMIT


def test_an_interrupted_download_is_completed(hub, saved, pipe):
    hub.repos["lab/model"], hub.withheld = saved, {"model.safetensors"}
    with pytest.raises(MVRAGError, match="Cannot download"):
        MVRAGPipeline.from_pretrained("lab/model")
    hub.withheld = set()
    assert_array_equal(views(MVRAGPipeline.from_pretrained("lab/model")), views(pipe))


def test_the_embedder_loads_from_the_hub(hub, pipe, photos, tmp_path):
    hub.repos[sources.PROBE_MODEL] = sources.local_path(pipe.config.probe_model)
    embeddings = ImageEmbedder.from_pretrained()(photos * 6)
    assert embeddings.norm(dim=1).tolist() == pytest.approx([1] * 36)
    assert embeddings[-6:].allclose(pipe.probe(photos), atol=1e-5)
    assert pipe.probe([]).shape == (0, 16)


def test_an_original_file_is_found_by_its_repository(hub, tmp_path):
    hub.repos["MVDream/MVDream"] = folder = tmp_path / "repo"
    folder.mkdir()
    for name in ("sd-v1.5-4view.pt", "sd-v2.1-base-4view.pt"):
        (folder / name).write_text(name)
    assert sources.fetch("MVDream/MVDream", []).read_text() == "sd-v2.1-base-4view.pt"
    with pytest.raises(MVRAGError, match=r"holds no other\.pt"):
        sources.fetch("MVDream/MVDream/other.pt", [])


def test_a_wrong_name_or_path_is_explained(hub, tmp_path):
    with pytest.raises(MVRAGError, match="neither a path nor a model"):
        MVRAGPipeline.from_pretrained("lab/typo")
    hub.requests.clear()
    for path in ("./lab/typo", str(tmp_path / "gone"), "typo", ""):
        with pytest.raises(MVRAGError, match="No model at"):
            MVRAGPipeline.from_pretrained(path)
    assert not hub.requests


def test_an_unreachable_hub_names_the_alternatives(hub):
    go_offline(hub)
    for load in (MVRAGPipeline.from_pretrained, model_revision):
        with pytest.raises(MVRAGError, match=r"Cannot download 'lab/model'.*folder.*cache.*starter"):
            load("lab/model")


def test_a_silent_hub_fails_within_seconds_and_without_torch(tmp_path):
    script = (
        "import sys, mvrag_model.cameras, mvrag_model.sources as sources\n"
        "sources.HUB_TIMEOUT_SECONDS = 0.5\n"
        "try: sources.fetch('lab/model', ['*'])\n"
        "except sources.MVRAGError as error: print(error, 'torch' in sys.modules)"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "100000",
            "HF_HUB_OFFLINE": "0",
        }
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=30, text=True)
    assert "ReadTimeout" in output and output.endswith("'starter' False\n")
