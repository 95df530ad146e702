import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from tests.transfer.planted import planted_dataset, trained


@pytest.fixture
def folder(tmp_path):
    trained()[1].to_checkpoint().save(tmp_path / "model.pt")
    planted_dataset().to_netcdf(tmp_path / "all.nc")
    return tmp_path


def test_a_checkpoint_alone_reproduces_the_test_error_in_a_new_process(folder, fieldsift_command):
    task, model, _ = trained()
    reduced = fieldsift_command(
        "reduce", folder / "model.pt", folder / "all.nc", "-o", folder / "k.nc"
    )
    assert "no error bound" in reduced.output
    assert f"{model.record['test']['tp']['worst']:#.3g}" in reduced.output
    size = {path.name: path.stat().st_size for path in folder.iterdir()}
    assert f"take {(size['k.nc'] + size['model.pt']) / size['all.nc']:.0%} of" in reduced.output
    (folder / "all.nc").unlink()

    command = [sys.executable, "-m", "fieldsift", "reconstruct", "model.pt", "k.nc", "-o", "out.nc"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    rebuilt = xr.load_dataset(folder / "out.nc")
    errors = abs(rebuilt - planted_dataset()).isel(time=task.split.test)
    maes = errors.weighted(np.cos(np.radians(errors["lat"]))).mean()
    for name in model.drop:
        assert maes[name].item() == pytest.approx(rebuilt[name].attrs["test_mae"], rel=1e-3)
        assert errors[name].max().item() == pytest.approx(
            rebuilt[name].attrs["test_worst"], rel=1e-2
        )


@pytest.mark.parametrize("command", ["reduce", "reconstruct"])
@pytest.mark.parametrize("output", ["all.nc", "link.nc", "model.pt", "store.zarr/zarr.json", "."])
def test_no_input_is_written_over(command, output, folder, fieldsift_command):
    (folder / "link.nc").symlink_to(folder / "all.nc")
    (folder / "store.zarr").mkdir()
    (folder / "store.zarr/zarr.json").write_text("{}")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    inputs = (folder / "model.pt", folder / "a*.nc", folder / "store.zarr")
    result = fieldsift_command(command, *inputs, "-o", folder / output, "--overwrite")
    assert result.exit_code == 1
    assert ("is a folder" if output == "." else "would overwrite") in result.output
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["reduce", "reconstruct"])
def test_another_file_is_replaced_only_on_request(command, folder, fieldsift_command):
    earlier = folder / "earlier.nc"
    earlier.write_text("last year's only copy")
    arguments = (command, folder / "model.pt", folder / "all.nc", "-o", earlier)
    assert "add --overwrite" in fieldsift_command(*arguments).output
    assert earlier.read_text() == "last year's only copy"
    assert fieldsift_command(*arguments, "--overwrite").exit_code == 0
    assert xr.load_dataset(earlier).sizes["time"] == planted_dataset().sizes["time"]


def test_a_damaged_checkpoint_is_refused(folder, fieldsift_command):
    model = folder / "model.pt"
    model.write_bytes(model.read_bytes()[:-100])
    result = fieldsift_command("reconstruct", model, folder / "all.nc", "-o", folder / "out.nc")
    assert result.exit_code == 1
    assert "damaged" in result.output
    assert not (folder / "out.nc").exists()
