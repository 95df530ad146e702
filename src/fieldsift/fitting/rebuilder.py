"""The network that estimates dropped variables, in selection and in training alike."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import seeded
from fieldsift.fitting.pool import Batch, Pool
from fieldsift.fitting.recipe import Design
from fieldsift.networks.layers import GridNetwork
from fieldsift.networks.resnet import ResNet
from fieldsift.networks.unet import UNet

# Keeps the rounding noise of a field that equals its climatology from being blown up into signal.
SMALLEST_SPREAD = 0.01


def build_network(design: Design, inputs: int, outputs: int, period: int | None) -> GridNetwork:
    if design.architecture == "unet":
        return UNet(
            inputs,
            outputs,
            period,
            width=design.width,
            levels=design.blocks,
            batch_norm=design.batch_norm,
            dropout=design.dropout,
        )
    return ResNet(
        inputs,
        outputs,
        period,
        width=design.width,
        blocks=design.blocks,
        batch_norm=design.batch_norm,
        pad_each_layer=design.pad_each_layer,
    )


def anomaly_spread(pool: Pool) -> Tensor:
    """Each channel's root mean square. Anomalies can be far smaller than the fields themselves."""
    squares = [batch["anomalies"].square().nanmean(dim=(0, 2, 3)) for batch in pool.batches()]
    return torch.stack(squares).nanmean(dim=0).sqrt().nan_to_num(1).clamp_min(SMALLEST_SPREAD)


def error_sums(estimate: Tensor, truth: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Weighted sums of |error|, and of the weights, per (example, channel); gaps stay out."""
    weights = weights * truth.isfinite()
    errors = (estimate - truth.nan_to_num()).abs() * weights
    return errors.sum(dim=(2, 3)), weights.sum(dim=(2, 3))


class Rebuilder(nn.Module):
    """Estimates the anomalies of the `dropped` channels from the `kept` ones and the context.

    `spread` covers all channels; `context` is the number of fixed and timed ones.
    """

    kept: Tensor
    dropped: Tensor
    spread: Tensor

    def __init__(
        self,
        design: Design,
        kept: list[int],
        dropped: list[int],
        spread: Tensor,
        context: int,
        period: int | None,
    ) -> None:
        super().__init__()
        self.network = build_network(design, len(kept) + context, len(dropped), period)
        self.register_buffer("kept", torch.tensor(kept, dtype=torch.long))
        self.register_buffer("dropped", torch.tensor(dropped, dtype=torch.long))
        self.register_buffer("spread", spread.clone())

    @classmethod
    def of(
        cls,
        design: Design,
        encoding: Encoding,
        keep: Sequence[str],
        drop: Sequence[str],
        spread: Tensor,
        *,
        extra_inputs: int = 0,
        seed: int = 0,
    ) -> "Rebuilder":
        """An untrained network for these variables."""
        kept, dropped = encoding.channels_of(keep), encoding.channels_of(drop)
        context = encoding.context_channels + extra_inputs
        with seeded(seed):
            return cls(design, kept, dropped, spread, context, encoding.grid.period)

    def inputs(self, kept_anomalies: Tensor, fixed: Tensor, timed: Tensor) -> Tensor:
        """The network's channels: kept variables, then `fixed`, then `timed`."""
        scaled = kept_anomalies.nan_to_num() / self.spread[self.kept, None, None]
        return torch.cat([scaled, fixed.expand(len(scaled), -1, -1, -1), timed], dim=1)

    def anomalies(self, output: Tensor) -> Tensor:
        return output.float() * self.spread[self.dropped, None, None]

    def forward(self, batch: Batch) -> Tensor:
        inputs = self.inputs(batch["anomalies"][:, self.kept], batch["fixed"], batch["timed"])
        return self.anomalies(self.network(inputs))

    def error_sums(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return error_sums(self(batch), batch["anomalies"][:, self.dropped], batch["weights"])

    def loss(self, batch: Batch) -> Tensor:
        """The paper's L1 on standardized fields."""
        errors, weights = self.error_sums(batch)
        return (errors.sum(dim=0) / weights.sum(dim=0).clamp_min(1e-6)).mean()
