"""The cached stages that make four views of a case: our model, the baselines and the trivial ones."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mvrag.common import seed_for, shown_name
from mvrag.common.images import GREY, read_rgba
from mvrag.config import Config
from mvrag.generation.sampling import Generation, generate_views, load_pipeline, reference_image, within_reach
from mvrag.store import Case, Item, Job, Photo, Result, Store, Task
from mvrag.views import read_cameras, view_path
from mvrag_model.backgrounds import on_background
from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.placement import chosen_precision


class Trial(NamedTuple):
    """What one method is given of one case."""

    method: str
    case: Item[Case]
    references: Sequence[Photo] = ()
    alpha: float | None = None


@dataclass
class Generator(Task[Result]):
    """Our model. A baseline changes how it loads and generates."""

    root: Path
    config: Config
    source: str
    revision: str
    adapter: str | None = field(default=None, kw_only=True)
    is_base: bool = field(default=False, kw_only=True)
    stage = "generations"

    def identity(self) -> list[Any]:
        """What the views depend on, besides the sampling."""
        return [self.revision, shown_name(self.adapter)] if self.adapter else [self.revision]

    def settings_key(self) -> list[Any]:
        chosen = [precision] if (precision := chosen_precision()) else []
        return [*self.identity(), self.config.generation.model_dump(exclude={"alpha"}), *chosen]

    @cached_property
    def pipeline(self) -> Any:
        return load_pipeline(self.source, adapter=self.adapter)

    def loaded(self, trial: Trial) -> Any:
        """The pipeline. Whatever the trial needs loads here, and so is not timed."""
        if trial.references and trial.alpha is None and self.pipeline.resampler is not None:
            _ = self.pipeline.probe
        return self.pipeline

    def generate(self, generation: Generation, out: Path) -> Result:
        if self.is_base:
            generation = within_reach(self.pipeline, generation)
        return generate_views(self.pipeline, [generation], [out])[0]

    def compute(self, source: tuple[Trial, int], out: Path) -> Result:
        from mvrag_model.devices import device_name

        trial, seed = source
        pipeline, case = self.loaded(trial), trial.case.facts
        elevation, from_front = self.config.generation.elevation, 0.0
        if case["true_views"]:
            cameras, front = read_cameras(self.root / "store" / case["true_views"])
            elevation, from_front = cameras[0].elevation, cameras[0].azimuth - front
        sampling = self.config.generation.changed(alpha=trial.alpha, elevation=elevation)
        azimuth = from_front + pipeline.config.front_azimuth
        generation = Generation(prompt=case["caption"], seed=seed, sampling=sampling, azimuth=azimuth)
        generation = generation.changed(images=[reference_image(self.root, photo) for photo in trial.references])
        started = time.perf_counter()
        facts = self.generate(generation, out)
        seconds, name = time.perf_counter() - started, device_name(pipeline.device)
        return facts | {"seconds": round(seconds, 4), "device": name, "toy": pipeline.config.toy}

    def run(self, store: Store, trials: Sequence[Trial]) -> list[Item[Result]]:
        """A row for each trial, with its `method`, `case` and `references`."""

        def job(trial: Trial) -> Job:
            # Every method starts from the same noise, so that differences between them are paired.
            seed, case = seed_for(self.config.seed, "generate", trial.case.id), trial.case.facts
            content = [case["caption"], case["true_views"], [p["key"] for p in trial.references], trial.alpha, seed]
            return Job(trial.method, content, (trial, seed))

        made = store.map(self, map(job, trials)) if trials else []
        return [labelled(item, trial) for item, trial in zip(made, trials, strict=True)]


def labelled(item: Item[Result], trial: Trial) -> Item[Result]:
    row = replace(item, id=f"{trial.method}: {trial.case.id}")
    return row.with_facts({"case": trial.case.id, "method": trial.method, "references": list(trial.references)})


def mean_view(store: Store, renders: Sequence[Item], size: int) -> Item[Result]:
    """Views that know nothing of the prompt: the mean of these renders, or flat grey without any."""

    def compute(_: None, out: Path) -> Result:
        for index in range(VIEW_COUNT):
            views = [on_background(read_rgba(view_path(store.folder(item), index)), GREY) for item in renders]
            mean = np.array(views or [Image.new("RGB", (size, size), GREY)]).mean(axis=0)
            Image.fromarray(mean.round().astype(np.uint8)).save(view_path(out, index))
        return {}

    return store.one(Task("trivial_views", compute), [[item.key for item in renders], size])
