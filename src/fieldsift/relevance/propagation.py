"""Layer-wise relevance propagation and integrated gradients, both through captum.

Both take a `function` in evaluation mode that maps (n, channels, y, x) to (n, 1).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from captum.attr import LRP, IntegratedGradients
from captum.attr._utils.lrp_rules import EpsilonRule
from torch import Tensor, nn

from fieldsift.relevance.selectors import Selector

# Far below any physical value, vorticity and rain rates included.
_EPSILON = 1e-24
INTEGRATION_STEPS = 64


class Attribution(NamedTuple):
    """`explained` (n,) is shared between the inputs, as `relevance`, and the `offsets` (n,)."""

    relevance: Tensor
    explained: Tensor
    offsets: Tensor


def propagate(function: nn.Module, inputs: Tensor) -> Attribution:
    """The epsilon rule. Every operation must be a leaf module, used once and not in place.

    What each layer's offsets take is measured in that layer. It is not the remainder, so a total
    that closes shows that no relevance leaked on the way.
    """
    rules = []
    for layer in function.modules():
        if not any(layer.children()):
            # Fresh ones each time: captum deletes them.
            rules.append(_AccountingRule())
            layer.rule = rules[-1]
    relevance = LRP(function).attribute(inputs.detach().requires_grad_())
    explained = rules[-1].result
    shares = sum((rule.absorbed for rule in rules), torch.zeros_like(explained))
    return Attribution(relevance.detach(), explained, shares * explained)


def integrate(function: nn.Module, inputs: Tensor, baseline: Tensor, batch: int) -> Attribution:
    """Integrated gradients for n = 1, on the path from `baseline`, whose value is the offset."""
    relevance = IntegratedGradients(function).attribute(
        inputs, baseline, n_steps=INTEGRATION_STEPS, internal_batch_size=batch
    )
    with torch.no_grad():
        return Attribution(relevance, function(inputs)[:, 0], function(baseline)[:, 0])


class _AccountingRule(EpsilonRule):
    """Captum's rule, noting the share of the relevance that stays in its layer."""

    def __init__(self) -> None:
        super().__init__(_EPSILON)
        self.absorbed: Tensor | float = 0.0

    def forward_hook(self, module: nn.Module, inputs: tuple[Tensor, ...], outputs: Tensor) -> Any:
        passed_on = super().forward_hook(module, inputs, outputs)
        if outputs.ndim == 2:
            self.result = outputs.detach()[:, 0]
        offset = _offset(module, inputs[0], outputs.detach())
        if offset is not None:
            # This runs after captum's own hook, and so receives relevance / output.
            outputs.register_hook(self._note(offset))
        return passed_on

    def _note(self, offset: Tensor) -> Callable[[Tensor], None]:
        def note(ratio: Tensor) -> None:
            self.absorbed = (ratio * offset).flatten(1).sum(dim=1)

        return note


def _offset(layer: nn.Module, inputs: Tensor, outputs: Tensor) -> Tensor | None:
    """The part of the layer's outputs that is not its slope times its inputs."""
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        return None if layer.bias is None else layer.bias.detach()[:, None, None]
    if isinstance(layer, nn.BatchNorm2d):
        return layer.forward(torch.zeros_like(inputs[:1, :, :1, :1])).detach()
    if isinstance(layer, Selector):
        inputs = inputs.detach().requires_grad_()
        (slopes,) = torch.autograd.grad(layer.forward(inputs).sum(), inputs)
        return outputs - (slopes * inputs.detach()).flatten(1).sum(dim=1, keepdim=True)
    return None
