import io
import json

import pytest

from mvrag.common import MVRAGError
from mvrag.common.spreadsheets import write_csv
from mvrag.runs import preflight
from mvrag.runs.preflight import check_run
from mvrag.training.credits import CREDITS, read_credits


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


def test_credits_stay_text_in_a_spreadsheet(tmp_path):
    row = {"kind": "object", "id": "1", "title": "=1+1", "author": "a;@b", "licence": "by", "url": ""}
    (tmp_path / CREDITS).write_text(json.dumps(row))
    text = io.StringIO()
    write_csv(read_credits(tmp_path), text)
    assert text.getvalue().splitlines()[1] == '"object","1","\'=1+1","a;\'@b","by",""'
    (tmp_path / CREDITS).write_text('{"kind": ')
    with pytest.raises(MVRAGError, match="damaged"):
        read_credits(tmp_path)
