"""The paper's losses: squared, absolute, edge and perceptual."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fieldsift.errors import FieldsiftError, import_extra
from fieldsift.upscaling.options import LossName

Features = Callable[[Tensor], Tensor]
"""Takes (n, 3, y, x) images of unit scale, and gives their feature maps."""

_SOBEL = torch.tensor([[-1.0, 0.0, 1.0], [-2.0, 0.0, 2.0], [-1.0, 0.0, 1.0]]) / 4


@dataclass(frozen=True)
class Loss:
    """Compares standardized (n, c, y, x) fields; missing truth stays out.

    Edges and features cannot tell a field's level, so those two are added to the squared error.
    """

    name: LossName = "mse"
    features: Features | None = None

    def __call__(
        self, estimate: Tensor, truth: Tensor, weights: Tensor, unit: Tensor | float = 1.0
    ) -> Tensor:
        """`unit` is the size of a typical error, so that every channel counts alike."""
        estimate, present = estimate.float(), truth.isfinite()
        truth = torch.where(present, truth, estimate.detach())
        error, weights = (estimate - truth) / unit, weights * present
        loss = _mean(error.abs() if self.name == "mae" else error.square(), weights)
        if self.name == "edge":
            return loss + _edge_error(error, weights)
        if self.features is not None:
            return loss + _feature_error(self.features, estimate, truth) / _mean_square(unit)
        return loss


def make_loss(name: LossName, network: str, device: torch.device) -> Loss:
    """`network` names the perceptual loss's image network, and matters to no other."""
    return Loss(name, PretrainedFeatures(network).to(device) if name == "perceptual" else None)


class PretrainedFeatures(nn.Module):
    """The first stage of a convolutional image network, from the Hugging Face hub or a folder."""

    def __init__(self, name: str) -> None:
        super().__init__()
        transformers = import_extra("transformers", "perceptual")
        try:
            network = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False
            )
            network.encoder.stages = network.encoder.stages[:1]
        except (OSError, ValueError, AttributeError) as error:
            raise FieldsiftError(
                f"super_resolution.perceptual_network={name} did not load: "
                f"{str(error).splitlines()[0]} Name a ResNet on the Hugging Face hub, such as "
                "microsoft/resnet-50, or a folder that holds one."
            ) from error
        self.network = network.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).last_hidden_state


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp_min(1e-6)


def _mean_square(unit: Tensor | float) -> Tensor:
    return torch.as_tensor(unit).square().mean()


def _as_images(fields: Tensor) -> Tensor:
    return fields.reshape(-1, 1, *fields.shape[-2:])


def _edge_error(error: Tensor, weights: Tensor) -> Tensor:
    kernels = torch.stack([_SOBEL, _SOBEL.T])[:, None].to(error.device)
    slopes = functional.conv2d(_as_images(error), kernels).float()
    # The least weight under the kernel is zero wherever it touches a gap.
    whole = -functional.max_pool2d(-_as_images(weights), 3, stride=1)
    return _mean(slopes.square().sum(dim=1, keepdim=True), whole)


def _feature_error(features: Features, estimate: Tensor, truth: Tensor) -> Tensor:
    made, real = (features(_as_images(each).expand(-1, 3, -1, -1)) for each in (estimate, truth))
    return functional.mse_loss(made.float(), real.float())
