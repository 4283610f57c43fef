"""Time and memory of one training step at the paper's batch of 24, and the speed of the loader.

    python -m benchmarks.training

The model has the published size and random weights, so nothing is downloaded. Each figure comes from a
fresh process. Without CUDA only the loader is measured.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.generation import hardware
from mvrag_model.checkup.stand_ins import Shards, write_random_model, write_shards
from mvrag_model.checkup.timing import AUTHORS_STEP_SECONDS, TrainingTiming, in_fresh_process, time_training
from mvrag_model.memory import GIB
from mvrag_model.training.batches import Batches, Modes, Pixels
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.training.shards import index_shards

WARM_UP_STEPS = 8
# The settings, and the GiB that PyTorch may take. CUDA itself takes about 0.5 of a card's.
CASES: dict[str, tuple[dict[str, Any], float | None]] = {
    "plain": ({"compile": False}, None),
    "compiled": ({"compile": True}, None),
    "cached, compiled": ({"compile": True, "cache_encodings": True}, None),
    "24 GB card": ({"compile": False}, 23),
    "8 GB card": ({"compile": False}, 7),
}


def loader_speed(shards: Shards, steps: int) -> float:
    """Images per CPU-second, from the tars to finished batches of both modes."""
    torch.set_num_threads(1)
    batches = Batches(index_shards(*shards), Modes(2), TrainingSettings(), Pixels(256, 256), (4, 32, 32))
    started, images = time.process_time(), 0
    for batch in batches.load(range(steps), [range(24)], workers=0):
        images += len(batch.targets) + (0 if batch.references is None else len(batch.references))
    return images / (time.process_time() - started)


def time_case(name: str, model: Path, shards: Shards, steps: int) -> TrainingTiming:
    changes, gib = CASES[name]
    if gib:
        torch.cuda.set_per_process_memory_fraction(min(1.0, gib * GIB / torch.cuda.mem_get_info()[1]))
    return time_training(model, shards, TrainingSettings(**changes), WARM_UP_STEPS, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a model to measure in place of the random one")
    parser.add_argument("--steps", type=int, default=30, help="timed steps, at least 2")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    if options.steps < 2:
        parser.error("--steps must be at least 2")
    print(hardware(), flush=True)
    with TemporaryDirectory() as scratch:
        shards = write_shards(Path(scratch))
        print(f"loader: {in_fresh_process(loader_speed, shards, 8):.0f} images per CPU-second", flush=True)
        if not torch.cuda.is_available():
            print("No CUDA device, so the step is not measured.")
            return
        if options.model is None:
            options.model = Path(scratch, "model")
            in_fresh_process(write_random_model, options.model)
        print(f"{'case':20}{'3D ms':>8}{'2D ms':>8}{'mean':>8}{'peak GiB':>10}{'start s':>9}")
        for name in options.cases:
            one = in_fresh_process(time_case, name, options.model, shards, options.steps)
            times = "".join(
                f"{1000 * each:8.0f}" for each in (one.step_3d, one.step_2d, (one.step_3d + one.step_2d) / 2)
            )
            print(f"{name:20}{times}{one.peak:10.1f}{one.first:9.0f}", flush=True)
        print(f"A plain step on the authors' modules takes {1000 * AUTHORS_STEP_SECONDS:.0f} ms on an H200.")


if __name__ == "__main__":
    main()
