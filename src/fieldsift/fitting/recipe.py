"""Parameters of a network and of its training. Importing them does not import torch."""

import math
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from fieldsift.parameters import Parameters

_MOST_UNET_LEVELS = 5


class Tunable(Parameters):
    """Parameters whose defaults depend on the job: only the keys that the user set count."""

    model_config = ConfigDict(allow_inf_nan=False)

    def with_defaults(self, **defaults: Any) -> Self:
        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        return type(self)(**(defaults | chosen))


class Design(Tunable):
    """A transfer network. The paper's is width 64 with `batch_norm` and `pad_each_layer`."""

    architecture: Literal["resnet", "unet"] = Field("resnet", description="The network's family.")
    width: PositiveInt = Field(32, description="Channels of the first layer.")
    blocks: PositiveInt = Field(3, description="Residual blocks, or the UNet's levels (at most 5).")
    batch_norm: bool = Field(False, description="Normalize after each convolution.")
    dropout: float = Field(0.0, ge=0, lt=1, description="The UNet's channel dropout.")
    pad_each_layer: bool = Field(
        False, description="ResNet: pad before every convolution, as published, and not once."
    )

    @model_validator(mode="after")
    def _not_too_deep(self) -> Self:
        if self.architecture == "unet" and self.blocks > _MOST_UNET_LEVELS:
            raise ValueError(
                f"a UNet doubles its width at each level: set blocks to at most {_MOST_UNET_LEVELS}"
            )
        return self


class Recipe(Tunable):
    """How one network is trained."""

    steps: PositiveInt = Field(1000, description="Optimizer steps; set by `effort` unless given.")
    epochs: PositiveFloat | None = Field(
        None, description="Passes over the training samples. With `steps` too, the shorter applies."
    )
    batch_size: PositiveInt = Field(8, description="Fields or crops per step.")
    crop: PositiveInt | None = Field(
        32, description="Side of the training crops in cells; null trains on whole fields."
    )
    optimizer: Literal["adamw", "muon"] = Field(
        "adamw", description="`muon` orthogonalizes the updates of the inner convolutions."
    )
    learning_rate: PositiveFloat = Field(3e-3, description="The peak rate.")
    warmup: float = Field(0.05, ge=0, lt=1, description="Share of the steps spent warming up.")
    final_rate: float = Field(
        0.0, ge=0, le=1, description="The last rate as a share of the peak; 1 keeps it constant."
    )
    weight_decay: float = Field(0.01, ge=0, description="Decoupled weight decay.")
    validations: PositiveInt = Field(10, description="Times to validate and save progress.")
    patience: PositiveInt | None = Field(
        None, description="Stop after this many validations without a new best."
    )
    tuned: bool = Field(
        True, description="Use bf16, channels-last and compilation where they pay; else plain fp32."
    )

    def for_samples(self, count: int, **defaults: Any) -> Self:
        """With a job's defaults, and with `epochs` turned into steps."""
        recipe = self.with_defaults(**defaults)
        if recipe.epochs is None:
            return recipe
        steps = math.ceil(recipe.epochs * count / recipe.batch_size)
        if "steps" in self.model_fields_set:
            steps = min(steps, self.steps)
        return recipe.model_copy(update={"steps": steps, "epochs": None})

    def rate_at(self, step: int) -> float:
        """Linear warm-up, then linear decay."""
        warming = min(1.0, (step + 1) / max(1.0, self.warmup * self.steps))
        return self.learning_rate * warming * (1 - (1 - self.final_rate) * step / self.steps)
