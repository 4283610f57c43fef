"""Finds a mistake in the inputs, models, credentials or disk before a run spends hours on the stages ahead of it."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from mvrag.common.errors import MVRAGError
from mvrag.config import Config
from mvrag.remote.download import hub_token
from mvrag.remote.llm import llm_is_configured
from mvrag.runs.estimates import Estimates, Work
from mvrag.sources.photos.llm_judge import choose_judge
from mvrag.store import Workspace


class Credential(NamedTuple):
    name: str
    purpose: str
    present: bool
    remedy: str | None
    """None where the run can do without."""


def needed_models(config: Config, assets: Collection[str]) -> dict[str, str]:
    """The hub ids and paths that these assets load, by the setting that names each."""
    retrieval, captioning, base = config.retrieval, config.corpus.captioning, config.base_model
    encoder = "siglip_model" if retrieval.method == "siglip" else "clip_model"
    embeds, varies = choose_judge(config.class_filter) == "embedding", config.variations_per_object > 0
    uses = [
        ("corpus", "corpus.captioning.model", captioning.backend == "transformers" and captioning.model),
        ("class_subset", "class_filter.embedding_model", embeds and config.class_filter.embedding_model),
        ("retrieval_views", "variations.model", varies and config.variations.model),
        ("retrieval_views", "variations.adapter", varies and config.variations.adapter),
        ("bm25_index", f"retrieval.{encoder}", retrieval.method != "bm25" and getattr(retrieval, encoder)),
        ("base_model", "base_model.checkpoint", base.checkpoint),
        ("base_model", "base_model.adapter", base.checkpoint and base.adapter),
        ("reconstructions", "reconstruction.lgm", config.reconstruction.method == "lgm" and config.reconstruction.lgm),
        *(("eval_scores", setting, source) for setting, source in config.evaluation.required_models().items()),
    ]
    return {setting: source for asset, setting, source in uses if source and asset in assets}


def needed_credentials(config: Config, assets: Collection[str], workspace: Workspace) -> Iterator[Credential]:
    judge, captioning, classes = config.class_filter.judge, config.corpus.captioning, config.classes
    key, set_one = "OPENAI_API_KEY or OPENAI_BASE_URL", "Set one of them, or"
    if "class_subset" in assets and judge == "llm":
        yield Credential(key, "the LLM filter", llm_is_configured(), f"{set_one} class_filter.judge=embedding.")
    if "class_subset" in assets and judge == "auto":
        yield Credential(key, "the LLM filter, in place of the embedding judge", llm_is_configured(), None)
    if "corpus" in assets and captioning.backend == "endpoint" and not captioning.url:
        yield Credential(key, "captioning", llm_is_configured(), f"{set_one} corpus.captioning.url.")
    from_hub = "image_classes" in assets and not classes.folder and classes.dataset == "imagenet21k_hub"
    if from_hub and not config.download.hub_url and stored(workspace, "imagenet_shards") < classes.hub_shards:
        remedy = "Run `hf auth login`, and accept the terms of timm/imagenet-w21-wds on its page."
        yield Credential("a Hugging Face token", "ImageNet's shards", bool(hub_token()), remedy)


def stored(workspace: Workspace, stage: str) -> int:
    """Under any settings, so it never overstates the work that is left."""
    return sum(len(os.listdir(folder)) for folder in workspace.store.glob(f"{stage}/??"))  # noqa: PTH208 - faster


def remaining(workspace: Workspace, work: Work) -> int:
    return max(0, work.total - work.batch * stored(workspace, work.stage))


def free_megabytes(folder: Path) -> float:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e6


def check_run(config: Config, assets: Collection[str], workspace: Workspace) -> None:
    """Opens no data file, and asks the hub only about models that are not on this machine."""
    from mvrag_model.sources import local_path, model_revision

    estimates = Estimates(config)
    works = [work for asset in assets for work in estimates.work(asset)]
    for credential in needed_credentials(config, assets, workspace):
        if credential.remedy and not credential.present:
            raise MVRAGError(f"This run needs {credential.name} for {credential.purpose}. {credential.remedy}")
    needed, free = sum(work.disk * remaining(workspace, work) for work in works), free_megabytes(workspace.root)
    if config.download.check_disk and needed > free:
        raise MVRAGError(
            f"This run needs about {needed / 1000:,.1f} GB, and {workspace.root} has {free / 1000:,.1f} GB free. "
            "--dry-run shows each part. Choose another --workdir, lower objects.count, "
            "take ready-made renders with objects.dataset=gobjaverse, or set download.check_disk=false."
        )
    for setting, source in needed_models(config, assets).items():
        try:
            if local_path(source) is None:
                model_revision(source)
        except MVRAGError as error:
            raise MVRAGError(f"{setting}: {error}") from error
