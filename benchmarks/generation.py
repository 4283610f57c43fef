"""Time and memory of one generation: 4 references, 10 + 50 steps, 4 views at 256 px.

    python -m benchmarks.generation

The model has the published size and random weights, so nothing is downloaded. `mvrag doctor --benchmark` is the
short form. Without CUDA, only the time of a step and the peak memory are measured.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from mvrag_model.checkup.stand_ins import write_random_model
from mvrag_model.checkup.timing import AUTHORS_PROMPT_SECONDS, in_fresh_process, time_generation
from mvrag_model.devices import best_device, device_name, precision_name
from mvrag_model.steps import Acceleration

CASES: list[tuple[Acceleration, int]] = [(path, prompts) for prompts in (1, 8) for path in ("off", "graph", "compile")]


def hardware() -> str:
    device, dtype = best_device(half_on_cpu=True)
    return (
        f"{device_name(device)}, {precision_name(dtype)}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    )


def report_step(model: Path) -> None:
    [one] = in_fresh_process(time_generation, model, [("auto", 1)], 0, 3, 1)
    print(
        f"A step: {one.step:.2f} s. 1 + 3 steps and the rest: {one.first:.1f} s. Peak: {one.peak * 2**30 / 1e9:.2f} GB"
    )


def report_paths(model: Path, runs: int) -> None:
    timings = dict(zip(CASES, in_fresh_process(time_generation, model, CASES, runs), strict=True))
    print(f"{'path':10}{'prompts':>8}{'s/prompt':>10}{'peak GiB':>10}{'first s':>9}  mean difference from off")
    for (path, prompts), one in timings.items():
        difference = np.abs(one.views - timings["off", prompts].views).mean()
        print(f"{path:10}{prompts:8}{one.warm:10.3f}{one.peak:10.2f}{one.first:9.1f}  {difference:.1e}")
    print(f"The authors' code takes {AUTHORS_PROMPT_SECONDS} s on an H200.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a model to measure in place of the random one")
    parser.add_argument("--runs", type=int, default=3, help="warm runs, of which the median is reported")
    options = parser.parse_args()
    print(hardware(), flush=True)
    with TemporaryDirectory() as scratch:
        # An empty cache, so that the first compilation is a cold one.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(scratch, "compiled")))
        if options.model is None:
            options.model = Path(scratch, "model")
            in_fresh_process(write_random_model, options.model)
        if best_device()[0].type == "cuda":
            report_paths(options.model, options.runs)
        else:
            report_step(options.model)


if __name__ == "__main__":
    main()
