"""What to explain, and how. Importing this does not import torch."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat, PositiveInt, model_validator

from fieldsift.parameters import Parameters, Region
from fieldsift.transfer.mixing import Estimator

SAMPLES = 64

Selection = Literal["value", "deviation"]
Method = Literal["lrp", "integrated-gradients"]


def time_as_text(value: Any) -> str:
    """A time as it comes from a coordinate, a date of any library, a year, or text."""
    time = np.asarray(value)
    return str(time.astype("datetime64[s]") if time.dtype.kind == "M" else time)


Time = Annotated[str, BeforeValidator(time_as_text)]


class Question(Parameters):
    """One number to explain. Whatever is left open is chosen, and the result says why."""

    variable: str | None = Field(
        None, description="A rebuilt variable; by default, the one that gains most on climatology."
    )
    latitude: FiniteFloat | None = Field(
        None, description="Degrees north; by default, the place of the largest error."
    )
    longitude: FiniteFloat | None = Field(None, description="Degrees east, in any convention.")
    region: Region | None = Field(
        None, description="`south north west east`: explain the area mean, and not one point."
    )
    time: Time | None = Field(
        None, description="Such as `2004-05-15T08:00`; by default, the time of the largest error."
    )
    selector: Selection = Field(
        "value",
        description="Explain the estimate itself, or its absolute deviation from the truth.",
    )
    method: Method = Field("lrp", description="How the number is shared among the inputs.")
    estimator: Estimator | None = Field(
        None, description="Explain this one alone, and not the mix that `reconstruct` gives."
    )

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        if (self.latitude is None) != (self.longitude is None):
            raise ValueError("give both latitude and longitude, or neither")
        if self.region and self.latitude is not None:
            raise ValueError("give a region, or a latitude and a longitude, but not both")
        return self


class ExplainabilityOptions(Question):
    """Relevance maps."""

    samples: PositiveInt = Field(
        SAMPLES,
        description="Test samples to search for telling places and to average over; fewer on a "
        "large grid unless you set it.",
    )
