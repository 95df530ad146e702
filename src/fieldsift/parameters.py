"""What all parameter models share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Effort = Literal["quick", "standard", "thorough"]


class Parameters(BaseModel):
    """Frozen, and strict about unknown keys, so that a typo cannot pass for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def _split_names(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_split_names)]


class RunOptions(Parameters):
    """The top-level parameters that every training node reads."""

    effort: Effort | None = Field(
        default=None,
        description="One dial for every training budget. Unset: `quick` on a CPU, `standard` on "
        "a GPU.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="The same seed and machine give the same result."
    )
    device: str = Field(
        default="auto", description="`cpu`, `cuda`, `cuda:1`, ... `auto` takes a GPU if it can."
    )
