import json
from contextlib import nullcontext

import pytest

from assets.project import STEPS
from mvrag.common import MVRAGError
from mvrag.models.files import PIPELINE_FILES, TRANSFORMERS_FILES, check_model_files
from mvrag.runs import preflight
from mvrag.store import Manifest
from mvrag_model.sources import fetch
from tests.support import layouts
from tests.support.servers import CHAT, as_json, completion


def check_run(config, names, workspace):
    preflight.check_run(config, {name: STEPS[name] for name in names}, workspace)


def test_what_an_interrupted_run_downloaded_needs_no_more_disk(store, configure, monkeypatch):
    monkeypatch.setattr(preflight, "free_megabytes", lambda _: 300)
    config = configure(objects={"dataset": "objaverse", "count": 40, "keep_files": True})
    with pytest.raises(MVRAGError, match=r"about 0\.5 GB.*0\.3 GB free"):
        check_run(config, ["objects"], store.workspace)
    for index in range(30):
        store.workspace.folder(f"kept_objects/00/{index}").mkdir(parents=True)
    check_run(config, ["objects"], store.workspace)


def test_gated_shards_need_a_token(store, server, configure, monkeypatch):
    config = configure(classes={"dataset": "imagenet21k_hub", "hub_shards": 1})
    check_run(config, ["objects"], store.workspace)
    with pytest.raises(MVRAGError, match="hf auth login"):
        check_run(config, ["image_classes"], store.workspace)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    check_run(config, ["image_classes"], store.workspace)


def test_a_model_that_the_hub_lacks_is_named_by_its_setting(store, server, configure):
    with pytest.raises(MVRAGError, match=r"base_model\.checkpoint: .*nobody/nothing"):
        check_run(configure(base_model={"checkpoint": "nobody/nothing"}), ["base_model"], store.workspace)
    assert server.asked("/api/models/nobody/nothing")


@pytest.mark.parametrize(
    ("asset", "settings"),
    [
        ("objects", {"objects": {"dataset": "objaverse", "licences": ["cc0"], "keep_files": True}}),
        ("training_run", {"profile": "finetune", "compute.train_on_cpu": True}),
    ],
)
def test_a_guess_warns_and_stops_no_run(store, configure, monkeypatch, caplog, asset, settings):
    monkeypatch.setattr(preflight, "free_megabytes", lambda _: 300)
    check_run(configure(**settings), [asset], store.workspace)
    assert "0.3 GB free" in caplog.text


@pytest.mark.parametrize(
    ("earlier", "key", "judge"),
    [
        (None, "", "embedding"),
        (None, "sk", "llm"),
        ("none", "sk", "llm"),
        ("embedding", "sk", "embedding"),
        ("llm", "", "llm"),
    ],
)
def test_a_key_chooses_the_judge_only_in_a_new_work_folder(store, configure, monkeypatch, earlier, key, judge):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    if earlier:
        store.workspace.write_manifest("class_subset", Manifest([], {"judge": earlier}))
    assert preflight.settled(configure(), store.workspace).class_filter.judge == judge
    assert preflight.settled(configure(class_filter={"judge": "none"}), store.workspace).class_filter.judge == "none"


INDEX = json.dumps({"unet": ["a", "B"], "tokenizer": ["a", "B"], "image_encoder": [None, None]}).encode()
PIPELINE = {"model_index.json": INDEX, "unet/model.safetensors": b"1", "tokenizer/vocab.json": b"{}"}
ENCODER = {"config.json": b"{}", "preprocessor_config.json": b"{}"}
SHARDS = {f"model.safetensors-0000{number}-of-00002.safetensors": b"%d" % number for number in (1, 2)}


def without(files, name):
    return {other: content for other, content in files.items() if other != name}


@pytest.mark.parametrize("on_hub", [True, False])
@pytest.mark.parametrize(
    ("files", "required", "lacking"),
    [
        (PIPELINE, PIPELINE_FILES, None),
        (ENCODER | SHARDS, TRANSFORMERS_FILES, None),
        ({"weights.onnx": b"1"}, (), None),
        ({"README.md": b"Soon"}, PIPELINE_FILES, "model_index.json or"),
        (without(PIPELINE, "tokenizer/vocab.json"), (), "tokenizer/"),
        (without(PIPELINE, "unet/model.safetensors") | {"unet/model.fp16.safetensors": b"1"}, (), "unet/"),
        (ENCODER | {"pytorch_model.bin": b"1"}, TRANSFORMERS_FILES, r"model\*\.safetensors"),
        (ENCODER | without(SHARDS, max(SHARDS)), TRANSFORMERS_FILES, "model.safetensors-00002-of-00002"),
    ],
)
def test_a_model_must_have_its_files(hub, tmp_path, on_hub, files, required, lacking):
    hub.repos["lab/model"] = folder = layouts.write(tmp_path / "repo", files)
    with pytest.raises(MVRAGError, match=f"has no {lacking}") if lacking else nullcontext():
        check_model_files("lab/model" if on_hub else str(folder), required)
    assert not (tmp_path / "cache").exists()


def test_shards_with_dots_in_their_names_are_fetched_and_a_cached_model_needs_no_hub(hub, tmp_path):
    wanted = ENCODER | SHARDS | {"model-v1.5.safetensors": b"3"}
    copies = {"model.fp16.safetensors": b"4", "model.fp16-00001-of-00002.safetensors": b"5"}
    hub.repos["lab/model"] = layouts.write(tmp_path / "repo", wanted | copies)
    assert {file.name for file in fetch("lab/model", ["*.json", "*.safetensors"]).iterdir()} == wanted.keys()
    hub.requests.clear()
    check_model_files("lab/model", TRANSFORMERS_FILES)
    assert not hub.requests


def test_weights_that_the_hub_lists_but_withholds_stop_the_run(hub, store, configure, tmp_path):
    hub.repos["facebook/dinov2-small"] = layouts.write(tmp_path / "repo", ENCODER | {"model.safetensors": b"1"})
    config = configure(class_filter={"judge": "embedding"})
    check_run(config, ["class_subset"], store.workspace)
    hub.withheld = {"model.safetensors"}
    with pytest.raises(MVRAGError, match=r"class_filter\.embedding_model: Cannot download"):
        check_run(config, ["class_subset"], store.workspace)


@pytest.mark.parametrize(
    ("asset", "settings"),
    [
        ("class_subset", {"class_filter.judge": "llm"}),
        ("corpus", {"corpus": {"coco": "val2017", "captioning": {"backend": "endpoint"}}}),
    ],
)
@pytest.mark.parametrize(
    ("answer", "cause"), [(completion(""), "empty"), (as_json(400, {"message": "Not loaded"}), "Not loaded")]
)
def test_the_llm_must_answer_once_before_the_run(llm, store, configure, asset, settings, answer, cause):
    llm.faults[CHAT] = [answer]
    llm.files[CHAT] = completion('{"reason": "Fine.", "keep": true}')
    with pytest.raises(MVRAGError, match=f"A first question.*{cause}"):
        check_run(configure(**settings), [asset], store.workspace)
    for _ in range(2):
        check_run(configure(**settings), [asset], store.workspace)
    assert len(llm.requests) == 2
