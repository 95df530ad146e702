import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from fieldsift.upscaling.constraints import match_means
from fieldsift.upscaling.resampling import Bicubic, block_mean, fill_gaps

NAN = math.nan


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_bicubic_is_pytorchs(factor):
    fields = noise(2, 3, 5, 7)
    expected = functional.interpolate(fields, scale_factor=factor, mode="bicubic")
    torch.testing.assert_close(Bicubic.by(factor, (5, 7), periodic=False)(fields), expected)


def test_bicubic_has_no_seam_on_a_circle():
    fields, bicubic = noise(1, 1, 4, 8), Bicubic.by(4, (4, 8), periodic=True)
    torch.testing.assert_close(bicubic(fields.roll(3, -1)), bicubic(fields).roll(12, -1))


def test_block_means_leave_out_gaps():
    fields = torch.tensor([[[[1, 2, 5, NAN, NAN, NAN], [3, 6, 7, NAN, NAN, NAN]]]])
    np.testing.assert_array_equal(block_mean(fields, 2), [[[[3, 6, NAN]]]])


def test_gaps_take_their_neighbours_mean_across_the_date_line():
    row = torch.tensor([[[[NAN, 2, 5, 8]]]])
    assert fill_gaps(row, periodic=True).flatten().tolist() == pytest.approx([5, 2, 5, 8])
    assert fill_gaps(row, periodic=False).flatten().tolist() == pytest.approx([2, 2, 5, 8])


def test_a_clipped_block_shrinks_back_to_its_mean():
    fine = torch.tensor([[[[-2.0, 0.0], [2.0, 4.0]]]])
    result = match_means(fine, torch.ones(1, 1, 1, 1), (0, math.inf))
    assert result.flatten().tolist() == pytest.approx([0, 0, 4 / 3, 8 / 3])


@pytest.mark.parametrize("limits", [(-math.inf, math.inf), (0, math.inf), (0, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_means_and_limits_hold_together(limits, seed):
    fine, coarse = 3 * noise(4, 1, 9, 12, seed=seed), noise(4, 1, 3, 4, seed=9).clamp(*limits)
    fine[..., 0, 0] = NAN
    result = match_means(fine, coarse, limits)
    torch.testing.assert_close(block_mean(result, 3), coarse, atol=1e-5, rtol=0)
    assert torch.equal(result.isnan(), fine.isnan())
    assert not ((result < limits[0]) | (result > limits[1])).any()
