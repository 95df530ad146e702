import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldsift.errors import FieldsiftError
from fieldsift.packing.api import pack, unpack, verify
from fieldsift.packing.learning import fit
from fieldsift.packing.storage import undeclared_fills
from tests.builders import build_dataset

DIMS = ("time", "lat", "lon")


def round_trip(folder, dataset, error):
    summary = pack(dataset, folder / "out.fsz", error, overwrite=True)
    return unpack(folder / "out.fsz").load(), {field.label: field for field in summary.fields}


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(1, 9)),
    dtype=st.sampled_from(["f2", "f4", "f8", ">f4"]),
    size=st.sampled_from([0, 1e-42, 1e-9, 1, 1e4, 1e30, 1e300]),
    offset=st.sampled_from([0, 0, 300, -1e5]),
    share=st.sampled_from([0, 1e-300, 1e-12, 1e-7, 1e-3, 0.05, 10, 1e8]),
    specials=st.lists(st.sampled_from([np.nan, np.inf, -np.inf, 0, -0.0, 1e20, -3e38, 5e-324])),
    non_negative=st.booleans(),
)
def test_every_guarantee_holds(
    tmp_path_factory, shape, dtype, size, offset, share, specials, non_negative
):
    random = np.random.default_rng([*shape, len(specials)])
    with np.errstate(all="ignore"):
        values = random.normal(offset, size, shape)
        values.flat[random.integers(0, values.size, len(specials))] = specials
        values = (np.maximum(values, 0) if non_negative else values).astype(dtype)
    bound = share * (size or 1)
    dataset = xr.Dataset({"v": (DIMS, values)})

    restored = round_trip(tmp_path_factory.getbasetemp(), dataset, {"v": bound})[0].v.to_numpy()

    assert restored.dtype == values.dtype.newbyteorder("=")
    ordinary = np.isfinite(values) & (values != 0)
    np.testing.assert_array_equal(restored[~ordinary], values[~ordinary])
    assert (np.abs(restored[ordinary].astype("f8") - values[ordinary].astype("f8")) <= bound).all()
    assert not (non_negative and (restored < 0).any())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(1, 1, 300), (300, 1, 1), (5, 6, 10)])
def test_fitting_survives_awkward_fields(monkeypatch, tmp_path, shape):
    monkeypatch.setattr(fit, "_FEWEST_CELLS", 200)
    noise = np.random.default_rng(0).normal(size=shape)
    fields = {
        "constant": np.full(shape, 2.5),
        "dry": np.zeros(shape),
        "spikes": (noise > 2) * 8e5,
        "wild": noise * 1e5,
        "missing": noise * np.nan,
    }
    dataset = xr.Dataset({name: (DIMS, values) for name, values in fields.items()})
    restored, _ = round_trip(tmp_path, dataset, dict.fromkeys(fields, 0.1))
    xr.testing.assert_allclose(restored, dataset, rtol=0, atol=0.1)


def test_a_relative_bound_goes_by_level_and_spares_static_and_whole_fields(tmp_path):
    dataset = build_dataset(("z", "kind"), steps=4, levels=(500, 850), static=("orog",))
    dataset["z"] = dataset.z * xr.DataArray([1, 100], dims="level") + 1000 * dataset.level
    dataset["kind"] = (dataset.kind * 50).round()
    dataset["height"] = dataset.orog.expand_dims(time=dataset.time)

    restored, fields = round_trip(tmp_path, dataset, "5%")

    for level in (500, 850):
        before, after = (d.z.sel(level=level).astype("f8") for d in (dataset, restored))
        field = fields[f"z level={level}"]
        assert field.bound == pytest.approx(0.05 * before.std().item())
        assert 0.9 * field.bound < abs(after - before).max() == field.largest_error <= field.bound
    xr.testing.assert_identical(restored.drop_vars("z"), dataset.drop_vars("z"))


def test_a_static_field_beside_a_single_step_is_exact(tmp_path):
    dataset = build_dataset(("a",), steps=1, static=("orog",))
    restored, fields = round_trip(tmp_path, dataset, "5%")
    assert fields["a"].bound > 0
    xr.testing.assert_identical(restored.orog, dataset.orog)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "step", "exact"),
    [
        pytest.param("i2", 10, 0, 10, False, id="pressure in steps of 10"),
        pytest.param("i2", 1, 100_000, 1, False, id="pressure less an offset"),
        pytest.param("i2", 0.5, 0, 1, True, id="whole though halves would fit"),
        pytest.param("i2", 1, 0, 1, True, id="no real scaling"),
        pytest.param("i1", 1, 128, 1, True, id="unsigned bytes"),
    ],
)
def test_a_scaling_in_whole_steps_does_not_make_whole_numbers(
    tmp_path, dtype, scale, offset, step, exact
):
    dataset = (build_dataset(("a",), steps=4) * 25).round() * step + offset
    packing = {"scale_factor": float(scale), "add_offset": float(offset), "_FillValue": -128}
    dataset.to_netcdf(tmp_path / "in.nc", encoding={"a": {"dtype": dtype, **packing}})
    summary = pack(tmp_path / "in.nc", tmp_path / "out.fsz", "5%")
    assert summary.fields[0].bound == pytest.approx(0 if exact else 0.05 * dataset.a.std().item())
    assert any("--error a=" in note for note in summary.notes) == exact


def test_levels_are_found_wherever_their_axis_lies(tmp_path):
    dataset = build_dataset(("z",), steps=3, levels=(500, 850)).transpose("lon", "time", "lat", ...)
    restored, fields = round_trip(tmp_path, dataset, "5%")
    assert list(fields) == ["z level=500", "z level=850"]
    assert restored.z.dims == dataset.z.dims
    assert 0 < abs(restored.z - dataset.z).max() <= max(field.bound for field in fields.values())


@pytest.mark.parametrize("fill", [1e20, -9999, 999.9])
def test_an_undeclared_fill_value_does_not_loosen_the_bound_and_returns_exactly(tmp_path, fill):
    dataset = build_dataset(("a",), steps=4)
    dataset.a[0, 0, :3] = fill
    restored, fields = round_trip(tmp_path, dataset, "5%")
    assert fields["a"].bound < 0.06
    assert (restored.a[0, 0, :3] == dataset.a[0, 0, :3]).all()


def test_a_usual_fill_value_among_the_data_is_data():
    found = undeclared_fills(np.array([990, 999, 1010, 9999, np.nan]))
    assert found.tolist() == [False, False, False, True, False]


def test_a_variable_given_no_bound_is_exact(tmp_path):
    dataset = build_dataset(("a", "b"), steps=4, calendar="360_day")
    dataset["flag"] = dataset.a > 0
    dataset["note"] = ("time", np.array(["one", "two", "", "fünf"], object))
    dataset.attrs = {"nested": {"a": [1, None]}, "raw": b"\xff", "small": np.float32(0.1)}
    restored, _ = round_trip(tmp_path, dataset, {"a": 0.1})
    xr.testing.assert_identical(restored.drop_vars("a"), dataset.drop_vars("a"))
    assert restored.attrs["small"].dtype == np.float32


@pytest.mark.parametrize("bound", [1e-5, 0.004, 0.3])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_scaled_integers_keep_the_bound_and_their_fill_value(tmp_path, kind, bound):
    dataset = build_dataset(("a",), steps=4) / 20 + 280
    dataset.a[1, 2] = np.nan
    # The fill value lies among the data, where a restored value could land on it.
    packing = {"scale_factor": kind(0.001), "add_offset": kind(280), "_FillValue": 3}
    dataset.to_netcdf(tmp_path / "in.nc", encoding={"a": {"dtype": "int16", **packing}})
    original = xr.load_dataset(tmp_path / "in.nc").a

    restored = round_trip(tmp_path, tmp_path / "in.nc", {"a": bound})[0].a

    xr.testing.assert_equal(restored.isnull(), original.isnull())
    assert abs(restored.astype("f8") - original).max() <= bound


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ((), "no default error bound"),
        ("a=-1", "not an error bound"),
        ("nan", "not an error bound"),
        (["a=1", "a=2"], "two error bounds for a"),
        ("t2m=1", "no variable t2m. Its fields are: a, b, c"),
    ],
)
def test_unusable_bounds_are_refused(tmp_path, error, message):
    with pytest.raises(FieldsiftError, match=message):
        pack(build_dataset(steps=2), tmp_path / "out.fsz", error)
    assert not list(tmp_path.iterdir())


def test_verify_names_what_differs_from_the_original(tmp_path):
    dataset = build_dataset(("a", "b"), steps=4)
    pack(dataset, tmp_path / "out.fsz", {"a": 0.1})
    assert verify(tmp_path / "out.fsz", dataset).files_compared == 1

    for changed, message in [
        (dataset.assign(a=dataset.a.copy(data=dataset.a + 0.21)), "512 values of a differ"),
        (dataset.assign(b=dataset.b.copy(data=dataset.b * 1.001)), "b in dataset.nc differs"),
        (dataset.assign_attrs(title="new"), "attributes of dataset.nc differ"),
        (dataset.assign(c=dataset.a), "c is in only one"),
        (dataset.isel(time=[0]), "axes or type of a"),
    ]:
        with pytest.raises(FieldsiftError, match=message):
            verify(tmp_path / "out.fsz", changed)
