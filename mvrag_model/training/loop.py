"""The training loop, for adapters and base models alike: resuming, logging, checkpoints and samples."""

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mvrag_model.files import replacing
from mvrag_model.training.batches import Batches, Modes, Pixels, micro_batches
from mvrag_model.training.checkpoint import Checkpoint
from mvrag_model.training.objective import Objective
from mvrag_model.training.pictures import sample_grid
from mvrag_model.training.shards import TrainingData
from mvrag_model.training.trainer import Trainer, learning_rate

Progress = Callable[[int, int], None]

CHECKPOINT, SAMPLES = "checkpoint.safetensors", "samples.png"
LOGS = "tensorboard"
SAMPLE_ROWS = 6
MAX_WORKERS = 8


def pixel_batches(objective: Objective, data: TrainingData, modes: Modes) -> tuple[Batches, Pixels]:
    pipe = objective.pipe
    pixels = Pixels(pipe.image_size, pipe.config.reference_size or pipe.feature_extractor.size["shortest_edge"])
    unet = pipe.unet.config
    shape = unet.in_channels, unet.sample_size, unet.sample_size
    return Batches(data, modes, objective.settings, pixels, shape, objective.reference_share), pixels


def run(
    trainer: Trainer,
    batches: Batches,
    folder: Path,
    record: dict[str, Any],
    export: Callable[[int], None],
    progress: Progress | None,
) -> tuple[list[float], int]:
    """Train to the last step. Returns the loss of every step, and how many of them ran just now."""
    accelerator, settings = trainer.accelerator, trainer.settings
    trained = trainer.objective.trained()
    checkpoint = Checkpoint(folder / CHECKPOINT, trained, trainer.optimizers, trainer.scaler, record)
    losses = checkpoint.restore()
    steps = range(len(losses), settings.steps)
    # purge_step hides what an interrupted run logged after its last checkpoint.
    accelerator.init_trackers(LOGS, init_kwargs={"tensorboard": {"purge_step": steps.start + 1}})
    parts = micro_batches(settings, accelerator.process_index, accelerator.num_processes)
    on_gpu = accelerator.device.type == "cuda"
    workers = min(MAX_WORKERS, (os.cpu_count() or 1) // 2) * on_gpu if settings.workers is None else settings.workers
    loader = batches.load(steps, parts, workers, pin=on_gpu)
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
                export(done)
                checkpoint.save(losses)
            if progress:
                progress(done, settings.steps)
    finally:
        del loader  # Stops the workers, even while a traceback keeps this frame alive.
        for tracker in accelerator.trackers:
            tracker.finish()
    return losses, len(steps)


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
