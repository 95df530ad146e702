import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from tests.transfer.planted import LAND, planted_dataset, trained


def test_climatology_scores_equal_those_worked_out_with_xarray():
    task, _, evaluation = trained()
    field = planted_dataset()["sst"]
    training, test = field[task.split.train], field[task.split.test]
    error = training.groupby("time.hour").mean() - test.groupby("time.hour")
    weights = np.cos(np.radians(field["lat"]))
    scores = evaluation.sel(variable="sst", estimator="climatology")
    extreme = (test < training.quantile(0.01)) | (test > training.quantile(0.99))
    rmse = (error**2).weighted(weights).mean().item() ** 0.5
    span = (training.max() - training.min()).item()
    expected = {
        "mae": abs(error).weighted(weights).mean().item(),
        "bias": error.weighted(weights).mean().item(),
        "rmse": rmse,
        "worst": abs(error).max().item(),
        "tail_mae": abs(error).where(extreme).weighted(weights).mean().item(),
        "psnr": peak_signal_noise_ratio(np.zeros(1), np.full(1, rmse), data_range=span),
    }
    assert {name: scores[name].item() for name in expected} == pytest.approx(expected, abs=1e-3)
    np.testing.assert_allclose(scores["mae_map"], abs(error).mean("time"), atol=1e-3)
    np.testing.assert_array_equal(np.isnan(scores["mae_map"]), LAND)


def test_a_good_estimate_has_the_true_spectrum_and_climatology_has_too_little_power():
    sst = trained()[2].sel(variable="sst").isel(wavenumber=slice(3))
    np.testing.assert_allclose(sst["power"].loc["model"], sst["true_power"], rtol=0.05)
    assert (sst["power"].loc["climatology"] < 0.3 * sst["true_power"]).all()
    assert sst["ssim"].loc["model"] > 0.99 > 0.5 > sst["ssim"].loc["climatology"]
