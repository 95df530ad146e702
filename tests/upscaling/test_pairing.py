import numpy as np
import pytest

from fieldsift.errors import FieldsiftError
from fieldsift.upscaling.options import SuperResolutionOptions
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset
from tests.upscaling.tasks import (
    as_forecasts,
    as_graphcast,
    block_means,
    lesson_on,
    ratios,
    weather,
)

FINE = weather(steps=30, frequency="6h")
COARSE = block_means(FINE).drop_vars("orog")
FORECASTS = as_forecasts(COARSE, leads=(1, 2, 4), starts=20)


def assert_same_moments(pairs):
    """The weather is unrelated from step to step, so any offset would show."""
    coarse, fine = pairs.read(np.arange(len(pairs.fine)))
    np.testing.assert_allclose(coarse, pairs.setting.coarsen(fine), atol=1e-3)


@pytest.mark.parametrize("layout", [lambda forecasts: forecasts, as_graphcast])
@pytest.mark.parametrize(("lead", "count"), [(12, 20), ("6 24", 40), (None, 60)])
def test_forecasts_pair_by_valid_time(layout, lead, count, tmp_path):
    layout(FORECASTS).to_netcdf(tmp_path / "forecasts.nc")
    pairs = lesson_on(FINE, tmp_path / "forecasts.nc", lead=lead).pairs
    assert len(pairs.fine) == count
    assert_same_moments(pairs)
    ticks, split = pairs.fine.samples.ticks, pairs.split
    assert ticks[split.train].max() < ticks[split.validation].min()
    assert ticks[split.validation].max() < ticks[split.test].min()


def test_an_undated_graphcast_forecast_needs_its_start():
    single = as_graphcast(as_forecasts(COARSE.isel(time=slice(3, None)), range(1, 21), 1))
    single = single.drop_vars("datetime")
    with pytest.raises(FieldsiftError, match=r"coarse_read\.start"):
        lesson_on(FINE, single)
    assert_same_moments(lesson_on(FINE, single, coarse_read={"start": "2001-01-01T18"}).pairs)


def test_what_does_not_pair_is_reported():
    pairs = lesson_on(FINE.isel(time=slice(5, None)), FORECASTS.drop_vars("tp"), lead=12).pairs
    coarse, fine, variables = pairs.notes
    assert coarse.startswith(
        "3 of 20 coarse samples have no partner and are left out: 2001-01-01T12"
    )
    assert fine.startswith("8 of 25 fine samples")
    assert variables.endswith("left out: tp.")


def test_a_fine_forecast_is_matched_lead_for_lead():
    fine = build_dataset(["a"], steps=12, leads=(0, 6, 12), shape=(8, 16))
    assert_same_moments(lesson_on(fine, block_means(fine)).pairs)


def test_members_and_levels_keep_to_their_own():
    fine = build_dataset(["a"], steps=4, members=4, levels=(500, 850), shape=(8, 16))
    assert_same_moments(lesson_on(fine, block_means(fine).isel(member=[3, 1, 0])).pairs)


def test_long_names_pair_with_short_ones_and_others_when_told():
    coarse = COARSE.rename(t="2m_temperature", tcc="clouds").drop_vars("tp")
    setting = lesson_on(FINE.rename(t="t2m"), coarse, rename={"clouds": "tcc"}).pairs.setting
    assert setting.names == ("t2m", "tcc")
    assert [source.name for source in setting.sources] == ["2m_temperature", "clouds"]


def test_means_are_conserved_only_where_the_coarse_field_is_one():
    coarse = COARSE.assign(t=COARSE.t + 2)
    assert lesson_on(FINE, coarse).pairs.setting.conserved == (False, True, True)


def changed(name, values=lambda field: field, **attrs):
    return COARSE.assign({name: values(COARSE[name]).drop_attrs(deep=False).assign_attrs(attrs)})


@pytest.mark.parametrize(
    ("coarse", "options", "message"),
    [
        (COARSE.assign_coords(time=COARSE.time + np.timedelta64(1, "h")), {}, "No valid time"),
        (COARSE.convert_calendar("noleap"), {}, "calendar is noleap"),
        (FORECASTS, {"lead": 18}, "asks for 18 h, but the coarse source has 6, 12, 24 h"),
        (changed("t", units="degC"), {}, "t is in 'degC', not 'K'"),
        (changed("t", lambda t: t - 273.15), {}, "units or accumulation periods differ"),
        (changed("tp", lambda tp: 6 * tp, units="m"), {}, "units or accumulation periods differ"),
        (COARSE[["t"]].rename(t="x"), {}, r"rename\.x=t"),
        (COARSE, {"rename": {"x": "t"}}, "maps x to t"),
    ],
)
def test_sources_that_do_not_match_are_refused(coarse, options, message):
    with pytest.raises(FieldsiftError, match=message):
        lesson_on(FINE, coarse, **options)


def test_stated_accumulation_periods_must_agree():
    fine, coarse = (
        FINE.rename(tp="total_precipitation_12hr"),
        COARSE.rename(tp="total_precipitation_6hr"),
    )
    with pytest.raises(FieldsiftError, match="accumulated over 6 h, not 12 h"):
        lesson_on(fine, coarse)


def test_a_wet_model_is_accepted_when_both_state_their_period():
    named = {"units": "m", "long_name": "6 hour precipitation"}
    fine = FINE.assign(tp=FINE.tp.assign_attrs(named))
    pairs = lesson_on(fine, changed("tp", lambda tp: 4 * tp, **named)).pairs
    assert pairs.setting.conserved == (True, True, False)


def test_one_variable_on_grids_that_are_no_whole_multiple():
    fine = weather(shape=(19, 36)).assign_coords(lat=np.linspace(-90, 90, 19))[["t", "orog"]]
    coarse = (fine[["t"]] + 1.5).isel(lat=slice(None, None, 2), lon=slice(None, None, 2))
    lesson = lesson_on(fine, coarse)
    assert lesson.pairs.setting.geometry.fine.shape == (19, 36)
    assert ratios(Upscaler.train("default", lesson), lesson)["t"] < 0.15


def test_on_equal_grids_the_model_is_a_correction():
    lesson = lesson_on(FINE, FINE[["t"]] + 2 * FINE.orog)
    assert lesson.pairs.setting.geometry.factor == 1
    assert ratios(Upscaler.train("default", lesson), lesson)["t"] < 0.01


def test_trimming_is_reported():
    (note,) = lesson_on(weather(steps=10, shape=(18, 32))).pairs.notes
    assert "18x32 is no multiple of 4, so the last 2 row(s) and 0 column(s)" in note


def test_options_read_as_typed_on_a_command_line():
    options = SuperResolutionOptions(compare="all", region="35 70 -10 30")
    assert (len(options.entrants), options.region) == (11, (35, 70, -10, 30))
    assert SuperResolutionOptions(compare="siren default").entrants[2:] == ("default", "siren")
    for wrong in ({"lead": 12}, {"region": "70 35 0 10"}, {"compare": "esrgan"}, {"factor": 1}):
        with pytest.raises(ValueError, match="validation error"):
            SuperResolutionOptions(**wrong)
