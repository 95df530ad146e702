"""The parameters of `super-resolution`. Importing them does not import torch."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from fieldsift.archive.options import Numbers, ReadOptions
from fieldsift.fitting.recipe import Recipe
from fieldsift.parameters import Parameters, Region, words

LossName = Literal["mse", "mae", "edge", "perceptual"]
ModelName = Literal[
    "default", "srcnn", "residual-srcnn", "unet", "srgan", "relu", "gauss", "siren", "wire"
]

BASELINES = ("bicubic", "bicubic + bias")
COORDINATE_NETWORKS = ("relu", "gauss", "siren", "wire")


def _models(value: Any) -> Any:
    names = words(value or ())
    return get_args(ModelName) if names in (["all"], ("all",)) else names


class SuperResolutionOptions(Parameters):
    factor: int = Field(
        4, ge=2, description="Coarsen the input by this much, when there is no `coarse` source."
    )
    coarse: str | tuple[str, ...] | None = Field(
        None, description="A separate coarse source, to pair with the input by valid time."
    )
    coarse_read: ReadOptions = Field(ReadOptions(), description="How to read `coarse`.")
    rename: dict[str, str] = Field(
        {}, description="For each variable that `coarse` names otherwise, the input's name."
    )
    lead: Numbers | None = Field(
        None, description="The leads of `coarse` to train on, in hours; by default, all that pair."
    )
    region: Region | None = Field(
        None,
        description="South, north, west and east edge of a regional model: `35 70 -10 30`. "
        "It runs eastward, so `170 -170` crosses the date line.",
    )
    model: ModelName = Field("default", description="The model to save as upscaler.pt.")
    compare: Annotated[tuple[ModelName, ...], BeforeValidator(_models)] = Field(
        (), description="Other models to train for the league table, or `all`."
    )
    loss: LossName = Field("mse", description="What the convolutional networks minimize.")
    perceptual_network: str = Field(
        "microsoft/resnet-50",
        description="The perceptual loss's ResNet: a name on the Hugging Face hub, or a folder.",
    )
    width: PositiveInt | None = Field(
        None, description="The default model's channels; unset, they grow with the variables."
    )
    blocks: PositiveInt = Field(2, description="The default model's residual blocks.")
    recipe: Recipe = Field(
        default_factory=Recipe.model_construct,
        description="Training; unset keys follow the model. `crop` is in coarse cells.",
    )
    coordinate_samples: PositiveInt = Field(
        2, description="Test samples to score a coordinate network on; each is a whole training."
    )

    @model_validator(mode="after")
    def _pairing_needs_a_source(self) -> Self:
        if not self.coarse and (self.lead or self.rename):
            raise ValueError("`lead` and `rename` apply to a separate source; set `coarse` too")
        return self

    @property
    def entrants(self) -> tuple[str, ...]:
        """Everything in the league table."""
        return (*BASELINES, *dict.fromkeys((self.model, *self.compare)))
