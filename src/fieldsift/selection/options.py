"""Parameters of selection."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from fieldsift.archive import Scaling
from fieldsift.fitting.recipe import Design, Recipe
from fieldsift.parameters import Names, Parameters


class V2VOptions(Parameters):
    threshold: PositiveFloat = Field(
        0.5, description="Variables group under this latent distance; unrelated ones are near 1."
    )
    recipe: Recipe = Field(
        default_factory=Recipe.model_construct,
        description="Training of the autoencoder and of each translation network.",
    )


class SelectionOptions(Parameters):
    keep: PositiveInt | None = Field(
        None, description="How many variables to keep. Default: half, rounded down."
    )
    tolerance: PositiveFloat | dict[str, PositiveFloat] | None = Field(
        None,
        description="Instead of `keep`, find the smallest set within this loss, or within a mean "
        "absolute error per variable in its own units. Variables given none are then kept.",
    )
    pin: Names = Field((), description="Variables that must stay. They count towards `keep`.")
    strategy: Literal["masked", "iterative", "exhaustive", "leave-one-out", "v2v"] = Field(
        "masked", description="How to search."
    )
    metric: Literal["l1", "skill"] = Field(
        "l1",
        description="Rank by L1 on standardized fields, or by L1 as a share of climatology's "
        "(one minus skill), which does not flatter sparse or seasonal fields.",
    )
    confirm: PositiveInt = Field(
        4, description="`masked`: the most subsets that get a dedicated network."
    )
    free_context: bool = Field(
        True,
        description="Give networks position, time of day and year, and the climatology. "
        "Static fields are always given.",
    )
    scaling: Scaling = Field(
        "global", description="Standardize each variable as a whole, or cell by cell."
    )
    area_weighted: bool = Field(True, description="Weight the loss by cell area.")
    network: Design = Field(default_factory=Design.model_construct, description="Every network.")
    recipe: Recipe = Field(
        default_factory=Recipe.model_construct,
        description="A dedicated network's training; the masked network's is a multiple of it.",
    )
    v2v: V2VOptions = Field(default_factory=V2VOptions.model_construct, description="For `v2v`.")

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.keep is not None and self.tolerance is not None:
            raise ValueError("give either keep or tolerance, not both")
        return self
