"""The one builder of test data: smooth random weather with whatever structure a test plants."""

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter


def build_dataset(
    names=("a", "b", "c"),
    *,
    steps=40,
    shape=(8, 16),
    region=None,
    frequency="6h",
    start="2001-01-01",
    calendar="standard",
    members=0,
    levels=(),
    leads=(),
    derived=None,
    static=(),
    gaps=None,
    units=None,
    attrs=None,
    smoothness=1.5,
    seed=0,
):
    """float32 fields on ([member], time, [step], [level], lat, lon).

    names: independent fields of mean 0 and deviation 1, unrelated from step to step.
    region: (south, north, west, east) of the cell centres; by default the whole globe.
    levels: in hPa. leads: in hours. static: names of (lat, lon) fields.
    derived: {name: function of the dataset so far}, such as `lambda f: f["a"] + f["b"]`.
    gaps: {name: mask that broadcasts against the field}, true where it is missing.
    units: {name: units}. attrs: {name: attributes}. smoothness: in cells.
    """
    random = np.random.default_rng(seed)
    axes = {
        "member": np.arange(members),
        "time": xr.date_range(start, periods=steps, freq=frequency, calendar=calendar),
        "step": np.array(leads, "timedelta64[h]").astype("timedelta64[ns]"),
        "level": np.array(levels),
        **_horizontal_axes(shape, region),
    }
    dataset = xr.Dataset(coords={dim: values for dim, values in axes.items() if len(values)})
    for dim, unit in {"lat": "degrees_north", "lon": "degrees_east", "level": "hPa"}.items():
        if dim in dataset:
            dataset[dim].attrs["units"] = unit

    def noise(dims):
        white = random.standard_normal([dataset.sizes[dim] for dim in dims], np.float32)
        edges = ("reflect", "reflect" if region else "wrap")
        smooth = gaussian_filter(white, smoothness, mode=edges, axes=(-2, -1))
        return dims, (smooth - smooth.mean()) / smooth.std()

    for name in names:
        dataset[name] = noise([dim for dim in axes if dim in dataset.dims])
    for name in static:
        dataset[name] = noise(["lat", "lon"])
    for name, formula in (derived or {}).items():
        field = formula(dataset).transpose(*axes, missing_dims="ignore")
        dataset[name] = field.dims, field.values.astype(np.float32)
    for name, mask in (gaps or {}).items():
        dataset[name] = dataset[name].where(~mask)
    for name, unit in (units or {}).items():
        dataset[name].attrs["units"] = unit
    for name, extra in (attrs or {}).items():
        dataset[name].attrs.update(extra)
    return dataset


def _horizontal_axes(shape, region):
    rows, columns = shape
    if region is None:
        return {
            "lat": -90 + (np.arange(rows) + 0.5) * 180 / rows,
            "lon": np.arange(columns) * 360 / columns,
        }
    south, north, west, east = region
    return {"lat": np.linspace(south, north, rows), "lon": np.linspace(west, east, columns)}
