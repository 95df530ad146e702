import numpy as np
import pytest
import torch

from fieldsift.fitting.engine import seeded
from fieldsift.fitting.pool import Pool

CPU = torch.device("cpu")
COUNTING = np.arange(3 * 6 * 10, dtype=np.float32).reshape(3, 1, 6, 10)


@pytest.mark.parametrize("periodic", [False, True])
def test_layers_are_cropped_together_and_cross_the_date_line_only_on_a_globe(periodic):
    fine = COUNTING.repeat(2, axis=2).repeat(2, axis=3)
    layers = {"coarse": COUNTING, "fine": fine, "shared": COUNTING[:1], "none": COUNTING[:, :0]}
    with seeded(0):
        batch = Pool(layers, periodic, CPU).draw(200, crop=4)
    coarse = batch["coarse"]
    assert torch.equal(batch["fine"][..., 1::2, 1::2], coarse)
    assert torch.equal(batch["shared"], coarse % 60)
    assert batch["none"].shape == (200, 0, 4, 4)
    assert set(coarse.diff(dim=-1).unique().tolist()) == ({1, -9} if periodic else {1})
    assert set(coarse.diff(dim=-2).unique().tolist()) == {10}
    assert len(coarse.unique()) == COUNTING.size


def test_batches_hold_every_example_once():
    batches = list(Pool({"x": COUNTING, "shared": COUNTING[:1]}, False, CPU).batches(cells=120))
    assert [len(batch["shared"]) for batch in batches] == [2, 1]
    np.testing.assert_array_equal(torch.cat([batch["x"] for batch in batches]), COUNTING)
