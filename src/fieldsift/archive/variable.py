"""What a field is, apart from its values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from fieldsift.archive import quantities

# With either sign, these often stand for a missing cell in a file that does not say so.
USUAL_FILLS = np.array([999, 999.9, 999.99, 9999, 9999.9, 99999, 32767, 32768, 65535], "float32")
# These describe how one file stored its values, and would be false of any other.
_STORAGE_ATTRS = {
    *("scale_factor", "add_offset", "missing_value", "least_significant_digit"),
    *("dtype", "calendar"),
    *("valid_range", "valid_min", "valid_max", "actual_range", "unpacked_valid_range"),
    *("coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms"),
    *("ancillary_variables", "stored_direction"),
}
_LASTING_GRIB_ATTRS = {"GRIB_paramId", "GRIB_shortName", "GRIB_stepType", "GRIB_typeOfLevel"}


@dataclass(frozen=True)
class Position:
    """Where a field such as `t850` sits on an axis of its file.

    `value` is None when the axis gives samples. `label` is the value as stored, and `rank` its
    place on the axis.
    """

    role: str
    axis: str
    kind: str = ""
    value: float | str | None = None
    label: float | str | None = None
    rank: int = 0
    is_scalar: bool = False
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Variable:
    """`origin` is the name in the file, when that differs: `t` for `t850`.

    `accumulation` says how the field is accumulated over time, if it is. `signed` records that
    the values belie the name: an anomaly saved as `pr` has no lower limit.
    """

    name: str
    attrs: Mapping[str, Any] = field(default_factory=dict)
    origin: str | None = None
    positions: tuple[Position, ...] = ()
    accumulation: str | None = None
    signed: bool = False

    @property
    def units(self) -> str:
        return str(self.attrs.get("units", ""))

    @property
    def long_name(self) -> str:
        texts = map(self.attrs.get, ("long_name", "standard_name", "description"))  # WRF's is last.
        return str(next(filter(None, texts), self.name))

    @property
    def limits(self) -> tuple[float, float]:
        """The values that the quantity cannot pass by its nature."""
        if self.signed:
            return quantities.UNBOUNDED
        return quantities.inherent_limits(self.origin or self.name, self.attrs)

    @property
    def is_angle(self) -> bool:
        return quantities.is_angle(self.origin or self.name, self.attrs)

    def conflict(self, other: Variable) -> str | None:
        """Why `other` cannot stand in for this variable, if it cannot."""
        units = {quantities.normal_units(variable.units) for variable in (self, other)}
        if len(units - {""}) > 1:
            return f"{self.name} is in {other.units!r}, not {self.units!r}"
        theirs = {(place.role, place.kind): place.value for place in other.positions}
        for place in self.positions:
            value = theirs.get((place.role, place.kind), place.value)
            if place.role == "level" and place.value is not None and value != place.value:
                found = "several levels" if value is None else f"{place.axis} {value:g}"
                return f"{self.name} is at {found}, not {place.axis} {place.value:g}"
        return None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"positions": [asdict(place) for place in self.positions]}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Variable:
        positions = tuple(Position(**place) for place in saved["positions"])
        return cls(**{**saved, "positions": positions})


def describing_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that stay true of results, as plain Python values."""
    return {
        key: value if isinstance(value, str) else _plain(value)
        for key, value in attrs.items()
        if key not in _STORAGE_ATTRS
        and not key.startswith("_")
        and (not key.startswith("GRIB_") or key in _LASTING_GRIB_ATTRS)
        and not (isinstance(value, str) and value == "unknown")
    }


def _plain(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind in "iuU" or (array.dtype.kind == "f" and np.isfinite(array).all()):
        return array.tolist()
    return str(value)
