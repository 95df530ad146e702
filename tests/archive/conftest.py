import itertools

import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Write a dataset as NetCDF under the test's folder, and return its path."""
    numbers = itertools.count()

    def write(dataset, name=None, **options):
        path = tmp_path / (name or f"part{next(numbers)}.nc")
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.to_netcdf(path, **options)
        return path

    return write


@pytest.fixture
def save_grib(tmp_path):
    """Write messages, each a dict of ecCodes keys, on a 3x4 grid; values count up from `corner`."""
    eccodes = pytest.importorskip("eccodes")
    grid = {
        "Ni": 4,
        "Nj": 3,
        "latitudeOfFirstGridPointInDegrees": 52,
        "latitudeOfLastGridPointInDegrees": 50,
        "longitudeOfFirstGridPointInDegrees": 0,
        "longitudeOfLastGridPointInDegrees": 3,
        "iDirectionIncrementInDegrees": 1,
        "jDirectionIncrementInDegrees": 1,
    }

    def write(messages, name="fields.grib"):
        with (tmp_path / name).open("wb") as file:
            for keys in map(dict, messages):
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                values = keys.pop("corner") + np.arange(12.0)
                for key, value in {**grid, "dataDate": 20200101, "dataTime": 0, **keys}.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, values)
                eccodes.codes_write(message, file)
                eccodes.codes_release(message)
        return tmp_path / name

    return write
