"""Time and memory of one training step at the paper's batch of 24, and the speed of the loader.

    python -m benchmarks.training

The model has the published size and random weights, so nothing is downloaded. Each figure comes from a
fresh process. Without CUDA only the loader is measured, unless --model names a model small enough.
"""

import argparse
import io
import json
import tarfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.generation import GIB, find_device, in_fresh_process, write_random_model
from mvrag_model.cameras import orthogonal_cameras
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.tuning import tuned_process

PLAIN_MILLISECONDS = 315  # The authors' modules on an NVIDIA H200: bf16 autocast, encoders on line.
WARM_UP_STEPS = 8
CASES: dict[str, tuple[dict[str, Any], str]] = {
    "from pixels": ({}, ""),
    "from pixels, compiled": ({"compile": True}, "155 ms"),
    "cached": ({"cache_encodings": True}, ""),
    "cached, compiled": ({"cache_encodings": True, "compile": True}, "80 ms"),
    "paper profile": ({"micro_batch_size": 8}, "22 GiB"),
    "least memory": ({"micro_batch_size": 2, "gradient_checkpointing": True}, ""),
}


def write_shards(folder: Path) -> tuple[list[Path], list[Path]]:
    """48 objects at 256 px and 24 classes of photos at 512 × 384, as hard to decode as detailed pictures."""

    random = np.random.default_rng(0)

    def picture(size: tuple[int, int], kind: str) -> bytes:
        encoded = io.BytesIO()
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).resize(size).save(encoded, kind, quality=92)
        return encoded.getvalue()

    def add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))

    label = {"caption": "a vintage car", "cameras": orthogonal_cameras(15, 0).tolist()}
    with tarfile.open(folder / "objects.tar", "w") as objects, tarfile.open(folder / "photos.tar", "w") as photos:
        for key in range(48):
            add(objects, f"{key}.json", json.dumps(label).encode())
            for view in range(4):
                add(objects, f"{key}.target_{view}.png", picture((256, 256), "PNG"))
                add(objects, f"{key}.reference_{view}.jpg", picture((256, 256), "JPEG"))
        for key in range(120):
            add(photos, f"{key}.json", json.dumps(label | {"class": key // 5}).encode())
            add(photos, f"{key}.jpg", picture((512, 384), "JPEG"))
    return [folder / "objects.tar"], [folder / "photos.tar"]


def loader_speed(shards: tuple[list[Path], list[Path]], steps: int) -> float:
    """Images per CPU-second, from the tars to finished batches of both modes."""
    import torch

    from mvrag_model.training.batches import Batches, Modes, Pixels
    from mvrag_model.training.shards import index_shards

    torch.set_num_threads(1)
    batches = Batches(index_shards(*shards), Modes(2), TrainingSettings(), Pixels(256, 256), (4, 32, 32))
    started, images = time.process_time(), 0
    for batch in batches.load(range(steps), [range(24)], workers=0):
        images += len(batch.targets) + (0 if batch.references is None else len(batch.references))
    return images / (time.process_time() - started)


@tuned_process()
def step_speed(model: Path, shards: tuple[list[Path], list[Path]], settings: TrainingSettings) -> list[float]:
    """Median milliseconds of 3D and of 2D steps, and peak GiB, in a real run with its loader and logging."""
    import torch

    from mvrag_model.training import train_adapter

    clock: list[float] = []
    with TemporaryDirectory() as folder:
        # Each step reads its loss, so the GPU has finished when progress is reported.
        train_adapter(model, *shards, settings, Path(folder), progress=lambda *_: clock.append(time.perf_counter()))
    # The last step also writes samples and a checkpoint.
    times = 1000 * np.diff(clock[WARM_UP_STEPS - 1 : -1])
    peak = torch.cuda.max_memory_allocated() / GIB if torch.cuda.is_available() else float("nan")
    return [median(times[0::2]), median(times[1::2]), peak]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a model to measure in place of the random one")
    parser.add_argument("--steps", type=int, default=40, help="timed steps, at least 2")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    if options.steps < 2:
        parser.error("--steps must be at least 2")
    kind, hardware = in_fresh_process(find_device)
    print(hardware, flush=True)
    with TemporaryDirectory() as scratch:
        shards = write_shards(Path(scratch))
        speed = in_fresh_process(loader_speed, shards, options.steps)
        print(f"loader: {speed:.0f} images per CPU-second; the target is 1,000 per second on 16 cores", flush=True)
        if options.model is None and kind != "cuda":
            print("No CUDA device, so the step is not measured.")
            return
        if options.model is None:
            options.model = Path(scratch, "model")
            in_fresh_process(write_random_model, options.model)
        print(f"{'case':24}{'3D ms':>8}{'2D ms':>8}{'mean':>8}{'speed-up':>10}{'peak GiB':>10}  target")
        usual = TrainingSettings(steps=WARM_UP_STEPS + options.steps + 1)
        for name in options.cases:
            changes, target = CASES[name]
            *times, peak = in_fresh_process(step_speed, options.model, shards, replace(usual, **changes))
            figures = f"{times[0]:8.0f}{times[1]:8.0f}{mean(times):8.0f}{PLAIN_MILLISECONDS / mean(times):9.1f}x"
            print(f"{name:24}{figures}{peak:10.1f}  {target}", flush=True)
        print(f"Speed-ups hold at full size on an H200 only, where a plain step takes {PLAIN_MILLISECONDS} ms.")


if __name__ == "__main__":
    main()
