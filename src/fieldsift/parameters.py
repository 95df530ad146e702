"""What all parameter models share."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
)

from fieldsift.errors import FieldsiftError
from fieldsift.mistakes import describe_mistakes

Effort = Literal["quick", "standard", "thorough"]


class Parameters(BaseModel):
    """Frozen, and strict about unknown keys, so that a typo cannot pass for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def checked(cls, given: Any) -> Self:
        """From a user's dictionary, or from a model as it is."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise FieldsiftError(describe_mistakes(error, cls)) from None


def words(value: Any) -> Any:
    """YAML and --params hand over numbers and dates already parsed, and lists as one string."""
    if value is None:
        return None
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [str(item) for item in (value if isinstance(value, Iterable) else [value])]


def _four_edges(value: Any) -> Any:
    edges = words(value)
    if len(edges) != 4:
        raise ValueError("give four numbers, in degrees: south north west east")
    return tuple(edges)


def _south_first(region: "Region") -> "Region":
    if not -90 <= region[0] <= region[1] <= 90:
        raise ValueError("south comes first, then north, west and east, as in `35 70 -10 30`")
    return region


Names = Annotated[tuple[str, ...], BeforeValidator(words)]
Region = Annotated[
    tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat],
    BeforeValidator(_four_edges),
    AfterValidator(_south_first),
]
"""The south, north, west and east edges, in degrees. It runs eastward."""


class RunOptions(Parameters):
    """The top-level parameters that every training node reads."""

    effort: Effort | None = Field(
        default=None,
        description="One dial for every training budget. Unset: `quick` on a CPU, `standard` on "
        "a GPU.",
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        description="The same seed, machine and number of threads give the same result.",
    )
    device: str = Field(
        default="auto", description="`cpu`, `cuda`, `cuda:1`, ... `auto` takes a GPU if it can."
    )
