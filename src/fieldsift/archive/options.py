"""Which part of an archive to read, and what to make of its extra axes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fieldsift.parameters import Names, Parameters, words


def _period(value: Any) -> Any:
    if isinstance(value, str) and "/" in value:
        return [end.strip() for end in value.split("/")]
    ends = words(value)
    return ends * 2 if ends is not None and len(ends) == 1 else ends


Numbers = Annotated[tuple[float, ...], BeforeValidator(words)]
Period = Annotated[tuple[str, str], BeforeValidator(_period)]
Latitudes = Annotated[tuple[float, float], BeforeValidator(words)]
Longitudes = Latitudes
Use = Literal["auto", "samples", "variables"]


class ReadOptions(Parameters):
    period: Period | None = Field(
        default=None,
        description="First and last valid date, both included: `2001/2005-06`. An end may be "
        "left open (`2001/`); one date means all of it.",
    )
    stride: int = Field(
        default=1, ge=1, description="Keep every n-th time step (or forecast start)."
    )
    latitude: Latitudes | None = Field(default=None, description="South and north edge: `35 70`.")
    longitude: Longitudes | None = Field(
        default=None,
        description="West and east edge, going eastward: `-10 30` crosses Greenwich, "
        "`170 -170` the date line.",
    )
    levels: Numbers | None = Field(
        default=None, description="Levels to keep; pressures are in hPa."
    )
    members: Names | None = Field(default=None, description="Ensemble members to keep.")
    leads: Numbers | None = Field(default=None, description="Forecast leads to keep, in hours.")
    levels_as: Use = Field(
        default="auto",
        description="`variables` gives `t850`, `t500`. `auto` does so too, unless all fields "
        "share the levels and that would make more than 64 variables.",
    )
    members_as: Use = Field(
        default="auto", description="`variables` gives `t_m1`; `auto` is `samples`."
    )
    leads_as: Use = Field(
        default="auto", description="`variables` gives `t_24h`; `auto` is `samples`."
    )
    keep_levels_with_gaps: bool = Field(
        default=False, description="When levels are samples, keep those that the terrain cuts into."
    )
    start: Names | None = Field(
        default=None,
        description="Start date of a forecast whose files hold only leads, as GraphCast's do: "
        "one date, or one for each `batch` entry or file.",
    )
    missing: Numbers = Field(
        default=(), description="Fill values that the files do not declare, such as `-9999 1e20`."
    )
    anonymous: bool = Field(
        default=False, description="Open gs:// and s3:// stores without credentials."
    )

    def for_new_files(self) -> "ReadOptions":
        """What still holds when a model that was trained with these options is applied."""
        particular = {"period", "stride", "start", "members", "leads"}
        return ReadOptions(**self.model_dump(exclude=particular))
