"""Finding a file's horizontal axes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fieldsift.archive.cubes import Cube, Read
from fieldsift.archive.placement import Coordinate, Plane
from fieldsift.archive.roles import Role, role_of
from fieldsift.archive.variable import describing_attrs
from fieldsift.errors import FieldsiftError

_HALO_COLUMNS = 4


def find_plane(cube: Cube, read: Read, roles: Mapping[str, Role | None]) -> Plane | None:
    """Prefer 1-D latitudes and longitudes, then 2-D ones, then axes that are merely y and x."""
    headers = cube.headers

    def best(role: Role, ranks: tuple[int, ...]) -> str | None:
        """Of a staggered grid's coordinates, the mass points'; else the most used."""

        def merit(name: str) -> tuple[bool, int]:
            dims = set(headers[name].dims)
            return "stag" not in str(dims), sum(dims <= set(h.dims) for h in headers.values())

        fitting = (n for n in sorted(headers) if roles[n] == role and len(headers[n].dims) in ranks)
        return max(fitting, key=merit, default=None)

    def load(name: str, y: str | None = None) -> Coordinate:
        dims = headers[name].dims
        values = read(name, 0 if len(dims) == 3 else ...)  # WRF repeats them at every step.
        values = values.T if dims[-1] == y else values
        return Coordinate(name, values, describing_attrs(headers[name].attrs))

    positions, geographic = None, False
    if (lat := best("latitude", (1,))) and (lon := best("longitude", (1,))):
        y, x = headers[lat].dims[0], headers[lon].dims[0]
        if y == x:
            raise FieldsiftError(
                f"{cube.label} lists its {cube.sizes[y]:,} cells one by one (a reduced Gaussian "
                "or unstructured grid), not in rows and columns. Regrid it first: "
                "`cdo setgridtype,regular IN OUT` for a reduced Gaussian grid, else "
                "`cdo remapcon,r360x180 IN OUT`."
            )
        axes: list[Coordinate | None] = [north := load(lat), east := load(lon)]
        # Row and column numbers also go by these names; a few columns of halo are usual.
        beyond = np.sum(east.values >= 360 + east.values.astype(float).min(initial=np.inf))
        geographic = not np.any(np.abs(north.values) > 90.01) and bool(beyond <= _HALO_COLUMNS)
    else:
        dim_roles = {dim: role_of(dim, headers.get(dim)) for dim in cube.sizes}
        ys = [dim for dim, role in dim_roles.items() if role in ("y", "latitude")]
        xs = [dim for dim, role in dim_roles.items() if role in ("x", "longitude")]
        if (lat := best("latitude", (2, 3))) and (lon := best("longitude", (2, 3))):
            y, x = headers[lat].dims[-2:]
            y, x = (x, y) if y in xs or x in ys else (y, x)
            positions = (load(lat, y), load(lon, y))
        elif ys and xs:
            y, x = ys[0], xs[0]
        else:
            return None
        axes = [load(dim) if dim in headers else None for dim in (y, x)]
    shape = (cube.sizes[y], cube.sizes[x])
    return Plane((y, x), shape, axes[0], axes[1], geographic, positions, _mapping(cube))


def _mapping(cube: Cube) -> Coordinate | None:
    for header in cube.headers.values():
        if (name := str(header.attrs.get("grid_mapping"))) in cube.headers:
            return Coordinate(name, np.zeros(()), describing_attrs(cube.headers[name].attrs))
    return None
