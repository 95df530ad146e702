"""Contours that tell a reader where on Earth a map is, taken from the archive itself."""

from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Archive, Grid

_LAND = {"lsm", "sftlf", "landmask", "land_sea_mask", "land_binary_mask", "land_area_fraction"}
_HEIGHT = {"orog", "orography", "hgt", "h", "surface_altitude"}
_GEOPOTENTIAL = {"z", "geopotential", "surface_geopotential", "geopotential_at_surface"}
_GRAVITY = 9.80665
_HEIGHTS_IN_METRES = (250.0, 2000.0)


@dataclass(frozen=True)
class Outline:
    """A static field and the levels at which to draw it. `caption` says what the lines are."""

    grid: Grid
    values: np.ndarray
    levels: tuple[float, ...]
    caption: str


def find_outline(archive: Archive) -> Outline | None:
    """The coast if the archive has a land-sea mask, else contours of its orography."""
    if land := _static(archive, _LAND):
        half = float(np.nanmax(land[0])) / 2
        return Outline(archive.grid, land[0], (half,), "Thin lines are coasts.")
    heights = _static(archive, _HEIGHT) or [z / _GRAVITY for z in _static(archive, _GEOPOTENTIAL)]
    if heights:
        caption = "Thin lines are the {:,.0f} m and {:,.0f} m contours of the surface."
        return Outline(
            archive.grid, heights[0], _HEIGHTS_IN_METRES, caption.format(*_HEIGHTS_IN_METRES)
        )
    return None


def _static(archive: Archive, known: set[str]) -> list[np.ndarray]:
    return [
        archive.static[i]
        for i, name in enumerate(archive.static_names)
        if {name.lower(), archive.variables[name].attrs.get("standard_name")} & known
        and np.nanmax(archive.static[i]) > np.nanmin(archive.static[i])
    ]
