"""Choosing a device and moving data to it; and faster inference on x86 CPUs, with the same float32 arithmetic."""

import ctypes
import sys

import torch
from torch import Tensor, nn

from mvrag_model import tuning
from mvrag_model.errors import MVRAGError

# A larger batch of pictures leaves the cache, and is slower for each.
CPU_BATCH_SIZE = 8
# Below this many multiplications, oneDNN's set-up costs more than it saves.
MIN_WORK = 2**23
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def best_device(device: str | torch.device = "auto") -> tuple[torch.device, torch.dtype]:
    """CUDA, else Apple's MPS, else the CPU (or the device named), with the precision that suits it."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    try:
        device = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise MVRAGError(f"The device '{device}' is not available: use auto, cpu, cuda or mps") from error
    return device, torch.float32 if device.type == "cpu" else torch.float16


def cpu_has_bfloat16() -> bool:
    """Without the instructions, bfloat16 is emulated and far slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def upload(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device without waiting for the work queued there. Only CUDA makes that safe."""
    return tensor.to(device, non_blocking=device.type == "cuda")


class OneDNNLinear(nn.Linear):
    """PyTorch gives float32 products to MKL, which takes up to three times as long on AMD's CPUs."""

    def forward(self, input: Tensor) -> Tensor:
        # Compiling, training and autocast each choose their own kernels.
        plain = not (torch.compiler.is_compiling() or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        if plain and input.is_cpu and input.dtype == torch.float32 and input.numel() * self.out_features >= MIN_WORK:
            return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
        return super().forward(input)


def tune_for_cpu[Network: nn.Module](model: Network) -> Network:
    """In place, inside `tuned_process`. The weights stay, and other devices, precisions and training run as before."""
    if tuning.active and sys.platform == "linux" and torch.backends.mkl.is_available():
        _keep_freed_memory()
        for layer in model.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = OneDNNLinear
    return model


def _keep_freed_memory() -> None:
    """Or each layer's activations go back to the system, and the next layer waits for fresh pages."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(M_TRIM_THRESHOLD, 2**28)
