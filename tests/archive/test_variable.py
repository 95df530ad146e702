import numpy as np
import pytest

from fieldsift.archive import Variable, open_archive
from tests.builders import build_dataset

ANY, POSITIVE = (-np.inf, np.inf), (0, np.inf)


@pytest.mark.parametrize(
    ("name", "attrs", "limits"),
    [
        ("tp", {"units": "m"}, POSITIVE),
        ("pr", {"units": "mm/day"}, POSITIVE),
        ("x", {"standard_name": "precipitation_flux"}, POSITIVE),
        ("total_precipitation_6hr", {}, POSITIVE),
        ("tcc", {"units": "(0 - 1)"}, (0, 1)),
        ("clt", {"units": "%"}, (0, 100)),
        ("r", {"units": "%"}, POSITIVE),
        ("tp", {"units": "K"}, ANY),
        ("pr", {"units": "kg m-2 s-1", "long_name": "Precipitation anomaly"}, ANY),
        ("x", {"standard_name": "tendency_of_specific_humidity"}, ANY),
        ("ssr", {"standard_name": "surface_net_downward_shortwave_flux"}, ANY),
        ("u10", {"units": "m s-1", "long_name": "Eastward wind speed"}, ANY),
        ("U10", {"units": "m s-1", "long_name": "u-component of wind speed"}, ANY),
        ("w", {"units": "m s-1", "long_name": "Vertical wind speed"}, ANY),
        ("e", {"units": "m", "long_name": "Evaporation"}, ANY),
    ],
)
def test_limits_come_from_names_and_units(name, attrs, limits):
    assert Variable(name, attrs).limits == limits


def test_an_anomaly_saved_under_the_plain_name_gets_no_limit():
    archive = open_archive(build_dataset(["pr"], units={"pr": "mm/day"}))
    assert archive.variables["pr"].limits == ANY
    assert "as an anomaly would" in archive.notes[0]


@pytest.mark.parametrize(
    ("attrs", "is_angle"),
    [
        ({"standard_name": "wind_from_direction", "units": "degree"}, True),
        ({"long_name": "Mean wave direction", "units": "Degree true"}, True),
        ({"long_name": "Solar zenith angle", "units": "degrees"}, False),
        ({"long_name": "Wave spectral directional width", "units": "degrees"}, False),
    ],
)
def test_only_compass_directions_are_angles(attrs, is_angle):
    assert Variable("x", attrs).is_angle == is_angle


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("kg m**-2 s**-1", "kg/m2/s", True),
        ("W m-2", "W/m^2", True),
        ("K", "kelvin", True),
        ("K", "", True),
        ("K", "degC", False),
        ("Pa", "hPa", False),
        ("m", "mm", False),
        ("1", "%", False),
        ("J m-2", "W m-2", False),
    ],
)
def test_units_conflict_by_meaning_and_not_by_spelling(one, other, same):
    assert (Variable("x", {"units": one}).conflict(Variable("x", {"units": other})) is None) == same
