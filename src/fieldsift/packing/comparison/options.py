"""The parameters of the `compression-comparison` pipeline."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fieldsift.parameters import Parameters


def _listed(value: Any) -> Any:
    listed = value if isinstance(value, list | tuple) else str(value).split()
    return [str(item).removesuffix("%") for item in listed]


class ComparisonOptions(Parameters):
    bounds: Annotated[
        tuple[Annotated[float, Field(gt=0, le=1000)], ...], BeforeValidator(_listed)
    ] = Field(
        (1.0, 5.0, 20.0),
        min_length=1,
        description="The largest errors to try, in percent of each variable's standard deviation. "
        "The middle one gives the tables, the maps and the advice.",
    )
    values: int = Field(
        2_000_000,
        gt=0,
        description="How many values to compress: the test split's first samples, up to this many.",
    )
    codecs_only: bool = Field(
        False, description="Leave variable transfer out, so that nothing has to be trained first."
    )
