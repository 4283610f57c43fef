"""The base model and the training run as cached stages."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import mvrag_model
from mvrag.common import digest, shown_name
from mvrag.common.progress import progress
from mvrag.config import Config
from mvrag.curation.shards import SHARD
from mvrag.models.files import PIPELINE_FILES
from mvrag.rendering.stage import framing_distance
from mvrag.store import Checkpoint, Cost, Item, Manifest, Model, Needs, Store, Survey, Task, Work, Workspace
from mvrag.store.experiments import log_folder
from mvrag.store.promoted import is_untuned, serving
from mvrag.store.workspace import IN_WORKDIR, model_source
from mvrag.training.credits import record_credits
from mvrag.training.logs import copy_logs, linked_logs

BASE, RUN = "base_model", "training_run"


def _trained(store: Store, stage: str, key: Any, data: Sequence[Manifest], run: Callable[..., Any]) -> Item[Checkpoint]:
    """`run` takes both kinds of shard, then `folder` and `progress`."""
    objects, classes = ([store.folder(item) / SHARD for item in shards.items] for shards in data)

    def compute(_: None, out: Path) -> Checkpoint:
        with progress(f"{stage} steps") as report:
            result = run(objects, classes, folder=out, progress=report)
        record_credits(store.workspace, objects, classes, result.model)
        made = result.model, result.samples, result.curves
        model, samples, curves = (path.relative_to(out).as_posix() for path in made)
        final_loss = {mode: points[-1][1] for mode, points in result.losses.items() if points}
        facts = Checkpoint(model=model, samples=samples, curves=curves, final_loss=final_loss)
        facts |= {"steps": sum(map(len, result.losses.values())), "best_step": result.best_step}
        return facts | {"validation_loss": {str(step): loss for step, loss in result.validation}}

    item = store.one(Task(stage, compute, key, resumes=True), [shards.digest for shards in data], name="model")
    return item.with_facts({"model": f"{IN_WORKDIR}store/{item.key}/{item.facts['model']}"})


def is_toy_sized(config: Config) -> bool:
    """For estimates, which cannot load the model."""
    return config.base_model.checkpoint in (None, *mvrag_model.BUNDLED)


def base_needs(config: Config, survey: Survey) -> Needs:
    settings = config.base_model
    if not settings.checkpoint:
        return [Work(BASE, 1, Cost(serial=0.03 * settings.scratch.steps * settings.scratch.batch_size))]
    given = {"base_model.checkpoint": settings.checkpoint, "base_model.adapter": settings.adapter}
    models = (Model(name, one, files=PIPELINE_FILES) for name, one in given.items() if one)
    return Work(BASE, 1, Cost(serial=10), "model"), *models


def prepare_base(store: Store, config: Config) -> Manifest[Checkpoint]:
    source, adapter, scratch = config.base_model.checkpoint, config.base_model.adapter, config.base_model.scratch
    if source is None:
        fov, fill = scratch.fov or sum(config.render.fov) / 2, sum(config.render.fill) / 2
        scratch = replace(scratch, fov=fov, distance=scratch.distance or framing_distance(fov, fill))

        def run(objects: list[Path], classes: list[Path], **options: Any) -> Any:
            from mvrag_model.training import train_base

            return train_base(objects, classes, scratch, **options)

        data = [store.read("multiview_shards"), store.read("class_shards")]
        item = _trained(store, BASE, scratch.cache_key(), data, run)
        return Manifest([item.with_facts({"toy": True, "name": "trained from scratch"})])

    def load(*_: object) -> Checkpoint:
        """A bad checkpoint fails here, and not at the start of a night's training."""
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(source, adapter=adapter)
        return {"toy": pipeline.config.toy, "image_size": pipeline.image_size}

    revisions = [mvrag_model.model_revision(one) for one in (source, adapter) if one]
    given = Checkpoint(model=source, adapter=adapter, name=shown_name(source), revision=revisions[0])
    return Manifest([store.one(Task(BASE, load), digest(revisions), name="model").with_facts(given)])


def training_needs(config: Config, survey: Survey) -> list[Work]:
    disk, each = (10, 0.03) if is_toy_sized(config) else (1500, 0.013)
    steps = config.training.steps_for(survey.size("aesthetic_subset").rows, survey.size("image_classes").rows)
    return [Work(RUN, 1, Cost(disk=disk, serial=steps * config.training.batch_size * each))]


def train_named(
    store: Store, config: Config, base_model: Manifest[Checkpoint], multiview_shards: Manifest, class_shards: Manifest
) -> Manifest[Checkpoint]:
    """The run itself, whose logs an experiment has under its name. Its ablations' stay in the store."""
    logs = log_folder(store.workspace) if store.workspace.experiment and not store.workspace.read_only else None
    trained = train(store, config, base_model, multiview_shards, class_shards, logs)
    if logs:
        copy_logs(store.folder(trained.items[0]), logs)
    return trained


def train(
    store: Store,
    config: Config,
    base_model: Manifest[Checkpoint],
    multiview_shards: Manifest,
    class_shards: Manifest,
    logs: Path | None = None,
) -> Manifest[Checkpoint]:
    [base], settings, data = base_model.items, config.training, [multiview_shards, class_shards]

    def run(objects: list[Path], classes: list[Path], **options: Any) -> Any:
        from mvrag_model.training import train_adapter

        source = model_source(store.workspace, base)
        with linked_logs(options["folder"], logs) if logs else nullcontext():
            return train_adapter(source, objects, classes, settings, adapter=base.facts.get("adapter"), **options)

    facts = Checkpoint(toy=base.facts["toy"], base=base.key, data=[one.digest for one in data])
    if settings.steps is not None:
        facts["steps"] = settings.steps
    model = _trained(store, RUN, [settings.cache_key(), base.key], data, run).with_facts(facts)
    shown: Any = {
        name: value for name, value in model.facts.items() if name in ("steps", "best_step", "validation_loss")
    }
    return Manifest([model], shown)


def trained_model(workspace: Workspace) -> str | None:
    """For its credits: the promoted model or, before any promotion, the last one trained."""
    if (promoted := serving(workspace)) and not is_untuned(promoted):
        return model_source(workspace, promoted)
    if not workspace.manifest_path("training_run").exists():
        return None
    return model_source(workspace, workspace.read_manifest("training_run").items[0])
