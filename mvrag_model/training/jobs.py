"""The two kinds of run. Each lives in a folder, from which it resumes by itself."""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from mvrag_model.errors import MVRAGError
from mvrag_model.files import replacing
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.sources import model_revision, portable_name
from mvrag_model.training.batches import Batches, Modes, micro_batches
from mvrag_model.training.checkpoint import RunState
from mvrag_model.training.encodings import Encodings
from mvrag_model.training.objective import Objective
from mvrag_model.training.pictures import loss_curves, sample_grid
from mvrag_model.training.pretraining import Pretraining
from mvrag_model.training.scratch import build_pipeline
from mvrag_model.training.settings import ScratchSettings, TrainingSettings
from mvrag_model.training.shards import TrainingData, index_shards
from mvrag_model.training.trainer import Trainer, learning_rate, make_accelerator

Progress = Callable[[int, int], None]

JOB, RECORD, RESULT = "job.json", "record.json", "result.json"
MODEL, CURVES, SAMPLES, LOGS = "model", "losses.png", "samples.png", "tensorboard"
CHECKPOINT, INITIAL, ENCODINGS = TEMPORARIES = "checkpoint.safetensors", "initial", "encodings"
# Those of `replacing`, of safetensors, and of the first release.
DRAFTS = "**/*.????????.tmp", "**/.tmp??????", "**/.partial-*", "model/.*.partial"
SAMPLE_ROWS = 6
MAX_WORKERS = 8
USUAL_FOV, USUAL_DISTANCE = 40.0, 2.0


@dataclass(frozen=True)
class TrainingResult:
    model: Path
    """A folder for `MVRAGPipeline.from_pretrained`."""
    losses: dict[str, list[tuple[int, float]]]
    """(step, loss) for each of the modes "3d" and "2d" that ran."""
    samples: Path
    """A PNG with a row for each of a few training samples: references, generated views, targets."""
    curves: Path
    """A PNG of the losses."""
    logs: Path
    """For `tensorboard --logdir`."""
    steps_run: int
    """The steps that this call added: 0 for a finished folder."""


def train_adapter(
    base: str | Path,
    multiview_shards: Sequence[Path],
    class_shards: Sequence[Path],
    settings: TrainingSettings,
    folder: Path,
    *,
    adapter: str | Path | None = None,
    progress: Progress | None = None,
) -> TrainingResult:
    """Fine-tune the Resampler and the retrieval keys and values of `base`, or those taken from `adapter`."""
    return TrainingJob(Path(folder), multiview_shards, class_shards, settings, base, adapter).start(progress)


def train_base(
    multiview_shards: Sequence[Path],
    class_shards: Sequence[Path],
    settings: ScratchSettings,
    folder: Path,
    *,
    progress: Progress | None = None,
) -> TrainingResult:
    """Train a toy-sized model from nothing. Shards do not tell the renders' `fov` and `distance`, so set them."""
    settings = replace(settings, fov=settings.fov or USUAL_FOV, distance=settings.distance or USUAL_DISTANCE)
    return TrainingJob(Path(folder), multiview_shards, class_shards, settings).start(progress)


@dataclass(frozen=True)
class TrainingJob:
    folder: Path
    multiview_shards: Sequence[Path]
    class_shards: Sequence[Path]
    settings: TrainingSettings | ScratchSettings
    base: str | Path | None = None
    adapter: str | Path | None = None

    def start(self, progress: Progress | None) -> TrainingResult:
        data = index_shards(self.multiview_shards, self.class_shards)
        Modes.choose(data, self.settings)
        self._claim_folder(data)
        finished = (self.folder / RESULT).exists()
        if not finished and self.settings.launch:
            self._launch()
        elif not finished:
            self.train(data, progress)
        stored = json.loads((self.folder / RESULT).read_bytes())
        return TrainingResult(
            model=self.folder / MODEL,
            losses={mode: [(step, loss) for step, loss in pairs] for mode, pairs in stored["losses"].items()},
            samples=self.folder / SAMPLES,
            curves=self.folder / CURVES,
            logs=self.folder / LOGS,
            steps_run=0 if finished else stored["steps_run"],
        )

    def _claim_folder(self, data: TrainingData) -> None:
        """Record what decides the result, and refuse to continue a run that differs."""
        sources = {"base_revision": self.base, "adapter_revision": self.adapter}
        revisions = {name: model_revision(source) for name, source in sources.items() if source is not None}
        text = json.dumps({"settings": self.settings.cache_key(), "data": data.summary(), **revisions}, indent=2)
        path = self.folder / RECORD
        if (self.folder / CHECKPOINT).exists() or (self.folder / RESULT).exists():
            old, new = ({**each.pop("settings"), **each} for each in map(json.loads, (path.read_text(), text)))
            if changed := sorted(name for name in old | new if old.get(name) != new.get(name)):
                raise MVRAGError(f"{self.folder} holds a run with other {', '.join(changed)}: use a new folder")
            return
        self._remove(*TEMPORARIES)
        with replacing(path) as draft:
            draft.write_text(text)

    def _launch(self) -> None:
        def name(source: str | Path | None) -> str | None:
            return None if source is None else portable_name(source, self.folder)

        job = {
            "multiview_shards": [name(Path(shard)) for shard in self.multiview_shards],
            "class_shards": [name(Path(shard)) for shard in self.class_shards],
            "settings": asdict(self.settings),
            "base": name(self.base),
            "adapter": name(self.adapter),
        }
        with replacing(self.folder / JOB) as draft:
            draft.write_text(json.dumps(job, indent=2))
        launcher = [sys.executable, "-m", "accelerate.commands.launch", *self.settings.launch]
        command = [*launcher, "-m", "mvrag_model.training", str(self.folder.resolve())]
        # Standard output is for data, so the launcher's goes to descriptor 2 as well.
        if status := subprocess.run(command, stdout=2).returncode:
            options = " ".join(self.settings.launch)
            raise MVRAGError(f"`accelerate launch {options}` ended with status {status}: see its output above")

    @classmethod
    def read(cls, folder: Path) -> "TrainingJob":
        def source(name: str | None) -> Any:
            return (folder / name).resolve() if name and name.startswith(".") else name

        try:
            job = json.loads((folder / JOB).read_bytes())
        except (OSError, ValueError) as error:
            raise MVRAGError(f"Cannot read {folder / JOB}: give the folder of a run that sets `launch`") from error
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in job["settings"].items()}
        settings = TrainingSettings(**values) if job["base"] else ScratchSettings(**values)
        multiview, classes = ([source(shard) for shard in job[key]] for key in ("multiview_shards", "class_shards"))
        return cls(folder, multiview, classes, settings, source(job["base"]), source(job["adapter"]))

    def train(self, data: TrainingData, progress: Progress | None) -> None:
        """Runs in every process."""
        settings, folder = self.settings, self.folder
        accelerator = make_accelerator(settings, folder, isinstance(settings, ScratchSettings))
        if accelerator.is_main_process:
            self._remove(*DRAFTS)
        # Nobody writes before this, so every draft was that of a killed run.
        accelerator.wait_for_everyone()
        objective = self._objective(data, accelerator)
        trainer, modes = Trainer(objective, accelerator), Modes.choose(data, settings)
        batches, pixels = objective.pixel_batches(data, modes)
        if isinstance(settings, TrainingSettings) and settings.cache_encodings:
            encodings = Encodings.of(data, folder / ENCODINGS)
            encodings.fill(objective.pipe, pixels, accelerator.process_index, accelerator.num_processes)
            accelerator.wait_for_everyone()
            batches = replace(batches, source=encodings)

        history, steps_run = self._loop(trainer, batches, progress)
        if accelerator.is_main_process:
            losses: dict[str, list[tuple[int, float]]] = defaultdict(list)
            for step, loss in enumerate(history):
                losses[modes.at(step)[0]].append((step + 1, loss))
            loss_curves(losses).save(folder / CURVES)
            with replacing(folder / RESULT) as draft:
                draft.write_text(json.dumps({"losses": losses, "steps_run": steps_run}))
            self._remove(*TEMPORARIES)
        accelerator.wait_for_everyone()

    def _loop(self, trainer: Trainer, batches: Batches, progress: Progress | None) -> tuple[list[float], int]:
        """Train to the last step. Returns the loss of every step, and how many of them ran just now."""
        accelerator, settings, folder, objective = trainer.accelerator, self.settings, self.folder, trainer.objective
        record = json.loads((folder / RECORD).read_bytes())
        checkpoint = RunState(folder / CHECKPOINT, objective.trained(), trainer.optimizers, trainer.scaler, record)
        losses = checkpoint.restore()
        steps = range(len(losses), settings.steps)
        # purge_step hides what an interrupted run logged after its last checkpoint.
        accelerator.init_trackers(LOGS, init_kwargs={"tensorboard": {"purge_step": steps.start + 1}})
        parts = micro_batches(settings, accelerator.process_index, accelerator.num_processes)
        on_gpu = accelerator.device.type == "cuda"
        usual_workers = min(MAX_WORKERS, (os.cpu_count() or 1) // 2) if on_gpu else 0
        loader = batches.load(steps, parts, usual_workers if settings.workers is None else settings.workers, pin=on_gpu)
        try:
            for step in steps:
                losses.append(trainer.step(step, list(islice(loader, len(parts)))))
                if not accelerator.is_main_process:
                    continue
                done, (mode, _) = step + 1, batches.modes.at(step)
                accelerator.log({f"loss/{mode}": losses[-1], "learning_rate": learning_rate(settings, step)}, done)
                if done % settings.sample_every == 0 or done == settings.steps:
                    _write_samples(trainer, batches, folder, done)
                if done % settings.checkpoint_every == 0 or done == settings.steps:
                    if self.base is None:
                        objective.pipe.save_pretrained(folder / MODEL)
                    else:
                        objective.pipe.save_adapter(folder / MODEL, self.base, step=done, **record)
                    checkpoint.save(losses)
                if progress:
                    progress(done, settings.steps)
        finally:
            del loader  # Stops the workers, even while a traceback keeps this frame alive.
            for tracker in accelerator.trackers:
                tracker.finish()
        return losses, len(steps)

    def _objective(self, data: TrainingData, accelerator: Accelerator) -> Objective:
        if isinstance(self.settings, TrainingSettings):
            assert self.base is not None
            pipe = MVRAGPipeline.from_pretrained(self.base, adapter=self.adapter)
            return Objective(pipe, self.settings, self.settings.text_weight)
        # Kept on disk, because a second fit of the autoencoder could turn its axes under the trained U-Net.
        initial = self.folder / INITIAL
        if accelerator.is_main_process and not initial.exists():
            with replacing(initial) as draft:
                build_pipeline(data, self.settings).save_pretrained(draft)
        accelerator.wait_for_everyone()
        return Pretraining(MVRAGPipeline.from_pretrained(initial), self.settings, data.captions())

    def _remove(self, *patterns: str) -> None:
        for path in [path for pattern in patterns for path in self.folder.glob(pattern)]:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def _write_samples(trainer: Trainer, batches: Batches, folder: Path, step: int) -> None:
    objective = trainer.objective
    shown = replace(batches, reference_share=float(batches.reference_share > 0))
    samples = [shown.sample(0, slot) for slot in range(SAMPLE_ROWS)]
    objective.pipe.acceleration = "off"
    objective.pipe.set_progress_bar_config(disable=True)
    with trainer.accelerator.autocast(), torch.compiler.set_stance("force_eager"):
        grid = sample_grid(objective.pipe, samples, objective.text_weight)
    with replacing(folder / SAMPLES) as draft:
        grid.save(draft, "PNG")
    for tracker in trainer.accelerator.trackers:
        tracker.log_images({"references, generated, targets": np.array(grid)[None]}, step, dataformats="NHWC")
