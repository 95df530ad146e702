import numpy as np
import torch

from fieldsift.archive import Variable
from fieldsift.transfer import regression
from fieldsift.transfer.mixing import candidate_errors, candidates
from fieldsift.transfer.regression import fit_regression, predictors


def examples(slope, count=60, seed=0):
    kept = torch.randn(count, 1, *slope.shape, generator=torch.Generator().manual_seed(seed))
    inputs = predictors(kept, kept[:, :0], periodic=True)
    return inputs, slope * kept + kept.roll(1, dims=-1)


def error_of_fit(slope, spoil=lambda targets: targets):
    inputs, targets = examples(slope)
    fitted = fit_regression(
        [(inputs, spoil(targets))], [examples(slope, seed=1)], torch.ones(1, 1).expand(slope.shape)
    )
    inputs, targets = examples(slope, seed=2)
    return (fitted(inputs) - targets).abs().mean(), fitted


def test_each_cell_learns_its_own_slope_and_its_neighbour_across_the_date_line():
    error, _ = error_of_fit(torch.arange(48.0).reshape(6, 8) % 3 - 1)
    assert error < 0.01


def test_missing_targets_do_not_pull_the_fit_to_zero():
    def lose_half(targets):
        return targets.index_fill(0, torch.arange(30), torch.nan)

    error, _ = error_of_fit(torch.full((6, 8), 2.0), lose_half)
    assert error < 0.02


def test_on_a_large_grid_blocks_of_cells_share_coefficients(monkeypatch):
    monkeypatch.setattr(regression, "_LARGEST_MOMENTS", 49 * 70)
    error, fitted = error_of_fit(torch.linspace(0, 1, 21)[:, None].expand(21, 30))
    assert fitted.coefficients.shape[2:] == (7, 10)
    assert error < 0.02


def test_the_first_shower_in_a_cell_that_was_dry_gives_no_wild_estimate():
    def weather(seed, dryness):
        rain, noise = torch.randn(2, 30, 1, 12, 12, generator=torch.Generator().manual_seed(seed))
        rain[..., :3, :] *= dryness
        slope = (
            torch.arange(144.0).reshape(12, 12) % 5 - 2
        )  # It makes each cell's own fit the best.
        return predictors(rain, rain[:, :0], periodic=True), slope * rain + 0.3 * noise

    fitted = fit_regression([weather(0, 0.01)], [weather(1, 0.01)], torch.ones(12, 12))
    inputs, targets = weather(2, 1)
    assert fitted(inputs).abs().max() < 2 * targets.abs().max()


def test_opposite_errors_cancel_in_the_best_mix():
    truth = np.array([[[1.0, np.nan]]], np.float32)
    estimates = {"network": truth + 3, "regression": truth - 7, "climatology": truth + 100}
    *errors, weight = candidate_errors(estimates, truth, Variable("x"), np.array([[2.0, 5.0]]))
    best = candidates(Variable("x"))[np.argmin(errors)]
    assert best == {"network": 0.7, "regression": 0.3, "climatology": 0}
    assert (errors[:3], weight) == ([6, 14, 200], 2)
