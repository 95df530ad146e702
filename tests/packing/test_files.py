import pickle
import zipfile
from dataclasses import replace

import netCDF4
import numpy as np
import pytest
import xarray as xr

from fieldsift import workers
from fieldsift.archive import open_archive
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.packing import bundling, encoder, reader, writer
from fieldsift.packing.api import pack, unpack, verify
from fieldsift.packing.codec.model import Model
from fieldsift.packing.codec.predictor import PLAIN
from fieldsift.packing.learning import fit
from tests.builders import build_dataset

BOUND = 0.05
ERRORS = {"a": BOUND, "b": BOUND}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Three steps and half the rows to a chunk, so that chunks straddle files."""
    monkeypatch.setattr(bundling, "CHUNK_VALUES", 1)
    monkeypatch.setattr(bundling, "_CHUNK_STEPS", (3, 3))
    monkeypatch.setattr(bundling, "_FEWEST_TILE_ROWS", 4)


@pytest.fixture
def dataset():
    return build_dataset(("a", "b"), steps=12, static=("orog",), frequency="1D")


@pytest.fixture
def folder(tmp_path, dataset):
    """Files whose names are not in the order of time."""
    (tmp_path / "in" / "early").mkdir(parents=True)
    dataset.isel(time=slice(5)).to_netcdf(tmp_path / "in/early/z.nc", unlimited_dims=["time"])
    dataset.isel(time=slice(5, None)).to_netcdf(tmp_path / "in/b.nc", format="NETCDF3_CLASSIC")
    return tmp_path / "in"


@pytest.fixture
def packed(tmp_path, folder):
    pack(folder, tmp_path / "out.fsz", ERRORS)
    return tmp_path / "out.fsz"


def assert_restored(restored, original):
    xr.testing.assert_allclose(restored, original, rtol=0, atol=BOUND)
    assert restored.attrs == original.attrs


def count_calls(monkeypatch, module, name, fail_after=np.inf):
    calls, function = [], getattr(module, name)

    def counted(*arguments):
        if len(calls) >= fail_after:
            raise KeyboardInterrupt
        calls.append(name)
        return function(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_files_return_as_one_and_as_themselves(tmp_path, packed, folder, dataset):
    unpack(packed, tmp_path / "one.nc")
    assert_restored(xr.load_dataset(tmp_path / "one.nc"), dataset)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "one.nc"), xr.load_dataset(packed))

    unpack(packed, tmp_path / "back")
    for name in ("early/z.nc", "b.nc"):
        ours, theirs = (
            xr.load_dataset(f / name, decode_cf=False) for f in (tmp_path / "back", folder)
        )
        assert_restored(ours, theirs)
        xr.testing.assert_identical(ours.drop_vars(ERRORS), theirs.drop_vars(ERRORS))
        assert ours.encoding["unlimited_dims"] == theirs.encoding["unlimited_dims"]
    assert verify(packed, tmp_path / "back").files_compared == 2
    assert verify(packed, folder / "early/z.nc").files_compared == 1


def test_chosen_variables_and_period(tmp_path, packed, dataset):
    choice = {"variables": "b", "start": "2001-01-04", "stop": "2001-01-05"}
    expected = dataset[["b"]].isel(time=[3, 4])
    assert_restored(unpack(packed, **choice), expected)
    assert_restored(xr.load_dataset(*unpack(packed, tmp_path / "one.nc", **choice)), expected)
    assert_restored(xr.load_dataset(*unpack(packed, tmp_path / "back", **choice)), expected)

    for wrong, message in [
        ({"variables": "t2m"}, "no variable t2m"),
        ({"start": "2002"}, "from 2002|that period"),
        ({"stop": "soon"}, "is not a period"),
    ]:
        for output in ("none.nc", "none"):
            with pytest.raises(FieldsiftError, match=message):
                unpack(packed, tmp_path / output, **wrong)


def test_a_chosen_variable_brings_what_its_coordinates_refer_to(tmp_path, dataset):
    dataset["spans"] = (("time", "nv"), np.zeros((12, 2)))
    dataset.time.attrs["climatology"] = "spans"
    pack(dataset, tmp_path / "out.fsz", ERRORS)
    assert set(unpack(tmp_path / "out.fsz", variables="a")) == {"a", "spans"}


def test_the_backend_decodes_only_what_is_asked_for(monkeypatch, packed, dataset):
    decoded = count_calls(monkeypatch, reader, "decode_chunk")
    lazy = xr.open_dataset(packed)
    assert not decoded
    point = {"time": 7, "lat": [2, 0], "lon": slice(None, None, -3)}
    assert_restored(lazy.isel(point).load(), dataset.isel(point))
    assert len(decoded) == 1
    assert_restored(pickle.loads(pickle.dumps(lazy)).chunk().compute(), dataset)


def test_a_packed_file_is_an_input_like_its_originals(packed, folder):
    ours, theirs = open_archive(packed), open_archive(folder)
    assert (ours.names, ours.static_names) == (theirs.names, theirs.static_names)
    np.testing.assert_allclose(ours.read(np.arange(12)), theirs.read(np.arange(12)), atol=BOUND)


def test_uneven_files_unite_with_nothing_lost(tmp_path, dataset):
    coarse = build_dataset(("a",), steps=12, shape=(4, 8), frequency="1D")
    sources = [
        dataset[["a"]].isel(time=slice(7)).assign_coords(height=2),
        dataset[["a"]].isel(time=slice(6, None)).assign_coords(height=2),
        *(dataset[["b"]].isel(time=step).assign_coords(height=10) for step in (1, 2)),
        coarse.rename(a="c"),
    ]
    pack(sources, tmp_path / "out.fsz", ERRORS)
    (path,) = unpack(tmp_path / "out.fsz", tmp_path / "one.nc")
    for whole in (xr.load_dataset(path), xr.load_dataset(tmp_path / "out.fsz")):
        np.testing.assert_allclose(whole.a, dataset.a, atol=BOUND)
        np.testing.assert_allclose(whole.b[1:3], dataset.b[1:3], atol=BOUND)
        assert whole.b.count() == 2 * 8 * 16
        assert (whole.height, whole.height_1) == (2, 10)
        assert whole.c.dims == ("time", "lat_1", "lon_1")


def test_files_that_disagree_return_only_as_themselves(tmp_path, dataset):
    pack([dataset, dataset + 1], tmp_path / "out.fsz", ERRORS)
    with pytest.raises(FieldsiftError, match="Unpack to a folder"):
        xr.open_dataset(tmp_path / "out.fsz")
    assert len(unpack(tmp_path / "out.fsz", tmp_path / "back")) == 2


def test_unlabelled_times_follow_one_another(tmp_path, dataset):
    bare = dataset.drop_vars("time")
    pack([bare.isel(time=slice(5)), bare.isel(time=slice(5, None))], tmp_path / "out.fsz", ERRORS)
    assert_restored(unpack(tmp_path / "out.fsz"), bare)


def test_groups_zarr_and_zips_return(tmp_path, dataset):
    source = tmp_path / "in"
    source.mkdir()
    tree = xr.DataTree.from_dict({"/": dataset[["a"]], "/inner": dataset[["b"]]})
    tree.to_netcdf(source / "tree.nc")
    dataset.to_zarr(source / "store.zarr", consolidated=False)
    with zipfile.ZipFile(source / "download.zip", "w") as bundle:
        bundle.write(source / "tree.nc", "member.nc")
        bundle.writestr("licence.txt", "text")
    (source / "README").write_text("text")

    with pytest.warns(FieldsiftWarning, match=r"Not packed.*README.*licence\.txt"):
        pack(source, tmp_path / "out.fsz", ERRORS)
    unpack(tmp_path / "out.fsz", tmp_path / "back")

    for name in ("tree.nc", "download.zip/member.nc"):
        with xr.open_datatree(tmp_path / "back" / name) as restored:
            assert_restored(restored["inner"].b, dataset.b)
    assert_restored(xr.open_zarr(tmp_path / "back/store.zarr", consolidated=False), dataset)


def test_a_type_that_cannot_be_kept_is_refused(tmp_path):
    with netCDF4.Dataset(tmp_path / "in.nc", "w") as file:
        file.createVariable("cloud", file.createEnumType("u1", "kind", {"clear": 0}))[...] = 0
    with pytest.raises(FieldsiftError, match="user-defined type"):
        pack(tmp_path / "in.nc", tmp_path / "out.fsz", 0)


def test_nothing_is_overwritten_unasked(tmp_path, packed, folder):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for attempt, message in [
        (lambda: pack(folder, packed, ERRORS), "exists"),
        (lambda: pack(folder, folder / "b.nc", ERRORS, overwrite=True), "ends in .fsz"),
        (lambda: pack(packed, packed, ERRORS, overwrite=True), "packed already"),
        (lambda: unpack(packed, folder), "exists"),
        (lambda: unpack(packed, folder / "b.nc"), "exists"),
        (lambda: unpack(packed, packed, overwrite=True), "is a file"),
    ]:
        with pytest.raises(FieldsiftError, match=message):
            attempt()
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_an_interrupted_pack_resumes_only_on_the_same_input(
    monkeypatch, tmp_path, packed, folder, dataset
):
    monkeypatch.setattr(encoder, "THREADS", 1)
    output = tmp_path / "again.fsz"

    def interrupt(source):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            count_calls(patch, encoder, "encode_chunk", fail_after=5)
            pack(source, output, ERRORS, overwrite=True)

    interrupt(folder)
    assert not output.exists()
    with (tmp_path / ".again.fsz.partial").open("ab") as partial:
        partial.write(b"half a record")
    coded = count_calls(monkeypatch, encoder, "encode_chunk")
    pack(folder, output, ERRORS)
    assert len(coded) == 8 - 5
    assert output.read_bytes() == packed.read_bytes()

    interrupt(dataset)
    reordered = dataset.assign(a=dataset.a.copy(data=dataset.a[::-1]))
    pack(reordered, output, ERRORS, overwrite=True)
    assert_restored(unpack(output), reordered)


def test_a_file_that_fails_its_check_never_appears(monkeypatch, tmp_path, dataset):
    encode = encoder.encode_chunk

    def encode_wrongly(models, job):
        return encode(
            models, job._replace(originals=[[b + 1 for b in row] for row in job.originals])
        )

    monkeypatch.setattr(encoder, "encode_chunk", encode_wrongly)
    with pytest.raises(FieldsiftError, match="was not written"):
        pack(dataset, tmp_path / "out.fsz", ERRORS)
    assert not list(tmp_path.glob("*.fsz*"))


def test_a_reused_model_brings_its_bounds_and_needs_no_fit(monkeypatch, tmp_path, packed, folder):
    fits = count_calls(monkeypatch, encoder, "fit_model")
    summary = pack(folder / "b.nc", tmp_path / "next.fsz", model=packed)
    assert not fits
    assert {field.label: field.bound for field in summary.fields} == ERRORS | {"orog": 0}
    with pytest.warns(FieldsiftWarning, match="a new model is fitted"):
        pack(folder, tmp_path / "other.fsz", {"a": 1}, model=packed)


def test_a_cluster_writes_the_same_bytes(monkeypatch, tmp_path, folder, dataset, scheduler):
    monkeypatch.setattr(fit, "_FEWEST_CELLS", 200)  # as it is on the workers
    pack(folder, tmp_path / "near.fsz", ERRORS)
    with workers.connect(scheduler):
        pack(folder, tmp_path / "far.fsz", ERRORS)
        unpack(tmp_path / "far.fsz", tmp_path / "far.nc")
    assert (tmp_path / "far.fsz").read_bytes() == (tmp_path / "near.fsz").read_bytes()
    assert_restored(xr.load_dataset(tmp_path / "far.nc"), dataset)


def test_the_commands(fieldsift_command, tmp_path, folder):
    output = tmp_path / "cli.fsz"
    arguments = ("pack", folder, "-o", output, "--error", "a=0.25", "--error", "5%")
    assert "Nothing was written" in fieldsift_command(*arguments, "--dry-run").output
    assert not output.exists()
    printed = fieldsift_command(*arguments).output
    assert all(text in printed for text in ("0.25", "5% of the deviation", "static"))
    assert "2 of its 2 original files" in fieldsift_command("verify", output, folder).output
    fieldsift_command("unpack", output, "-o", tmp_path / "a.nc", "--variables", "a")
    assert list(xr.load_dataset(tmp_path / "a.nc")) == ["a"]


def test_a_dry_run_is_near_the_real_size(tmp_path, packed, folder):
    estimate = pack(folder, packed, ERRORS, dry_run=True)
    assert estimate.packed_bytes == pytest.approx(packed.stat().st_size, rel=0.15)


def test_a_model_that_misfits_gives_way_to_the_plain_predictor(
    monkeypatch, tmp_path, packed, folder
):
    absurd = replace(PLAIN, filters=PLAIN.filters * -3)
    monkeypatch.setattr(encoder, "fit_model", lambda *_: Model({0: absurd, 1: absurd}))
    size = pack(folder, tmp_path / "misfit.fsz", ERRORS).packed_bytes
    assert size == pytest.approx(packed.stat().st_size, abs=20)


def test_spare_copies_are_written_where_they_are_cheap(monkeypatch, tmp_path, packed, folder):
    monkeypatch.setattr(writer, "_SPARE_SHARE", 1.0)
    pack(folder, tmp_path / "spare.fsz", ERRORS)
    file = reader.PackedFile(tmp_path / "spare.fsz")
    content = bytearray(file.path.read_bytes())
    content[: file.records.places[file.layout.records.start][0].start - 20] = b""
    file.path.write_bytes(bytes(8) + content)
    xr.testing.assert_identical(unpack(file.path), unpack(packed))
