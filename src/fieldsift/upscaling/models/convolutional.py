"""The paper's convolutional models. As there, each network sharpens a single channel."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from fieldsift.fitting.engine import Engine, seeded
from fieldsift.fitting.loop import Learner
from fieldsift.fitting.pool import Batch
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.layers import GridNetwork
from fieldsift.networks.srcnn import SRCNN, Discriminator, ResidualSRCNN
from fieldsift.networks.unet import UNet
from fieldsift.upscaling.lesson import Lesson
from fieldsift.upscaling.losses import Loss
from fieldsift.upscaling.models.baselines import Interpolation
from fieldsift.upscaling.pairs import Example
from fieldsift.upscaling.setting import Inputs, Setting

_ADVERSARIAL_WEIGHT = 1e-3
_CROP_IN_FINE_CELLS = 48


def build_network(name: str, period: int | None) -> GridNetwork:
    if name == "unet":
        return UNet(1, 1, period, width=16, levels=2, batch_norm=False, dropout=0.0)
    return SRCNN(period) if name == "srcnn" else ResidualSRCNN(period)


class Convolutional(Interpolation):
    """SRCNN, residual SRCNN, UNet, or SRGAN, whose generator is the residual SRCNN."""

    def __init__(self, setting: Setting, design: dict[str, Any]) -> None:
        super().__init__(setting, design)
        self.networks = self._build(setting.geometry.fine.shape[1])

    @classmethod
    def plan(cls, name: str, lesson: Lesson) -> dict[str, Any]:
        return {"network": name}

    def learn(self, lesson: Lesson) -> None:
        name, factor = self.design["network"], self.setting.geometry.factor
        recipe = lesson.recipe(
            batch_size=4,
            crop=-(-_CROP_IN_FINE_CELLS // factor),
            optimizer="muon",
            learning_rate=1e-2,
            weight_decay=0.0,
        )
        recipe = recipe.model_copy(update={"crop": recipe.crop and recipe.crop * factor})
        source = lesson.source(_layers, {})
        content = Learner(self.networks, partial(self._content_loss, lesson.loss))
        if name != "srgan":
            lesson.train([content], source, recipe, name)
            return
        half = recipe.model_copy(update={"steps": -(-recipe.steps // 2)})
        lesson.train([content], source, half, "srgan generator")
        with seeded(lesson.run.seed):
            judges = nn.ModuleList(Discriminator() for _ in self.networks)
        contest = [
            Learner(self.networks, partial(self._generator_loss, lesson.loss, judges), 0.3),
            Learner(judges, partial(self._discriminator_loss, judges), 0.3),
        ]
        lesson.train(contest, source, half, name)

    def channels(self, inputs: Inputs, engine: Engine) -> Tensor:
        return _apply(self.networks, inputs.smooth, engine)

    def repeat(self, coarse: Tensor, smooth: Tensor, engine: Engine) -> Tensor:
        longer = self._build(smooth.shape[-1])  # The circle now has more cells.
        longer.load_state_dict(self.networks.state_dict())
        return _apply(longer, smooth, engine)

    def _build(self, columns: int) -> nn.ModuleList:
        period = columns if self.setting.geometry.fine.periodic else None
        name = self.design["network"]
        return nn.ModuleList(build_network(name, period) for _ in self.setting.owners).eval()

    def _generate(self, batch: Batch) -> Tensor:
        return _by_channel(self.networks, batch["smooth"], dim=1).float()

    def _content_loss(self, loss: Loss, batch: Batch) -> Tensor:
        return loss(self._generate(batch), batch["truth"], batch["weights"])

    def _generator_loss(self, loss: Loss, judges: nn.ModuleList, batch: Batch) -> Tensor:
        made = self._generate(batch)
        content = loss(made, batch["truth"], batch["weights"])
        if not self.networks.training:  # The judges change, so validation leaves them out.
            return content
        batch["made"] = made.detach()
        return content + _ADVERSARIAL_WEIGHT * softplus(-_verdicts(judges, made, batch)).mean()

    def _discriminator_loss(self, judges: nn.ModuleList, batch: Batch) -> Tensor:
        real, made = (_verdicts(judges, batch[name], batch) for name in ("truth", "made"))
        return (softplus(-real) + softplus(made)).mean()


def _layers(example: Example) -> dict[str, Tensor]:
    return {"smooth": example.inputs.smooth, "truth": example.truth}


def _by_channel(networks: nn.ModuleList, fields: Tensor, dim: int) -> Tensor:
    pairs = zip(networks, fields.split(1, dim=1), strict=True)
    return torch.cat([network(field) for network, field in pairs], dim=dim)


def _verdicts(judges: nn.ModuleList, fields: Tensor, batch: Batch) -> Tensor:
    """Gaps are blanked in real and made fields alike, or they would give the real ones away."""
    return _by_channel(judges, fields.where(batch["truth"].isfinite(), 0), dim=0).float()


def _apply(networks: Any, smooth: Tensor, engine: Engine) -> Tensor:
    pairs = zip(engine.place(networks), smooth.split(1, dim=1), strict=True)
    return torch.cat([apply_tiled(network, field, engine) for network, field in pairs], dim=1)
