"""Every real set makes the round trip. Fitting is switched off: it cannot affect a guarantee."""

import numpy as np
import pytest
import xarray as xr

from fieldsift.archive.formats import open_groups
from fieldsift.archive.sources import expand_source
from fieldsift.packing.api import pack, unpack, verify
from fieldsift.packing.learning import fit

SETS = [
    *("sample", "gcm-t31", "era5-peru-monthly", "era5-western-usa", "era5-global-2p5"),
    *("era5-ensemble", "cmip6-global-10deg", "meteonet-forecast"),
    *("era5-snapshots/*", "as-saved/*"),
]


@pytest.mark.filterwarnings("ignore::fieldsift.errors.FieldsiftWarning")
@pytest.mark.parametrize("pattern", SETS)
def test_round_trip(monkeypatch, real_data, tmp_path, pattern):
    monkeypatch.setattr(fit, "_FEWEST_CELLS", np.inf)
    for source in sorted(real_data.glob(pattern)):
        packed, folder = tmp_path / f"{source.name}.fsz", tmp_path / f"{source.name}.files"
        bound = max((field.bound for field in pack(source, packed, "5%").fields), default=0)
        restored = unpack(packed, folder)
        files = expand_source(source)
        assert len(restored) == len(files)
        if all(file.format != "grib" for file in files):
            assert verify(packed, folder).files_compared == len(files)

        whole = xr.load_dataset(*unpack(packed, tmp_path / "whole.nc", overwrite=True))
        for _, original in open_groups(files[-1]):
            for name, variable in original.data_vars.items():
                if variable.dtype.kind == "f":
                    # A name that is taken gets a suffix, so any of these may be the one.
                    namesakes = [whole[key] for key in whole if key.startswith(name)]
                    assert any(holds(rebuilt, variable, bound) for rebuilt in namesakes), name


def holds(whole, variable, bound):
    try:
        pairs = zip(whole.dims[whole.ndim - variable.ndim :], variable.dims, strict=True)
        rows = {ours: variable[dim].values for ours, dim in pairs if dim in variable.indexes}
        return np.allclose(whole.sel(rows), variable, rtol=0, atol=bound, equal_nan=True)
    except (KeyError, ValueError):
        return False
