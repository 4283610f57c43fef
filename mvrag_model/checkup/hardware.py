"""The device, its driver, its memory and the compiler; and on an accelerator, each path against the plain one."""

import os
import subprocess
from collections.abc import Iterator

import numpy as np
import torch

from mvrag_model import STARTER
from mvrag_model.checkup.findings import Finding
from mvrag_model.checkup.stand_ins import random_photos
from mvrag_model.compiling import compile_problem
from mvrag_model.devices import best_device, cuda_problem, device_name, precision_name
from mvrag_model.errors import first_line
from mvrag_model.memory import GIB, room
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.steps import Acceleration

# What the published model needs, in GiB. A card of 6 or 8 GB has that much left beside CUDA itself.
GENERATION_GIB, TRAINING_GIB, HOST_GIB = 5.0, 7.0, 6.0
# Half precision alone moves the views by about a tenth of this.
MEAN_DIFFERENCE = 0.01


def hardware() -> Iterator[Finding]:
    device, dtype = best_device(half_on_cpu=True)
    name = f"{device_name(device)}, in {precision_name(dtype)}, with torch {torch.__version__}"
    if device.type == "cpu":
        yield Finding("device", name, "note", "The published model takes minutes a prompt here. Training needs a GPU.")
    else:
        yield Finding("device", name)
    yield _driver()
    yield _memory(device)
    if device.type == "cuda":
        yield (compiler := _compiler(device))
        yield from agreement(device, ["graph", "compile"] if compiler.state == "ok" else ["graph"])
        return
    yield Finding("compiler", "not needed on this device")
    if device.type != "cpu":
        yield from agreement(device, ["graph"])


def _driver() -> Finding:
    try:
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        version = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.split()[0]
        found = f"NVIDIA {version}, for PyTorch's CUDA {torch.version.cuda}"
    except (OSError, IndexError, subprocess.SubprocessError):
        found = "no NVIDIA driver answers"
    problem = cuda_problem()
    return Finding("driver", found, "fault", f"{problem}.") if problem else Finding("driver", found)


def _memory(device: torch.device) -> Finding:
    host = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GIB
    if device.type != "cuda":
        remedy = f"The published model needs {HOST_GIB:g} GiB. --model starter runs in any."
        return Finding("memory", f"{host:.1f} GiB", *(("fault", remedy) if host < HOST_GIB else ("ok", "")))
    free = room(device) / GIB
    found = f"{free:.1f} GiB free on the GPU, {host:.0f} GiB on the host"
    if free >= TRAINING_GIB:
        return Finding("memory", found)
    remedy = f"Generation needs {GENERATION_GIB:g} GiB and fine-tuning {TRAINING_GIB:g}. Close what else uses the GPU."
    return Finding("memory", found, "fault" if free < GENERATION_GIB else "note", remedy)


def _compiler(device: torch.device) -> Finding:
    if problem := compile_problem(device):
        remedy = "Long runs are faster with a C compiler and Python's headers: apt-get install gcc python3-dev"
        return Finding("compiler", f"torch.compile cannot start ({problem})", "note", remedy)
    return Finding("compiler", "torch.compile works")


def agreement(device: torch.device, fast_paths: list[Acceleration]) -> Iterator[Finding]:
    """The starter model's views: the plain path's against the CPU's, and each fast path's against those."""

    def views(pipe: MVRAGPipeline, acceleration: Acceleration) -> np.ndarray:
        pipe.acceleration = acceleration
        pipe.set_progress_bar_config(disable=True)
        noise = torch.Generator().manual_seed(0)
        return pipe("a mug", random_photos(), alpha=0.5, guidance_scale=2, generator=noise).images

    expected, other = views(MVRAGPipeline.from_pretrained(STARTER, dtype=torch.float32), "off"), "the CPU's"
    remedy = "Update the driver, or try MVRAG_PRECISION=float32. Until then, set MVRAG_DEVICE=cpu."
    paths: list[Acceleration] = ["off", *fast_paths]
    for path in paths:
        name = "kernels" if path == "off" else f"{path} path"
        try:
            made = views(MVRAGPipeline.from_pretrained(STARTER, device=device), path)
        except Exception as error:  # Whatever it is, it is the finding.
            yield Finding(name, first_line(error), "fault", remedy)
            continue
        difference = np.abs(made - expected).mean()
        found = f"views differ from {other} by {difference:.1e}"
        yield Finding(name, found) if difference < MEAN_DIFFERENCE else Finding(name, found, "fault", remedy)
        if path == "off":
            expected, other = made, "the plain path's"
