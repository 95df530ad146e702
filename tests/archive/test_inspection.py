import json

import numpy as np
import pytest
import xarray as xr

from fieldsift.archive.inspection import inspect
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset


@pytest.fixture
def truth():
    dataset = build_dataset(["a"], static=["orog"], gaps={"a": np.arange(16) < 4})
    dataset.a.attrs = {"units": "K", "long_name": "Warmth\x1b[2J"}
    return dataset.assign(station=("time", np.arange(40.0)))


def test_json_holds_the_promised_keys(fieldsift_command, save, truth):
    found = json.loads(fieldsift_command("inspect", save(truth), "--json").output)
    assert (found["samples"], found["static"], list(found["skipped"])) == (
        40,
        ["orog"],
        ["station"],
    )
    assert (found["grid"]["shape"], found["grid"]["periodic"]) == ([8, 16], True)
    expected = {"units": "K", "min": truth.a.min(), "max": truth.a.max(), "missing": 0.25}
    assert {key: found["variables"]["a"][key] for key in expected} == expected


def test_text_follows_the_read_options_and_cannot_steer_the_terminal(
    fieldsift_command, save, truth
):
    path = save(truth)
    text = fieldsift_command("inspect", path, "--read", "stride=4").output
    assert "10 sample(s)" in text
    assert "every 24 h" in text
    assert "Warmth" in text
    assert "\x1b" not in text
    assert "every month" in fieldsift_command("inspect", save(build_dataset(frequency="MS"))).output
    mistyped = fieldsift_command("inspect", path, "--read", "strid=4")
    assert (mistyped.exit_code, "Did you mean stride?" in mistyped.output) == (1, True)


@pytest.mark.parametrize(
    ("path", "samples", "shape", "periodic", "fields", "static"),
    [
        ("gcm-t31", 480, [48, 96], True, 9, "lsm orog"),
        ("cmip6-global-10deg", 180, [19, 36], True, 6, "sftlf"),
        ("era5-peru-monthly", 360, [89, 81], False, 4, "z"),
        ("era5-western-usa", 56, [61, 61], False, 4, "lsm slt z"),
        ("era5-global-2p5", 360, [73, 144], True, 2, ""),
        ("era5-ensemble", 40, [61, 120], True, 4, ""),
        ("era5-snapshots/era5_msl*", 1, [721, 1440], True, 1, ""),
        ("meteonet-forecast/arpege_[12P]*.grib", 24, [58, 80], False, 9, ""),
        ("as-saved/data_stream-moda*", 240, [63, 35], False, 2, ""),
        ("as-saved/era_merapi_jan_2026.nc", 124, [9, 9], False, 3, ""),
        ("as-saved/A1B_north_america.nc", 240, [37, 49], False, 1, ""),
        ("as-saved/met-gfs.nc", 7, [17, 17], False, 21, ""),
        ("as-saved/ostia_monthly.nc", 54, [18, 432], True, 1, ""),
        ("as-saved/rotated_pole.nc", 1, [22, 36], False, 1, ""),
    ],
)
def test_real_archives(real_data, path, samples, shape, periodic, fields, static):
    found = inspect(real_data / path)
    grid = found["grid"]
    assert (found["samples"], grid["shape"], grid["periodic"]) == (samples, shape, periodic)
    assert (len(found["variables"]), found["static"]) == (fields, static.split())


def test_every_message_of_a_real_mixed_grib_is_a_field(real_data):
    path = real_data / "as-saved/flxf2006040100.grb"
    with path.open("rb") as file:
        messages = pytest.importorskip("eccodes").codes_count_in_file(file)
    found = inspect(path)
    assert len(found["variables"]) + len(found["static"]) + len(found["skipped"]) == messages


def test_real_ranges_equal_xarrays(real_data):
    found = inspect(real_data / "era5-peru-monthly")["variables"]["t2m"]
    years = [xr.load_dataset(path).t2m for path in (real_data / "era5-peru-monthly").glob("*.nc")]
    assert found["max"] == pytest.approx(max(year.values.max() for year in years))


def test_a_real_reduced_gaussian_grid_is_refused(real_data):
    with pytest.raises(FieldsiftError, match="cdo setgridtype,regular"):
        inspect(real_data / "as-saved/reduced_gg.grib")
