"""Every node and function that uses a network, on a simulated device other than the CPU."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
import xarray as xr

from tests.tiny import TINY


def on_both_devices(folder):
    import torch

    import fieldsift
    import tests.simulated_gpu  # noqa: F401
    from fieldsift.commands.run import parse_parameters
    from tests.builders import build_dataset

    with pytest.raises(RuntimeError, match="on the CPU and on the device"):
        torch.ones(2, device="fake") + torch.ones(2)
    fields = build_dataset(["a", "b"], shape=(16, 32), derived={"c": lambda f: f["a"] + f["b"]})
    fields.to_netcdf(folder / "weather.nc")
    places = f"input={folder / 'weather.nc'},output={folder}"
    parameters = parse_parameters((TINY, places, "training.fallback=false"))
    fieldsift.run("explainability", "super-resolution", device="fake", effort="quick", **parameters)
    transfer, upscaler = folder / "06_models/transfer.pt", folder / "06_models/upscaler.pt"
    coarse = fields.coarsen(lat=2, lon=2).mean()
    return [
        [function(model, source, device=device).load() for device in ("fake", "cpu")]
        for function, model, source in [
            (fieldsift.reconstruct, transfer, fields),
            (fieldsift.upscale, upscaler, coarse),
            (fieldsift.explain, transfer, fields),
        ]
    ]


def test_models_trained_on_another_device_give_the_same_there_and_on_the_cpu(tmp_path):
    # In a process of its own, since torch cannot forget a device.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        results = process.submit(on_both_devices, tmp_path).result()
    for there, here in results:
        xr.testing.assert_allclose(there, here, atol=1e-4)
