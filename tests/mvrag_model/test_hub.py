import copy
import json
import logging
import os
import pickle
import socket
import subprocess
import sys
import traceback

import pytest
from numpy.testing import assert_array_equal

from mvrag_model import ImageEmbedder, MVRAGPipeline, model_revision, sources
from mvrag_model.errors import MVRAGError
from tests.support.hub import COMMIT, EARLIER_COMMIT, EARLIER_TAG
from tests.support.pipelines import edit_json, views, writable_copy

TOKEN = "made-up-for-this-test"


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
        with pytest.raises(MVRAGError, match=r"Cannot download 'lab/model'.*folder.*cache"):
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
    assert "ReadTimeout" in output and output.endswith(" False\n")


@pytest.fixture
def private(hub, saved, pipe, tmp_path):
    """A private hub with an adapter checkpoint, its base, the adapter that it borrowed, and its probe."""
    base = writable_copy(saved, tmp_path / "base")
    edit_json(base / "model_index.json", probe_model="lab/probe")
    pipe.borrowed_from = {"base_adapter": "lab/donor"}
    pipe.save_adapter(tmp_path / "tuned", "lab/base")
    hub.repos |= {"lab/tuned": tmp_path / "tuned", "lab/base": base, "lab/donor": saved}
    hub.repos["lab/probe"], hub.token = sources.local_path(pipe.config.probe_model), TOKEN
    return hub


def test_the_token_and_the_cache_serve_every_model_that_a_checkpoint_needs(private, pipe, photos, tmp_path):
    with pytest.raises(MVRAGError, match="private or gated"):
        MVRAGPipeline.from_pretrained("lab/tuned")
    expected, cache = views(pipe, images=photos[:1]), tmp_path / "elsewhere"
    loaded = MVRAGPipeline.from_pretrained("lab/tuned", token=TOKEN, cache_dir=cache)
    assert_array_equal(views(copy.deepcopy(loaded), images=photos[:1]), expected)
    assert {folder.name.rpartition("-")[2] for folder in cache.glob("models--*")} == {"tuned", "base", "donor", "probe"}
    assert not list((tmp_path / "cache").glob("models--*"))
    private.requests.clear()
    offline = MVRAGPipeline.from_pretrained("lab/tuned", cache_dir=cache, local_files_only=True)
    assert_array_equal(views(offline, images=photos[:1]), expected)
    assert not private.requests


def test_local_files_only_asks_the_hub_for_nothing(private, saved, photos, tmp_path):
    cases = {
        "lab/tuned": ("lab/tuned", {}),
        "lab/donor": (tmp_path / "tuned", {}),
        "lab/base": (saved, {"adapter": "lab/base"}),
        "lab/encoder": (saved, {"image_encoder": "lab/encoder"}),
        "lab/probe": (tmp_path / "base", {}),
    }
    for absent, (source, options) in cases.items():
        with pytest.raises(MVRAGError, match=f"'{absent}' is not in the cache: leave out local_files_only"):
            loaded = MVRAGPipeline.from_pretrained(source, token=TOKEN, local_files_only=True, **options)
            views(loaded, images=photos[:1])
    assert not private.requests


def test_the_token_reaches_no_file_log_or_message(private, photos, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    loaded = MVRAGPipeline.from_pretrained("lab/tuned", token=TOKEN)
    (tmp_path / "pickled").write_bytes(pickle.dumps(loaded))
    views(loaded, images=photos[:1])
    loaded.save_pretrained(tmp_path / "whole")
    loaded.save_adapter(tmp_path / "adapter", "lab/tuned")
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()]
    assert TOKEN not in f"{loaded} {vars(loaded)} {caplog.text} {capfd.readouterr()}"
    for token in (TOKEN, f"{TOKEN}\n"):
        with pytest.raises(MVRAGError) as error:
            MVRAGPipeline.from_pretrained("lab/typo", token=token)
        assert TOKEN not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("revision", [EARLIER_TAG, EARLIER_COMMIT])
def test_a_revision_pins_the_named_model_alone_and_adapters_remember_it(private, photos, tmp_path, revision):
    private.earlier["lab/base"] = earlier = writable_copy(tmp_path / "base", tmp_path / "earlier")
    edit_json(earlier / "model_index.json", guidance_scale=2)
    loaded = MVRAGPipeline.from_pretrained("lab/base", adapter="lab/donor", revision=revision, token=TOKEN)
    assert loaded.config.guidance_scale == 2 and 0 < loaded("a jug", photos[:1]).alpha < 1
    assert MVRAGPipeline.from_pretrained("lab/base", token=TOKEN).config.guidance_scale == 5
    loaded.save_adapter(tmp_path / "run", "lab/base")
    assert json.loads((tmp_path / "run/adapter.json").read_text())["base"] == f"lab/base@{revision}"
    assert MVRAGPipeline.from_pretrained(tmp_path / "run").config.guidance_scale == 2


def test_a_revision_that_cannot_act_is_refused(hub, saved):
    hub.repos["lab/model"] = saved
    for source, message in {
        saved: "is local",
        "lab/model@v1": "another revision",
        "lab/model": "@v2' is neither",
    }.items():
        with pytest.raises(MVRAGError, match=message):
            MVRAGPipeline.from_pretrained(source, revision="v2")
