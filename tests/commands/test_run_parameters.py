import click
import pytest

from fieldsift.commands.run import parse_parameters


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("seed=3,force=true,rate=1e-3", {"seed": 3, "force": True, "rate": 0.001}),
        ("variables=[a,no],seed=1", {"variables": ["a", "no"], "seed": 1}),
        ("variables=tas pr", {"variables": "tas pr"}),
        ("input=*.nc", {"input": "*.nc"}),
        ("input=[ab]*.nc", {"input": "[ab]*.nc"}),
        ("input=a, b.nc", {"input": "a, b.nc"}),
        ("input=http://host/a.nc?v=1", {"input": "http://host/a.nc?v=1"}),
        ("time=12:30,day=2001-01-02", {"time": "12:30", "day": "2001-01-02"}),
        ("output='007',member=010", {"output": "007", "member": "010"}),
        ("box=[-10,5.5],limit={t2m: 0.5}", {"box": [-10, 5.5], "limit": {"t2m": 0.5}}),
        ("selection.keep=2,selection.pin=null", {"selection": {"keep": 2, "pin": None}}),
    ],
)
def test_values_mean_what_they_look_like(typed, meant):
    assert parse_parameters((typed,)) == meant


def test_the_option_may_be_repeated():
    assert parse_parameters(("a.b=1", "a.c=2")) == {"a": {"b": 1, "c": 2}}


@pytest.mark.parametrize("typed", ["seed", "=3", "a=1,a.b=2"])
def test_nonsense_is_refused(typed):
    with pytest.raises(click.UsageError, match="--params"):
        parse_parameters((typed,))
