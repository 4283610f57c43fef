"""The base model and the training run as cached stages. Both have a `model` fact that `from_pretrained` loads."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import mvrag_model
from mvrag.common.progress import progress
from mvrag.common.seeds import digest
from mvrag.config import Config
from mvrag.curation.shards import SHARD
from mvrag.rendering.cameras import framing_distance
from mvrag.store import Facts, Item, Job, Manifest, Store, Task, Workspace
from mvrag.store.workspace import IN_WORKDIR, model_source
from mvrag.training.credits import record_credits
from mvrag.training.promotion import History
from mvrag_model.training.settings import ScratchSettings, TrainingSettings

log = logging.getLogger(__name__)


class _Training(Task):
    runs_on = "one_process"
    resumes = True

    def train(self, objects: list[Path], classes: list[Path], out: Path, report: Callable[[int, int], None]) -> Any:
        raise NotImplementedError

    def compute(self, source: tuple[Workspace, list[Path], list[Path]], out: Path) -> Facts:
        workspace, objects, classes = source
        with progress(f"{self.stage} steps") as report:
            result = self.train(objects, classes, out, report)
        record_credits(workspace, objects, classes, result.model)
        files = {name: getattr(result, name).relative_to(out).as_posix() for name in ("model", "samples", "curves")}
        return {
            **files,
            "final_loss": {mode: points[-1][1] for mode, points in result.losses.items() if points},
        }

    def run(self, store: Store, objects: Manifest, classes: Manifest) -> Manifest:
        shards = [[store.folder(item) / SHARD for item in data.items] for data in (objects, classes)]
        [item] = store.map(self, [Job("model", [objects.digest, classes.digest], (store.workspace, *shards))])
        return Manifest([item.with_facts(model=f"{IN_WORKDIR}store/{item.key}/{item.facts['model']}")])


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
    base: Item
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
class _CheckBase(Task):
    """Downloads and loads the checkpoint, so that a bad one fails here and not at the start of a night's training."""

    checkpoint: str
    adapter: str | None
    stage = "base_model"
    runs_on = "one_process"

    def compute(self, source: None, out: Path) -> Facts:
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(self.checkpoint, adapter=self.adapter)
        return {"toy": pipeline.config.toy, "image_size": pipeline.image_size}


def base_model(store: Store, config: Config, read: Callable[[str], Manifest]) -> Manifest:
    """`read` gives an upstream manifest. A given checkpoint needs none."""
    settings = config.base_model
    if settings.checkpoint is None:
        fov, fill = (sum(bounds) / 2 for bounds in (config.render.fov, config.render.fill))
        scratch = replace(settings.scratch, fov=fov, distance=framing_distance(fov, fill))
        [item] = _TrainBase(scratch).run(store, read("multiview_shards"), read("class_shards")).rows
        return Manifest([item.with_facts(toy=True, name="trained from scratch")])
    revisions = [mvrag_model.model_revision(source) for source in (settings.checkpoint, settings.adapter) if source]
    [item] = store.map(_CheckBase(settings.checkpoint, settings.adapter), [Job("model", digest(revisions))])
    name = Path(settings.checkpoint).name if Path(settings.checkpoint).is_absolute() else settings.checkpoint
    return Manifest(
        [item.with_facts(model=settings.checkpoint, adapter=settings.adapter, name=name, revision=revisions[0])]
    )


def training_run(store: Store, config: Config, base: Manifest, objects: Manifest, classes: Manifest) -> Manifest:
    [model] = base.items
    task = _TrainAdapter(config.training, model, model_source(store.workspace, model))
    [item] = task.run(store, objects, classes).rows
    data = [objects.digest, classes.digest]
    return Manifest([item.with_facts(toy=model.facts["toy"], steps=config.training.steps, base=model.key, data=data)])


def trained_model(workspace: Workspace) -> str | None:
    """The promoted model or, before any promotion, the last one trained."""
    if promoted := History.read(workspace).current:
        return model_source(workspace, promoted)
    if not workspace.manifest_path("training_run").exists():
        return None
    return model_source(workspace, workspace.read_manifest("training_run").items[0])
