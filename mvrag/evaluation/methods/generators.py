"""The cached stages that make four views of a case: our model, the baselines and the trivial ones."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.common.images import GREY, on_background, read_rgba
from mvrag.common.seeds import seed_for
from mvrag.config import GenerationSettings
from mvrag.evaluation.methods.dreambooth import DreamBooth
from mvrag.evaluation.methods.imagedream import ImageDream
from mvrag.evaluation.pictures import segmentation_key
from mvrag.generation.sampling import Order, generate_views, load_pipeline, reference_image
from mvrag.store import Facts, Item, Job, Store, Task
from mvrag.views import read_cameras, view_path
from mvrag_model.cameras import VIEW_COUNT


class Plan(NamedTuple):
    method: str
    case: Item
    references: Sequence[Facts] = ()
    alpha: float | None = None


@dataclass
class Generator(Task):
    root: Path
    settings: GenerationSettings
    stage = "generations"
    runs_on = "one_process"

    def loaded(self, plan: Plan) -> Any:
        """The pipeline. Whatever the plan needs loads here, and so is not timed."""
        raise NotImplementedError

    def generate(self, order: Order, settings: GenerationSettings) -> Facts:
        raise NotImplementedError

    def compute(self, source: tuple[Plan, int], out: Path) -> Facts:
        import torch

        plan, seed = source
        pipeline, case = self.loaded(plan), plan.case.facts
        elevation, from_front = self.settings.elevation, 0.0
        if case["true_views"]:
            cameras, front = read_cameras(self.root / "store" / case["true_views"])
            elevation, from_front = cameras[0].elevation, cameras[0].azimuth - front
        photos = [reference_image(self.root, photo) for photo in plan.references]
        order = Order(case["caption"], photos, seed, elevation, from_front + pipeline.config.front_azimuth, out)
        started = time.perf_counter()
        facts = self.generate(order, self.settings.model_copy(update={"alpha": plan.alpha}))
        seconds, device = time.perf_counter() - started, pipeline.device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        return facts | {"seconds": round(seconds, 4), "device": name, "toy": pipeline.config.toy}

    def run(self, store: Store, run_seed: int, plans: Sequence[Plan]) -> list[Item]:
        """A row for each plan, with its `method`, `case` and `references`."""

        def job(plan: Plan) -> Job:
            # Every method starts from the same noise, so that differences between them are paired.
            seed, case = seed_for(run_seed, "generate", plan.case.id), plan.case.facts
            content = [case["caption"], case["true_views"], [p["key"] for p in plan.references], plan.alpha, seed]
            return Job(plan.method, content, (plan, seed))

        made = store.map(self, map(job, plans)) if plans else []
        return [labelled(item, plan) for item, plan in zip(made, plans, strict=True)]

    def sampling_key(self) -> Facts:
        return self.settings.model_dump(exclude={"alpha"})


def labelled(item: Item, plan: Plan) -> Item:
    row = replace(item, id=f"{plan.method}: {plan.case.id}")
    return row.with_facts(case=plan.case.id, method=plan.method, references=list(plan.references))


@dataclass
class Ours(Generator):
    source: str
    revision: str

    def settings_key(self) -> list[Any]:
        return [self.revision, self.sampling_key()]

    @cached_property
    def pipeline(self) -> Any:
        return load_pipeline(self.source)

    def loaded(self, plan: Plan) -> Any:
        if plan.references and plan.alpha is None:
            _ = self.pipeline.probe
        return self.pipeline

    def generate(self, order: Order, settings: GenerationSettings) -> Facts:
        return generate_views(self.pipeline, [order], settings)[0]

    def close(self) -> None:
        vars(self).pop("pipeline", None)


@dataclass
class FromOneImage(Generator):
    baseline: ImageDream

    def settings_key(self) -> list[Any]:
        model = self.baseline
        cutting = model.settings.segment and segmentation_key(model.segmentation)
        revision = mvrag_model.model_revision(model.source)
        return [revision, model.controller, model.settings.negative_prompt, cutting, self.sampling_key()]

    def loaded(self, plan: Plan | None = None) -> Any:
        if self.baseline.settings.segment:
            _ = self.baseline.segmenter.detector, self.baseline.segmenter.segmenter
        return self.baseline.pipeline

    def generate(self, order: Order, settings: GenerationSettings) -> Facts:
        return self.baseline.generate(order, settings)

    def close(self) -> None:
        self.baseline = replace(self.baseline)


@dataclass
class Personalized(Generator):
    baseline: DreamBooth
    revision: str

    def settings_key(self) -> list[Any]:
        return [self.revision, self.baseline.settings.model_dump(), self.sampling_key()]

    def loaded(self, plan: Plan) -> Any:
        return self.baseline.pipeline

    def generate(self, order: Order, settings: GenerationSettings) -> Facts:
        return self.baseline.generate(order, settings)

    def close(self) -> None:
        self.baseline = replace(self.baseline)


class _MeanView(Task):
    stage = "trivial_views"
    runs_on = "one_process"

    def compute(self, source: tuple[list[Path], int], out: Path) -> Facts:
        folders, size = source
        for index in range(VIEW_COUNT):
            views = [on_background(read_rgba(view_path(folder, index)), GREY) for folder in folders]
            mean = np.array(views or [Image.new("RGB", (size, size), GREY)]).mean(axis=0)
            Image.fromarray(mean.round().astype(np.uint8)).save(view_path(out, index))
        return {}


def mean_view(store: Store, renders: Sequence[Item], size: int) -> Item:
    """Views that know nothing of the prompt: the mean of these renders, or flat grey without any."""
    job = Job("mean", [[item.key for item in renders], size], ([store.folder(item) for item in renders], size))
    return store.map(_MeanView(), [job])[0]
