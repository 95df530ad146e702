import json

import numpy as np
import pytest

from fieldsift.archive import ReadOptions, open_archive
from fieldsift.archive.quality import check_quality
from fieldsift.archive.summary import summarize
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset


def temperature():
    return build_dataset(derived={"t2m": lambda f: 280 + 5 * f.a}, units={"t2m": "K"})


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.inf, "t2m has 1 infinite"), (-9999, "t2m holds -9999"), (0, "t2m runs from 0 to")],
)
def test_one_wild_value_stops_the_run_until_it_is_declared_missing(value, message):
    truth = temperature()
    truth.t2m[7, 1, 2] = value
    with pytest.raises(FieldsiftError, match=message):
        check_quality(summarize(open_archive(truth)))
    (warning,) = check_quality(summarize(open_archive(truth, ReadOptions(missing=value))))[
        "warnings"
    ]
    assert warning.startswith("0.02% of t2m is missing")


def test_a_stretch_in_other_units_stops_the_run():
    truth = temperature()
    truth.t2m[15:] -= 273.15
    with pytest.raises(FieldsiftError, match="Look for a file in other units"):
        check_quality(summarize(open_archive(truth)))


def test_harmless_oddities_are_reported():
    truth = temperature().drop_isel(time=[10, 11])
    truth["t2m"] -= 273.15
    truth["calm"] = 0 * truth.b
    truth["pressure"] = (9999 + 300 * truth.c).clip(max=9999)
    report = json.loads(json.dumps(check_quality(summarize(open_archive(truth)))))
    warned = {c["check"]: c["findings"] for c in report["checks"] if c["status"] == "warning"}
    assert list(warned) == ["Values suit the stated units", "No constant fields", "No gaps in time"]
    assert warned["No gaps in time"] == ["Time has 1 gap(s), the first after 2001-01-03T06:00."]


def test_the_fill_value_that_the_message_offers_is_the_one_in_the_file():
    truth = temperature()
    truth.t2m[7, 1, 2] = np.finfo("float32").min
    with pytest.raises(FieldsiftError, match=r"set read\.missing to") as fault:
        check_quality(summarize(open_archive(truth)))
    offered = str(fault.value).split()[-1].rstrip(".")
    assert np.isnan(open_archive(truth, ReadOptions(missing=offered)).read(7, ["t2m"])).sum() == 1
