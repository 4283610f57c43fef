"""What an asset declares to Dagster."""

import pytest

import mvrag
from assets.stage import STEPS
from mvrag.runs.steps import Stage, Step
from mvrag.store import Manifest
from pipelines.definitions import defs
from tests.support import layouts
from tests.support.servers import status


def test_an_asset_reads_only_what_it_declares(store, configure):
    for asset in ("declared", "other"):
        store.workspace.write_manifest(asset, Manifest([], {"source": asset}))

    def build(read):
        return Step("asset", ["declared"], lambda: Stage(read)).build(configure(), store.workspace)

    assert build(lambda store, config, declared: declared).facts == {"source": "declared"}
    for read in (
        lambda store, config, other: other,
        lambda store, config: store.read("other", if_any=True),
        lambda store, config: store.workspace.headers(),
    ):
        with pytest.raises(RuntimeError, match="other is read but not declared"):
            build(read)


def test_the_lineage_is_what_the_assets_read_and_each_has_a_code_version():
    specs = {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}
    lineage = {name: {dep.asset_key.to_user_string() for dep in spec.deps} for name, spec in specs.items()}
    assert lineage == {name: set(step.reads) for name, step in STEPS.items()}
    assert len(lineage["eval_report"]) == 13 and all(spec.code_version for spec in specs.values())


@pytest.mark.parametrize("asset", ["retrieval_views", "corpus", "image_classes", "bm25_index", "training_run"])
def test_whatever_may_load_a_model_is_in_the_pool(asset):
    assert defs.resolve_assets_def(asset).op.pool == "accelerator"


@pytest.mark.parametrize(("faults", "succeeds"), [(2, True), (3, False)])
def test_a_network_fault_is_tried_again_twice(server, addresses, tmp_path, faults, succeeds):
    server.files |= layouts.coco_zips([["A red bus."]], "val2017")
    first = "/coco/annotations/annotations_trainval2017.zip"
    server.faults[first] = [status(503)] * faults
    settings = {"download": addresses | {"attempts": 1}, "corpus.coco": "val2017"}
    if succeeds:
        assert len(mvrag.run("corpus", workdir=tmp_path, settings=settings).read_manifest("corpus").items) == 1
    else:
        with pytest.raises(mvrag.MVRAGError, match="answered 503"):
            mvrag.run("corpus", workdir=tmp_path, settings=settings)
    assert len(server.asked(first)) == 3
