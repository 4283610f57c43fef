"""The jobs. Each includes what it needs, since unchanged items cost next to nothing."""

from typing import Any

import dagster as dg

LAST = "generated_assets"


def _job(name: str, description: str, *targets: str) -> Any:
    return dg.define_asset_job(name, dg.AssetSelection.assets(*targets).upstream(), description=description)


full_pipeline = _job(
    "full_pipeline", "Everything, from the sources to the report, the promoted model and its assets.", LAST
)
prepare_data = _job("prepare_data", "Both training sets, as shards.", "multiview_shards", "class_shards")
build_index = _job("build_index", "The retrieval index. New photos reach generation with this alone.", "bm25_index")
train = _job("train", "The data, then the training run.", "training_run")
evaluate = dg.define_asset_job(
    "evaluate",
    dg.AssetSelection.groups("evaluation", "held_out", "retrieval"),
    description="Generations, scores and the report for the last training run.",
)
retrain = _job(
    "retrain",
    "Picks up new objects and photos, trains if they changed, promotes a better model, and refreshes its assets.",
    LAST,
)
generate_assets = dg.define_asset_job(
    "generate_assets",
    dg.AssetSelection.assets("bm25_index").upstream() | dg.AssetSelection.assets(LAST),
    description="The index, then the rows of the product list that changed, by the served model. Nothing trains.",
)

JOBS = [full_pipeline, prepare_data, build_index, train, evaluate, retrain, generate_assets]
