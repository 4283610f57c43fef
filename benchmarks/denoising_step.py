"""One step of the full-size U-Net, beside that of the authors' code, with random weights on the best device.

    pip install einops && python -m benchmarks.denoising_step CHECKOUT

CHECKOUT is your copy of github.com/yosefdayani/MV-RAG. A step has four views with guidance, and four references.
"""

import argparse
import sys
import time
from collections.abc import Callable
from statistics import median
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from mvrag_model import MultiViewUNet, best_device, published
from mvrag_model.checkup.timing import in_fresh_process
from mvrag_model.cpu import tune_for_cpu
from mvrag_model.tuning import tuned_process

OBJECTS, VIEWS, TEXT_TOKENS, REFERENCE_TOKENS, WIDTH = 2, 4, 77, 64, 1024
ALPHA, RUNS = 0.4, 3
Step = Callable[[], Tensor]


def ours(_: str, latents: Tensor, timesteps: Tensor, text: Tensor, cameras: Tensor, tokens: Tensor) -> Step:
    unet = tune_for_cpu(MultiViewUNet(**published.unet_config(published.FULL_SIZE)).to(latents).eval())
    # On a CPU, float16 weights are computed with in float32.
    latents, text, tokens = (part.to(unet.dtype) for part in (latents, text, tokens))
    context = unet.project(text, tokens, None, ALPHA, 1.5 - ALPHA)
    return lambda: unet.predict(latents, timesteps, context, cameras)


def authors(checkout: str, latents: Tensor, timesteps: Tensor, text: Tensor, cameras: Tensor, tokens: Tensor) -> Step:
    def attention(*parts: Tensor, **_: Any) -> Tensor:
        return scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts)).transpose(1, 2)

    # xformers has no CPU kernels, so PyTorch's fused attention stands in for it.
    xformers: Any = SimpleNamespace(ops=SimpleNamespace(memory_efficient_attention=attention))
    sys.modules.update({"xformers": xformers, "xformers.ops": xformers.ops})
    sys.path.insert(0, checkout)
    from modules.mv_unet import MultiViewUNetModel

    unet = MultiViewUNetModel(**published.FULL_SIZE, camera_dim=16).to(latents).eval()
    text, tokens = (part.repeat_interleave(VIEWS, dim=0) for part in (text, tokens))
    return lambda: unet(latents, timesteps, text, cameras, VIEWS, tokens, ALPHA)


@tuned_process()
@torch.no_grad()
def seconds(build: Callable[..., Step], checkout: str) -> float:
    device, dtype = best_device(half_on_cpu=build is ours)
    rows = OBJECTS * VIEWS
    shapes = (rows, 4, 32, 32), (rows,), (OBJECTS, TEXT_TOKENS, WIDTH), (rows, 16), (OBJECTS, REFERENCE_TOKENS, WIDTH)
    step = build(checkout, *(torch.rand(shape, device=device, dtype=dtype) for shape in shapes))
    times = []
    for _ in range(1 + RUNS):
        started = time.perf_counter()
        step().cpu()
        times.append(time.perf_counter() - started)
    return median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout")
    checkout = parser.parse_args().checkout
    theirs, mine = (in_fresh_process(seconds, build, checkout) for build in (authors, ours))
    print(f"{best_device()[0].type}: the authors' {theirs:.3f} s, mvrag {mine:.3f} s, {theirs / mine:.1f}× as fast")


if __name__ == "__main__":
    main()
