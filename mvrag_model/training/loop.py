"""The steps of a run, with what it measures and writes along the way."""

import json
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mvrag_model.files import replacing
from mvrag_model.training.batches import Batches, micro_batches
from mvrag_model.training.checkpoint import RunState
from mvrag_model.training.fitting import micro_batch_size
from mvrag_model.training.pictures import loss_curves, sample_grid
from mvrag_model.training.shards import TrainingData
from mvrag_model.training.trainer import Trainer, learning_rate
from mvrag_model.training.validation import Validation

Progress = Callable[[int, int], None]

RECORD, CHECKPOINT = "record.json", "checkpoint.safetensors"
MODEL, CURVES, SAMPLES, LOGS = "model", "losses.png", "samples.png", "tensorboard"
SAMPLE_ROWS = 6
# Parameters of a U-Net on a CPU.
MINUTES_A_SAMPLE_FROM = 10**8
MAX_WORKERS = 8


class Loop:
    def __init__(
        self, trainer: Trainer, batches: Batches, aside: TrainingData, folder: Path, base: str | Path | None
    ) -> None:
        self.trainer, self.batches, self.folder, self.base = trainer, batches, folder, base
        self.accelerator, self.settings, self.pipe = trainer.accelerator, trainer.settings, trainer.objective.pipe
        fitted = replace(self.settings, micro_batch_size=micro_batch_size(trainer, batches))
        self.parts = micro_batches(fitted, self.accelerator.process_index, self.accelerator.num_processes)
        self.record = json.loads((folder / RECORD).read_bytes())
        trained = trainer.objective.trained()
        self.state = RunState(folder / CHECKPOINT, trained, trainer.optimizers, trainer.scaler, self.record)
        self.losses, measured = self.state.restore()
        self.validation = Validation.of(batches, aside, len(self.parts[0]))
        if self.validation:
            self.validation.losses = measured
            if self.pipe.resampler is not None:
                # Kept from its first use, whose kernels would differ between a new run and a resumed one.
                self.pipe.unconditional_features()

    def run(self, progress: Progress | None) -> dict[str, Any]:
        """Train to the last step. Only the first process validates and writes, and only it has a result."""
        accelerator, settings = self.accelerator, self.settings
        steps = range(len(self.losses), settings.steps)
        # purge_step hides what an interrupted run logged after its last checkpoint.
        accelerator.init_trackers(LOGS, init_kwargs={"tensorboard": {"purge_step": steps.start and steps.start + 1}})
        on_gpu = accelerator.device.type == "cuda"
        usual_workers = min(MAX_WORKERS, (os.cpu_count() or 1) // 2) if on_gpu else 0
        workers = usual_workers if settings.workers is None else settings.workers
        loader = self.batches.load(steps, self.parts, workers, pin=on_gpu)
        try:
            if accelerator.is_main_process and self.validation and not steps.start:
                self._keep(0)
            for step in steps:
                self.losses.append(self.trainer.step(step, list(islice(loader, len(self.parts)))))
                if not accelerator.is_main_process:
                    continue
                done, (mode, _) = step + 1, self.batches.modes.at(step)
                accelerator.log({f"loss/{mode}": self.losses[-1], "learning_rate": learning_rate(settings, step)}, done)
                if done % settings.sample_every == 0 and done < settings.steps:
                    self._write_samples(done)
                self._keep(done)
                if progress:
                    progress(done, settings.steps)
            return self._finish() | {"steps_run": len(steps)} if accelerator.is_main_process else {}
        finally:
            del loader  # Stops the workers, even while a traceback keeps this frame alive.
            for tracker in accelerator.trackers:
                tracker.finish()

    def _keep(self, step: int) -> None:
        """The model is that of the best step so far or, with nothing to validate on, of the last checkpoint."""
        validation = self.validation
        checkpoint_due = step % self.settings.checkpoint_every == 0 or step == self.settings.steps
        if validation and validation.is_due(step):
            self.accelerator.log({"loss/validation": validation.measure(self.trainer, step)}, step)
        is_best = validation.best_step == step if validation else checkpoint_due
        if is_best and self.base is not None:
            self.pipe.save_adapter(self.folder / MODEL, self.base, step=step, **self.record)
        elif is_best:
            self.pipe.save_pretrained(self.folder / MODEL)
        if step and (is_best or checkpoint_due):
            self.state.save(self.losses, validation.losses if validation else [])

    def _finish(self) -> dict[str, Any]:
        losses: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for step, loss in enumerate(self.losses):
            losses[self.batches.modes.at(step)[0]].append((step + 1, loss))
        curves = {f"{mode.upper()} mode": points for mode, points in losses.items()}
        result = {"losses": losses, "validation": [], "best_step": self.settings.steps}
        if self.validation:
            self.pipe.load_adapter(self.folder / MODEL)
            curves["Validation"] = result["validation"] = self.validation.losses
            result["best_step"] = self.validation.best_step
        self._write_samples(self.settings.steps)
        loss_curves(curves).save(self.folder / CURVES)
        return result

    def _write_samples(self, step: int) -> None:
        batches = self.validation.batches if self.validation else self.batches
        shown = replace(batches, reference_share=float(batches.reference_share > 0))
        is_slow = self.pipe.device.type == "cpu" and self.pipe.unet.num_parameters() > MINUTES_A_SAMPLE_FROM
        samples = [shown.sample(0, slot) for slot in range(1 if is_slow else SAMPLE_ROWS)]
        self.pipe.acceleration = "off"
        self.pipe.set_progress_bar_config(disable=True)
        with self.accelerator.autocast(), torch.compiler.set_stance("force_eager"):
            grid = sample_grid(self.pipe, samples, self.trainer.objective.text_weight)
        with replacing(self.folder / SAMPLES) as draft:
            grid.save(draft, "PNG")
        for tracker in self.accelerator.trackers:
            tracker.log_images({"references, generated, targets": np.array(grid)[None]}, step, dataformats="NHWC")
