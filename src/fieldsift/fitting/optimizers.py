"""AdamW, and Muon (Jordan et al. 2024) for convolutions.

torch's own Muon takes only matrices, one at a time. Ours are small, so that stacking the kernels
of equal shape is what makes the update cheap.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from fieldsift.fitting.recipe import Recipe

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_MOMENTUM = 0.9
_ADAMW_UPDATE_RMS = 0.2  # Matching it lets both optimizers share one learning rate.


def make_optimizers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """With Muon, biases and the output layer stay on AdamW."""
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    kernels = [layer.weight for layer in convolutions[:-1]] if recipe.optimizer == "muon" else []
    taken = {id(kernel) for kernel in kernels}
    others = [parameter for parameter in network.parameters() if id(parameter) not in taken]
    fused = not any(parameter.is_complex() for parameter in others)
    adamw = torch.optim.AdamW(others, weight_decay=recipe.weight_decay, fused=fused)
    return [adamw, Muon(kernels, recipe.weight_decay)] if kernels else [adamw]


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: list[Tensor], weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels, rate = group["params"], group["lr"]
            gradient = torch.stack([kernel.grad.flatten(1) for kernel in kernels])
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            updates = orthogonalize(gradient.lerp(momentum, _MOMENTUM))
            size = rate * _ADAMW_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
            for kernel, update in zip(kernels, updates, strict=True):
                kernel.mul_(1 - rate * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=size)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Move every singular value of each matrix in (n, rows, columns) close to one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    result = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(_ITERATIONS):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, polynomial, result, beta=linear)
    return result
