"""Time and memory of one generation: 4 references, 10 + 50 steps, 4 views at 256 px.

    python -m benchmarks.generation

The model has the published size and random weights, so nothing is downloaded. Each figure comes from a
fresh process. Without CUDA, only the time of a step and the peak memory are measured.
"""

import argparse
import os
import resource
import string
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from mvrag_model.tuning import tuned_process

AUTHORS_SECONDS = 2.98  # Their pipeline on an NVIDIA H200, in float16 with PyTorch's fused attention.
BATCH = 8
GIB = 2**30


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def find_device() -> tuple[str, str]:
    import torch

    from mvrag_model import best_device

    kind = best_device()[0].type
    name = torch.cuda.get_device_name() if kind == "cuda" else f"{kind}, {torch.get_num_threads()} threads"
    return kind, f"{name}, torch {torch.__version__}"


def write_random_model(folder: Path) -> None:
    """Every component at its published size, saved in float16 as they are published."""
    import torch
    import transformers as hf
    from diffusers import AutoencoderKL

    from mvrag_model import MultiViewUNet, MVRAGPipeline, Resampler, published

    def transformer(width: int, layers: int) -> dict[str, Any]:
        sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": layers}
        return sizes | {"num_attention_heads": 16, "hidden_act": "gelu"}

    torch.manual_seed(0)
    hf.Dinov2Model(hf.Dinov2Config(image_size=518, patch_size=14)).save_pretrained(folder / "probe")
    hf.BitImageProcessor(size={"shortest_edge": 256}).save_pretrained(folder / "probe")
    tokens = [letter + end for letter in string.printable for end in ("", "</w>")]
    vocabulary = {token: index for index, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    MVRAGPipeline(
        unet=MultiViewUNet(**published.unet_config(published.FULL_SIZE)).half(),
        text_encoder=hf.CLIPTextModel(hf.CLIPTextConfig(**transformer(1024, 23))).half(),
        tokenizer=hf.CLIPTokenizer(vocabulary, model_max_length=77),
        scheduler=published.stable_diffusion_scheduler(),
        vae=AutoencoderKL(
            block_out_channels=[128, 256, 512, 512],
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            layers_per_block=2,
        ).half(),
        resampler=Resampler().half(),
        image_encoder=hf.CLIPVisionModel(hf.CLIPVisionConfig(**transformer(1280, 32), patch_size=14)).half(),
        feature_extractor=hf.CLIPImageProcessor(),
        probe_model=str(folder / "probe"),
        reference_size=published.REFERENCE_SIZE,
    ).save_pretrained(folder)


@tuned_process()
def measure(
    options: argparse.Namespace, acceleration: str, runs: int, prompts: int = 1, exact: bool = False
) -> dict[str, Any]:
    """One cold generation, then `runs` warm ones. Views come back as arrays, so the GPU has finished."""
    started = time.perf_counter()
    import torch

    from mvrag_model import MVRAGPipeline

    if exact:
        torch.backends.cudnn.allow_tf32 = False
    pipe = MVRAGPipeline.from_pretrained(options.model, device="auto", dtype=torch.float32 if exact else None)
    pipe.acceleration = acceleration
    pipe.set_progress_bar_config(disable=True)
    loaded = time.perf_counter()
    blocks = np.random.default_rng(0).integers(0, 256, (4, 12, 16, 3), dtype=np.uint8)
    photos = [Image.fromarray(block).resize((640, 480)) for block in blocks]
    seconds, clocks = [], []

    def note_step(*_: Any) -> None:
        if pipe.device.type == "mps":
            torch.mps.synchronize()
        clocks.append((time.perf_counter(), time.process_time()))

    for _ in range(1 + runs):
        clocks.clear()
        before = time.perf_counter()
        views = pipe(
            ["Cadillac 341"] * prompts,
            [photos] * prompts,
            num_inference_steps=options.steps,
            num_probe_steps=options.probe_steps,
            generator=torch.Generator().manual_seed(0),
            callback_on_step_end=note_step,
        ).images
        seconds.append(time.perf_counter() - before)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "load": loaded - started,
        "first": seconds[0],
        "warm": median(seconds[1:] or seconds) / prompts,
        "step": np.median(np.diff(clocks, axis=0), axis=0),
        "peak": torch.cuda.max_memory_allocated() if pipe.device.type == "cuda" else resident,
        "views": views[0],
    }


def report_step(options: argparse.Namespace) -> None:
    result = in_fresh_process(measure, options, "auto", 0)
    print("step of 4 views with guidance: {:.2f} s, {:.2f} CPU-s".format(*result["step"]))
    print(f"import and load: {result['load']:.1f} s; generation: {result['first']:.1f} s")
    print(f"peak resident memory: {result['peak'] / 1e9:.2f} GB")


def report_paths(options: argparse.Namespace) -> None:
    exact = in_fresh_process(measure, options, "off", 0, 1, True)["views"]
    cases = {
        "plain": ("off", 1, ""),
        "graph": ("graph", 1, "0.75 s, 5 GiB"),
        "compiled": ("compile", 1, "0.42 s, 5 GiB"),
        "compiled, cached on disk": ("compile", 1, ""),
        f"batch of {BATCH}": ("auto", BATCH, "0.25 s"),
    }
    print(f"{'path':26}{'s/prompt':>9}{'peak GiB':>10}{'load s':>8}{'cold s':>8}  target on an H200")
    views = {}
    for name, (acceleration, prompts, target) in cases.items():
        result = in_fresh_process(measure, options, acceleration, options.runs, prompts)
        views[name] = result["views"]
        print(
            f"{name:26}{result['warm']:9.3f}{result['peak'] / GIB:10.2f}"
            f"{result['load']:8.1f}{result['load'] + result['first']:8.1f}  {target}",
            flush=True,
        )
    print("Cold is the import, the load and the first generation.")
    print(f"The authors' code takes {AUTHORS_SECONDS} s on an H200, at full size with 10 + 50 steps.")
    plain = views.pop("plain")
    print("Mean absolute difference of the views (0..1) from the plain path's:")
    for name, other in {"plain in float32 (the bar)": exact, **views}.items():
        print(f"{name:28}{np.abs(other - plain).mean():.2e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a model to measure in place of the random one")
    parser.add_argument("--steps", type=int, help="at least 2; by default 50, or 3 without CUDA")
    parser.add_argument("--probe-steps", type=int, help="by default 10, or 1 without CUDA")
    parser.add_argument("--runs", type=int, default=5, help="warm runs, of which the median is reported")
    parser.add_argument("--all-paths", action="store_true", help="compare the paths even without CUDA")
    options = parser.parse_args()
    if options.steps is not None and options.steps < 2:
        parser.error("--steps must be at least 2")
    kind, hardware = in_fresh_process(find_device)
    options.steps = options.steps or (50 if kind == "cuda" else 3)
    options.probe_steps = options.probe_steps or (10 if kind == "cuda" else 1)
    print(f"{hardware}; {options.probe_steps} + {options.steps} steps", flush=True)
    with TemporaryDirectory() as scratch:
        # An empty cache, so that the first compilation is a cold one.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(scratch, "compiled"))
        if options.model is None:
            options.model = Path(scratch, "model")
            in_fresh_process(write_random_model, options.model)
        (report_paths if kind == "cuda" or options.all_paths else report_step)(options)


if __name__ == "__main__":
    main()
