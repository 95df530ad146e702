import numpy as np
import torch

from fieldsift.archive import open_archive
from fieldsift.fitting import feed
from fieldsift.fitting.feed import Feed, Source
from fieldsift.fitting.recipe import Recipe
from tests.builders import build_dataset

CPU = torch.device("cpu")


def numbered(steps, shape):
    """A source in which every cell holds its sample's number."""

    def load(indices):
        return {"x": np.ones((1, 1, *shape), np.float32) * np.float32(indices)[:, None, None, None]}

    return Source(open_archive(build_dataset(steps=steps, shape=(2, 4))), load, {}, False)


def test_long_training_sees_more_of_the_period_than_a_pool_holds(monkeypatch):
    monkeypatch.setattr(feed, "POOL_BYTES", 25 * 4 * 4 * 4)
    batches = Feed(numbered(120, (4, 4)), np.arange(100), Recipe(steps=4000), CPU)
    pools = [batches.pool_at(step)["x"].unique() for step in range(0, 4000, 1000)]
    assert [len(pool) for pool in pools] == [25] * 4
    assert torch.cat(pools).unique().tolist() == list(range(100))


def test_a_large_grid_is_pooled_as_windows_of_many_samples(monkeypatch):
    monkeypatch.setattr(feed, "POOL_BYTES", 3 * 400 * 500 * 4)
    pool = numbered(40, (400, 500)).pool(np.arange(40), CPU)
    assert pool["x"].nbytes <= feed.POOL_BYTES
    assert len(pool["x"].unique()) >= 24
