"""The speed of the published model on this machine, beside that of its authors' code."""

import logging
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mvrag_model.checkup.findings import Finding
from mvrag_model.checkup.hardware import MEAN_DIFFERENCE
from mvrag_model.checkup.stand_ins import Shards, write_random_model, write_shards
from mvrag_model.checkup.timing import (
    AUTHORS_PROMPT_SECONDS,
    AUTHORS_STEP_SECONDS,
    in_fresh_process,
    time_generation,
    time_training,
)
from mvrag_model.devices import best_device
from mvrag_model.errors import MVRAGError
from mvrag_model.memory import release
from mvrag_model.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

STEPS_OF_A_PROMPT = 60
AUTHORS_PROMPT = f"the authors' code takes {AUTHORS_PROMPT_SECONDS} s on an H200"
AUTHORS_STEP = f"the authors' modules take {AUTHORS_STEP_SECONDS} s on an H200"


def speed() -> Iterator[Finding]:
    on_cuda = best_device()[0].type == "cuda"
    release()
    logger.info("Timing a model of the published size with random weights. This takes some minutes.")
    with TemporaryDirectory() as scratch:
        model, shards = Path(scratch, "model"), write_shards(Path(scratch))
        in_fresh_process(write_random_model, model)
        for name, work in {
            "generation": _generation(model, on_cuda),
            "training": _training(model, shards, on_cuda),
        }.items():
            try:
                yield from work
            except MVRAGError as error:
                yield Finding(name, "not measured", "fault", str(error))
            except BrokenProcessPool:
                yield Finding(name, "not measured", "fault", "Its process was killed. Free some memory, and try again.")


def _generation(model: Path, on_cuda: bool) -> Iterator[Finding]:
    if not on_cuda:
        [one] = in_fresh_process(time_generation, model, [("auto", 1)], 0, 3, 1)
        whole = one.first + (STEPS_OF_A_PROMPT - 4) * one.step
        found = f"{one.step:.2f} s a step, so about {whole:.0f} s a prompt, in {one.peak:.1f} GiB"
        yield Finding("generation", f"{found}; {AUTHORS_PROMPT}")
        return
    plain, *fast = in_fresh_process(time_generation, model, [("off", 1), ("graph", 1), ("compile", 1)], 3)
    for name, one in zip(("generation", "generation, compiled"), fast, strict=True):
        difference = np.abs(one.views - plain.views).mean()
        found = (
            f"{one.warm:.3f} s a prompt in {one.peak:.1f} GiB, {difference:.1e} from the plain path; {AUTHORS_PROMPT}"
        )
        remedy = 'Update the driver. In Python, set pipe.acceleration = "off".'
        yield Finding(name, found) if difference < MEAN_DIFFERENCE else Finding(name, found, "fault", remedy)


def _training(model: Path, shards: Shards, on_cuda: bool) -> Iterator[Finding]:
    """Not compiled, which would take minutes."""
    whole = TrainingSettings().batch_size
    samples, warm_up, steps = (whole, 4, 10) if on_cuda else (1, 2, 2)
    settings = TrainingSettings(batch_size=samples, compile=False)
    one = in_fresh_process(time_training, model, shards, settings, warm_up, steps)
    seconds = (one.step_3d + one.step_2d) / 2 * whole / samples
    found = (
        f"{seconds:.3f} s a step of {whole}" if on_cuda else f"about {seconds:.0f} s a step of {whole}, from one sample"
    )
    yield Finding("training", f"{found}, in {one.peak:.1f} GiB; {AUTHORS_STEP}")
