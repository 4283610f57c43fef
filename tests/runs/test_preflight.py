import pytest

from assets.project import STEPS
from mvrag.common import MVRAGError
from mvrag.runs import preflight
from mvrag.store import Manifest


def check_run(config, names, workspace):
    preflight.check_run(config, {name: STEPS[name] for name in names}, workspace)


def test_what_an_interrupted_run_downloaded_needs_no_more_disk(store, configure, monkeypatch):
    monkeypatch.setattr(preflight, "free_megabytes", lambda _: 300)
    config = configure(objects={"dataset": "objaverse", "count": 40})
    with pytest.raises(MVRAGError, match=r"about 0\.5 GB.*0\.3 GB free"):
        check_run(config, ["objects"], store.workspace)
    for index in range(30):
        store.workspace.folder(f"object_files/00/{index}").mkdir(parents=True)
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
        ("objects", {"objects": {"dataset": "objaverse", "licences": ["cc0"]}}),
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
