import numpy as np

from fieldsift.selection.studies import rank_shares


def test_losses_that_never_overlap_always_take_the_same_rank():
    losses = np.array([[0.5, 0.1, 0.9], [0.6, 0.2, 0.8]])
    np.testing.assert_array_equal(rank_shares(losses), [[0, 1, 0], [1, 0, 0], [0, 0, 1]])


def test_each_variable_draws_its_own_seed():
    # The second variable is lower only when it draws 2 and the first draws 3.
    shares = rank_shares(np.array([[1.0, 2.0], [3.0, 4.0]]))
    np.testing.assert_allclose(shares, [[0.75, 0.25], [0.25, 0.75]], atol=0.03)
