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
from mvrag.generation.sampling import Generation, generate_views, load_pipeline, reference_image
from mvrag.store import Case, Facts, Item, Job, Photo, Result, Store, Task
from mvrag.views import read_cameras, view_path
from mvrag_model.cameras import VIEW_COUNT


class Trial(NamedTuple):
    """What one method is given of one case."""

    method: str
    case: Item[Case]
    references: Sequence[Photo] = ()
    alpha: float | None = None


@dataclass
class Generator(Task[Result]):
    root: Path
    settings: GenerationSettings
    stage = "generations"
    runs_on = "one_process"

    def loaded(self, trial: Trial) -> Any:
        """The pipeline. Whatever the trial needs loads here, and so is not timed."""
        raise NotImplementedError

    def generate(self, generation: Generation, out: Path) -> Result:
        raise NotImplementedError

    def compute(self, source: tuple[Trial, int], out: Path) -> Result:
        import torch

        trial, seed = source
        pipeline, case = self.loaded(trial), trial.case.facts
        elevation, from_front = self.settings.elevation, 0.0
        if case["true_views"]:
            cameras, front = read_cameras(self.root / "store" / case["true_views"])
            elevation, from_front = cameras[0].elevation, cameras[0].azimuth - front
        generation = Generation(
            prompt=case["caption"],
            seed=seed,
            sampling=self.settings.changed(alpha=trial.alpha, elevation=elevation),
            azimuth=from_front + pipeline.config.front_azimuth,
        ).changed(images=[reference_image(self.root, photo) for photo in trial.references])
        started = time.perf_counter()
        facts = self.generate(generation, out)
        seconds, device = time.perf_counter() - started, pipeline.device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        return facts | {"seconds": round(seconds, 4), "device": name, "toy": pipeline.config.toy}

    def run(self, store: Store, run_seed: int, trials: Sequence[Trial]) -> list[Item[Result]]:
        """A row for each trial, with its `method`, `case` and `references`."""

        def job(trial: Trial) -> Job:
            # Every method starts from the same noise, so that differences between them are paired.
            seed, case = seed_for(run_seed, "generate", trial.case.id), trial.case.facts
            content = [case["caption"], case["true_views"], [p["key"] for p in trial.references], trial.alpha, seed]
            return Job(trial.method, content, (trial, seed))

        made = store.map(self, map(job, trials)) if trials else []
        return [labelled(item, trial) for item, trial in zip(made, trials, strict=True)]

    def sampling_key(self) -> Facts:
        return self.settings.model_dump(exclude={"alpha"})


def labelled(item: Item[Result], trial: Trial) -> Item[Result]:
    row = replace(item, id=f"{trial.method}: {trial.case.id}")
    return row.with_facts({"case": trial.case.id, "method": trial.method, "references": list(trial.references)})


@dataclass
class Ours(Generator):
    source: str
    revision: str

    def settings_key(self) -> list[Any]:
        return [self.revision, self.sampling_key()]

    @cached_property
    def pipeline(self) -> Any:
        return load_pipeline(self.source)

    def loaded(self, trial: Trial) -> Any:
        if trial.references and trial.alpha is None:
            _ = self.pipeline.probe
        return self.pipeline

    def generate(self, generation: Generation, out: Path) -> Result:
        return generate_views(self.pipeline, [generation], [out])[0]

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

    def loaded(self, trial: Trial | None = None) -> Any:
        if self.baseline.settings.segment:
            _ = self.baseline.segmenter.detector, self.baseline.segmenter.segmenter
        return self.baseline.pipeline

    def generate(self, generation: Generation, out: Path) -> Result:
        return self.baseline.generate(generation, out)

    def close(self) -> None:
        self.baseline = replace(self.baseline)


@dataclass
class Personalized(Generator):
    baseline: DreamBooth
    revision: str

    def settings_key(self) -> list[Any]:
        return [self.revision, self.baseline.settings.model_dump(), self.sampling_key()]

    def loaded(self, trial: Trial) -> Any:
        return self.baseline.pipeline

    def generate(self, generation: Generation, out: Path) -> Result:
        return self.baseline.generate(generation, out)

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
