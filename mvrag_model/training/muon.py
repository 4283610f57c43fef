"""Muon (Jordan et al., 2024): momentum, orthogonalised per weight matrix.

torch.optim.Muon takes no convolution kernels, and those are most of a small U-Net. timm's does, but a bare host
lacks timm, and both always orthogonalise in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Iterable

import torch

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_MOMENTUM = 0.9
# The root mean square of a typical AdamW update, so that one learning rate serves both optimizers.
_UPDATE_SIZE = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[torch.Tensor], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalise(weight.grad.lerp(momentum, _MOMENTUM).to(self.dtype).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                size = group["lr"] * _UPDATE_SIZE * max(update.shape) ** 0.5
                weight.add_(update.reshape(weight.shape).to(weight.dtype), alpha=-size)


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """The same singular vectors, with every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
