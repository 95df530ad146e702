"""What all parameter models share."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

Effort = Literal["quick", "standard", "thorough"]


class Parameters(BaseModel):
    """Frozen, and strict about unknown keys, so that a typo cannot pass for a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def _split_on_spaces(value: Any) -> Any:
    # Kedro splits --params on commas, so a list cannot be typed there.
    return value.split() if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_split_on_spaces)]


class RunOptions(Parameters):
    """The top-level parameters that every training node reads."""

    effort: Effort | None = None
    seed: int = 0
    device: str = "auto"
