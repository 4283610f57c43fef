"""Faster and smaller inference on a CPU, inside `tuned_process`."""

import ctypes
import sys
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from mvrag_model import tuning, winograd

# A larger batch of pictures leaves the cache, and is slower for each.
CPU_BATCH_SIZE = 8
# Below this many multiplications, oneDNN's set-up costs more than it saves.
MIN_WORK = 2**23
# Libraries give a model's inputs the type of its first weight, or of the layer that reads the pixels.
FIRST_LAYER_CHANNELS = 16
LARGE_VOCABULARY = 10_000
QUERY_BLOCK = 512
# The few convolutions with such an input make the memory peak, to which the allocator's gaps would add.
PEAK_ELEMENTS = 2**22
MIN_SPLIT_ELEMENTS, TOKENS_AT_ONCE = 2**20, 1024
HAS_MKL = sys.platform == "linux" and torch.backends.mkl.is_available()
# MKL leaves the AVX-512 of AMD's CPUs unused, and takes up to three times as long. Without it, MKL is faster.
PREFERS_ONEDNN = HAS_MKL and torch.cpu._is_avx512_supported()
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def cpu_has_bfloat16() -> bool:
    """Without the instructions, bfloat16 is emulated and far slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def _is_plain_inference() -> bool:
    """Compiling, training and autocast each choose their own kernels."""
    return not (torch.compiler.is_compiling() or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = PREFERS_ONEDNN and input.is_cpu and input.dtype == torch.float32 and _is_plain_inference()
    if suits and input.numel() * len(weight) >= MIN_WORK:
        return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")
    return nn.functional.linear(input, weight, bias)


def suits_blocks(query: Tensor) -> bool:
    """Without Intel's AMX, PyTorch's attention multiplies bfloat16 at a fraction of the speed of its own products."""
    if not (query.is_cpu and query.dtype == torch.bfloat16 and query.shape[2] >= QUERY_BLOCK and tuning.active):
        return False
    return _is_plain_inference() and not torch.cpu._is_amx_tile_supported()


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention on [batch, heads, tokens, width], a block of queries at a time so that its scores stay in the cache."""
    # A shift of all keys leaves the softmax as it is, and smaller scores round more finely.
    keys = ((key - key.mean(2, keepdim=True)) / key.shape[-1] ** 0.5).flatten(0, 1).contiguous()
    queries, values = (part.flatten(0, 1).contiguous() for part in (query, value))
    out = torch.empty_like(queries)
    for head in range(len(out)):
        for block, result in zip(queries[head].split(QUERY_BLOCK), out[head].split(QUERY_BLOCK), strict=True):
            torch.mm((block @ keys[head].T).softmax(-1), values[head], out=result)
    return out.view(query.shape)


class FeedForwardInParts(nn.Module):
    """A feed-forward network widens each token eightfold, which for all views at once is a step's memory peak."""

    def __init__(self, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        self.net = nn.Sequential(*layers)

    def forward(self, hidden: Tensor) -> Tensor:
        if not (hidden.is_cpu and _is_plain_inference() and hidden.numel() >= MIN_SPLIT_ELEMENTS):
            return self.net(hidden)
        return torch.cat([self.net(part) for part in hidden.flatten(0, 1).split(TOKENS_AT_ONCE)]).view_as(hidden)


class TunedLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, _widened(self.weight, input), self.bias)


class TunedConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.numel() >= PEAK_ELEMENTS and _is_plain_inference():
            return_freed_memory(input.device)
        # Only float16 weights: CPUs that run them lack bfloat16, and MKL's products are at full speed on those.
        if self.weight.dtype == torch.float16 and _is_plain_inference() and winograd.suits(self, input):
            return winograd.convolve(input, self.weight, self.bias)
        return self._conv_forward(input, _widened(self.weight, input), self.bias)


class TunedEmbedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        rows = super().forward(input)
        return rows.float() if rows.is_cpu and rows.dtype == torch.float16 else rows


def _widened(weight: Tensor, input: Tensor) -> Tensor:
    return weight.to(input.dtype) if weight.is_cpu and weight.dtype == torch.float16 else weight


def tune_for_cpu[Network: nn.Module](model: Network) -> Network:
    """In place. Other devices and training run as before.

    CPUs have no fast float16 arithmetic, so such a model keeps its weights and computes in float32.
    """
    if not tuning.active:
        return model
    if sys.platform == "linux":
        _keep_freed_memory()
    first = next(model.parameters(), None)
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = TunedLinear
        elif type(layer) is nn.Conv2d and layer.in_channels > FIRST_LAYER_CHANNELS and layer.weight is not first:
            layer.__class__ = TunedConv
        elif type(layer) is nn.Embedding and layer.num_embeddings > LARGE_VOCABULARY:
            layer.__class__ = TunedEmbedding
        widens_itself = isinstance(layer, TunedLinear | TunedConv | TunedEmbedding)
        for name, tensor in (*layer.named_parameters(recurse=False), *layer.named_buffers(recurse=False)):
            if tensor.is_cpu and tensor.dtype == torch.float16 and not (widens_itself and name == "weight"):
                tensor.data = tensor.data.float()
    return model


def return_freed_memory(device: torch.device) -> None:
    """Between networks, since the gaps that one leaves seldom suit the next."""
    if device.type == "cpu" and tuning.active and sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


def _keep_freed_memory() -> None:
    """Or each layer's activations go back to the system, and the next layer waits for fresh pages."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(M_TRIM_THRESHOLD, 2**28)
