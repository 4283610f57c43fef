"""Time and memory of generation and of training. Each measurement belongs in a process of its own."""

import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

from mvrag_model.checkup.stand_ins import Shards, random_photos
from mvrag_model.devices import best_device
from mvrag_model.memory import GIB, if_memory_runs_out
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.steps import Acceleration
from mvrag_model.training import train_adapter
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.tuning import tuned_process

# The authors' code on an NVIDIA H200: a prompt in float16 with fused attention, and a step under bf16 autocast.
AUTHORS_PROMPT_SECONDS, AUTHORS_STEP_SECONDS = 2.98, 0.315


class GenerationTiming(NamedTuple):
    first: float
    """Seconds of the first call, with any compilation."""
    warm: float
    """Seconds for each prompt of a later call."""
    step: float
    peak: float
    """In GiB: of tensors on CUDA, and of the process elsewhere."""
    views: np.ndarray


class TrainingTiming(NamedTuple):
    first: float
    """Seconds until the timed steps, with the load and any compilation."""
    step_3d: float
    step_2d: float
    peak: float


def in_fresh_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / GIB
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / GIB


@tuned_process()
def time_generation(
    model: Path, cases: Sequence[tuple[Acceleration, int]], runs: int, steps: int = 50, probe_steps: int = 10
) -> list[GenerationTiming]:
    """For each acceleration and number of prompts, a cold call and `runs` warm ones, in the commands' precision."""
    device, dtype = best_device(half_on_cpu=True)
    photos, timings = random_photos(), []
    clock: list[float] = []

    def note_step(*_: Any) -> None:
        if device.type == "mps":
            torch.mps.synchronize()
        clock.append(time.perf_counter())

    with if_memory_runs_out("generation", "use another device"):
        pipe = MVRAGPipeline.from_pretrained(model, device=device, dtype=dtype)
        pipe.set_progress_bar_config(disable=True)
        for pipe.acceleration, prompts in cases:
            pipe.release_graphs()
            if device.type == "cuda":
                torch.cuda.reset_peak_memory_stats(device)
            seconds = []
            for _ in range(1 + runs):
                clock.clear()
                started = time.perf_counter()
                # They come back as arrays, so the GPU has finished.
                views = pipe(
                    ["Cadillac 341"] * prompts,
                    [photos] * prompts,
                    num_inference_steps=steps,
                    num_probe_steps=probe_steps,
                    generator=torch.Generator().manual_seed(0),
                    callback_on_step_end=note_step,
                ).images
                seconds.append(time.perf_counter() - started)
            warm, step = median(seconds[1:] or seconds) / prompts, median(np.diff(clock))
            timings.append(GenerationTiming(seconds[0], warm, step, peak_memory(device), views[0]))
    return timings


class _Timed(Exception):
    """Ends a run before it writes its samples and its model."""


@tuned_process()
def time_training(model: Path, shards: Shards, settings: TrainingSettings, warm_up: int, steps: int) -> TrainingTiming:
    """Medians of a real run, with its loader and logging. `warm_up` is even, so that a 3D step comes first."""
    clock = [time.perf_counter()]

    def note_step(done: int, _: int) -> None:
        # Each step reads its loss, so the GPU has finished.
        clock.append(time.perf_counter())
        if done == warm_up + steps:
            raise _Timed

    with TemporaryDirectory() as folder, suppress(_Timed):
        train_adapter(model, *shards, settings, Path(folder), progress=note_step)
    seconds = np.diff(clock[warm_up:])
    peak = peak_memory(best_device()[0])
    return TrainingTiming(clock[warm_up] - clock[0], median(seconds[0::2]), median(seconds[1::2]), peak)
