"""The base model and the training run as cached stages."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mvrag_model
from mvrag.common.progress import progress
from mvrag.common.seeds import digest
from mvrag.common.text import shown_name
from mvrag.config import Config
from mvrag.curation.shards import SHARD
from mvrag.rendering.cameras import framing_distance
from mvrag.store import Checkpoint, Cost, Facts, Item, Job, Manifest, Model, Needs, Store, Survey, Task, Work, Workspace
from mvrag.store.workspace import IN_WORKDIR, model_source
from mvrag.training.credits import record_credits
from mvrag.training.promotion import History
from mvrag_model.training.settings import ScratchSettings, TrainingSettings

log = logging.getLogger(__name__)


class _Training(Task[Checkpoint]):
    runs_on = "one_process"
    resumes = True

    def train(self, objects: list[Path], classes: list[Path], out: Path, report: Callable[[int, int], None]) -> Any:
        raise NotImplementedError

    def compute(self, source: tuple[Workspace, list[Path], list[Path]], out: Path) -> Checkpoint:
        workspace, objects, classes = source
        with progress(f"{self.stage} steps") as report:
            result = self.train(objects, classes, out, report)
        record_credits(workspace, objects, classes, result.model)
        model, samples, curves = (
            path.relative_to(out).as_posix() for path in (result.model, result.samples, result.curves)
        )
        final_loss = {mode: points[-1][1] for mode, points in result.losses.items() if points}
        return {"model": model, "samples": samples, "curves": curves, "final_loss": final_loss}

    def run(self, store: Store, objects: Manifest, classes: Manifest) -> Item[Checkpoint]:
        shards = [[store.folder(item) / SHARD for item in data.items] for data in (objects, classes)]
        [item] = store.map(self, [Job("model", [objects.digest, classes.digest], (store.workspace, *shards))])
        return item.with_facts({"model": f"{IN_WORKDIR}store/{item.key}/{item.facts['model']}"})


@dataclass
class _TrainBase(_Training):
    settings: ScratchSettings
    stage = "base_model"

    def settings_key(self) -> Facts:
        return self.settings.cache_key()

    def train(self, objects: list[Path], classes: list[Path], out: Path, report: Callable[[int, int], None]) -> Any:
        from mvrag_model.training import train_base

        return train_base(objects, classes, self.settings, out, progress=report)


@dataclass
class _TrainAdapter(_Training):
    settings: TrainingSettings
    base: Item[Checkpoint]
    base_source: str
    stage = "training_run"

    def settings_key(self) -> list[Any]:
        return [self.settings.cache_key(), self.base.key]

    def train(self, objects: list[Path], classes: list[Path], out: Path, report: Callable[[int, int], None]) -> Any:
        from mvrag_model.training import train_adapter

        if not self.base.facts["toy"] and mvrag_model.best_device()[0].type == "cpu":
            log.warning(
                "PyTorch finds no GPU, and a full-sized model takes minutes for each of its %d steps on a CPU. "
                "Stop this run and use a GPU host, or try your data with --profile demo. Finished items are kept.",
                self.settings.steps,
            )
        adapter = self.base.facts.get("adapter")
        return train_adapter(self.base_source, objects, classes, self.settings, out, adapter=adapter, progress=report)


@dataclass
class _CheckBase(Task[Checkpoint]):
    """Downloads and loads the checkpoint, so that a bad one fails here and not at the start of a night's training."""

    checkpoint: str
    adapter: str | None
    stage = "base_model"
    runs_on = "one_process"

    def compute(self, source: None, out: Path) -> Checkpoint:
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(self.checkpoint, adapter=self.adapter)
        return {"toy": pipeline.config.toy, "image_size": pipeline.image_size}


def is_toy_sized(config: Config) -> bool:
    """For estimates, which cannot load the model."""
    return config.base_model.checkpoint in (None, "starter")


def base_needs(config: Config, survey: Survey) -> Needs:
    settings = config.base_model
    if not settings.checkpoint:
        return [Work(_TrainBase.stage, 1, Cost(serial=0.03 * settings.scratch.steps * settings.scratch.batch_size))]
    models = [
        Model(f"base_model.{name}", one) for name in ("checkpoint", "adapter") if (one := getattr(settings, name))
    ]
    return Work(_CheckBase.stage, 1, Cost(serial=10), "model"), *models


def prepare_base(store: Store, config: Config) -> Manifest[Checkpoint]:
    settings, scratch = config.base_model, config.base_model.scratch
    if settings.checkpoint is None:
        fov = scratch.fov or sum(config.render.fov) / 2
        scratch = replace(
            scratch, fov=fov, distance=scratch.distance or framing_distance(fov, sum(config.render.fill) / 2)
        )
        item = _TrainBase(scratch).run(store, store.read("multiview_shards"), store.read("class_shards"))
        return Manifest([item.with_facts({"toy": True, "name": "trained from scratch"})])
    source, adapter = settings.checkpoint, settings.adapter
    revisions = [mvrag_model.model_revision(one) for one in (source, adapter) if one]
    [item] = store.map(_CheckBase(source, adapter), [Job("model", digest(revisions))])
    return Manifest(
        [item.with_facts({"model": source, "adapter": adapter, "name": shown_name(source), "revision": revisions[0]})]
    )


def training_needs(config: Config, survey: Survey) -> list[Work]:
    disk, each = (10, 0.03) if is_toy_sized(config) else (1500, 0.013)
    return [
        Work(_TrainAdapter.stage, 1, Cost(disk=disk, serial=config.training.steps * config.training.batch_size * each))
    ]


def train(
    store: Store, config: Config, base_model: Manifest[Checkpoint], multiview_shards: Manifest, class_shards: Manifest
) -> Manifest[Checkpoint]:
    [base] = base_model.items
    item = _TrainAdapter(config.training, base, model_source(store.workspace, base)).run(
        store, multiview_shards, class_shards
    )
    steps, data = config.training.steps, [multiview_shards.digest, class_shards.digest]
    return Manifest([item.with_facts({"toy": base.facts["toy"], "steps": steps, "base": base.key, "data": data})])


def trained_model(workspace: Workspace) -> str | None:
    """The promoted model or, before any promotion, the last one trained."""
    if promoted := History.read(workspace).current:
        return model_source(workspace, promoted)
    if not workspace.manifest_path("training_run").exists():
        return None
    return model_source(workspace, workspace.read_manifest("training_run").items[0])
