"""Choosing a device that works, and moving data to it."""

import logging
import os
import re
import shutil
from functools import cache

import torch

from mvrag_model.cpu import cpu_has_bfloat16, tune_for_cpu
from mvrag_model.errors import MVRAGError
from mvrag_model.placement import chosen_device, chosen_precision

logger = logging.getLogger(__name__)

# The first driver that runs each major version of CUDA.
DRIVERS = {"12": 525, "13": 580}
OLDER_BUILD = "install PyTorch's build for CUDA 12.6 (pytorch.org/get-started)"


def best_device(device: str | torch.device = "auto", *, half_on_cpu: bool = False) -> tuple[torch.device, torch.dtype]:
    """The device named, else the user's choice, else CUDA, Apple's MPS or the CPU; and the precision for it."""
    if device == "auto":
        device = chosen_device()
    if device == "auto":
        if problem := cuda_problem():
            _warn_once(f"{problem}. Using the CPU.")
        usable = torch.cuda.is_available() and not problem
        device = "cuda" if usable else "mps" if torch.mps.is_available() else "cpu"
    try:
        device = torch.device(device)
        if device.type == "cuda" and (problem := cuda_problem(device.index)):
            raise MVRAGError(problem)
        device = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MVRAGError(f"The device '{device}' is not available: use auto, cpu, cuda or mps") from error
    usual = "float16"
    if device.type == "cpu":
        usual = "float32" if not half_on_cpu else "bfloat16" if cpu_has_bfloat16() else "float16"
    return device, getattr(torch, chosen_precision() or usual)


def cuda_problem(index: int | None = None) -> str | None:
    """Why PyTorch cannot use this machine's NVIDIA card, with the remedy. None without one, or if all is well."""
    build = torch.version.cuda
    if not torch.cuda.is_available():
        if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return None
        if not build:
            return "This PyTorch was built without CUDA: install a CUDA build (pytorch.org/get-started)"
        driver = DRIVERS.get(build.partition(".")[0], "the latest")
        remedy = f"check that `nvidia-smi` lists it, and update the driver to {driver} or later, or {OLDER_BUILD}"
        return f"PyTorch's CUDA {build} cannot reach an NVIDIA card: {remedy}"
    major, minor = torch.cuda.get_device_capability(index)
    oldest = min(map(int, re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))), default=0)
    if 10 * major + minor < oldest:
        card = f"{torch.cuda.get_device_name(index)} (sm_{major}{minor})"
        return f"The {card} is too old for this PyTorch, which starts at sm_{oldest}: {OLDER_BUILD}"
    return None


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def precision_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def announce(what: str, device: torch.device, dtype: torch.dtype) -> None:
    logger.info("%s runs on %s, in %s", what, device_name(device), precision_name(dtype))


def on_best_device[Network: torch.nn.Module](what: str, model: Network, *, halved: bool = False) -> Network:
    """In float32, or if `halved` in the device's own precision."""
    device, dtype = best_device()
    announce(what, device, dtype := dtype if halved else torch.float32)
    model = model.to(device, dtype).eval()
    return tune_for_cpu(model) if device.type == "cpu" else model


def upload(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device without waiting for the work queued there. Only CUDA makes that safe."""
    return tensor.to(device, non_blocking=device.type == "cuda")
