import pytest
import torch
from torch.nn.functional import pixel_shuffle

from fieldsift.upscaling import ridge as module
from fieldsift.upscaling.ridge import Ridge

SHAPE = (3, 6)


def blocks(law, count, seed):
    predictors = torch.randn(count, 2, *SHAPE, generator=torch.Generator().manual_seed(seed))
    detail = pixel_shuffle(law(predictors) * torch.tensor([1.0, -1, 2, -2])[:, None, None], 2)
    return predictors, detail.expand(-1, 2, -1, -1)


def fitted(law, parts=1):
    ridge = Ridge(SHAPE, True, predictors=2, factor=2, per_cell=[0, 0])
    training = list(zip(*(each.chunk(parts) for each in blocks(law, 200, 0)), strict=True))
    for fit in (ridge.fit_rows, ridge.fit_cells):
        fit(lambda: training, lambda: [blocks(law, 50, 1)], torch.ones(SHAPE))
    return ridge


LAWS = {
    "a neighbour over the date line": lambda p: p[:, :1].roll(2, -1),
    "another variable": lambda p: p[:, 1:].roll(-1, -1),
    "a gain for each row": lambda p: p[:, :1] * torch.tensor([1.0, -2, 3])[:, None],
    "a gain for each cell": lambda p: p[:, :1] * torch.arange(-9.0, 9).view(SHAPE) / 5,
}


@pytest.mark.parametrize("law", LAWS)
def test_planted_laws_are_found(law):
    predictors, detail = blocks(LAWS[law], 5, 2)
    torch.testing.assert_close(fitted(LAWS[law])(predictors)[:, 0], detail[:, 0], atol=0.01, rtol=0)


def test_streaming_in_blocks_changes_nothing():
    law = LAWS["a gain for each cell"]
    predictors, _ = blocks(law, 5, 2)
    torch.testing.assert_close(
        fitted(law, 7)(predictors), fitted(law)(predictors), atol=1e-3, rtol=0
    )


def test_noise_is_left_alone():
    def law(predictors):
        return torch.randn(len(predictors), 1, *SHAPE, generator=random)

    random = torch.Generator().manual_seed(5)
    predictors, detail = blocks(law, 50, 2)
    assert fitted(law)(predictors).std() < 0.1 * detail.std()


def test_rows_serve_when_cells_have_no_room(monkeypatch):
    monkeypatch.setattr(module, "_ALL_CELLS_BYTES", 0)
    law = LAWS["a gain for each row"]
    ridge, (predictors, detail) = fitted(law), blocks(law, 5, 2)
    assert ridge.per_cell == [0, 0]
    torch.testing.assert_close(ridge(predictors)[:, 0], detail[:, 0], atol=0.01, rtol=0)


def test_cells_are_fitted_a_few_at_a_time_within_the_room_for_sums(monkeypatch):
    room, sizes, cell_sums = 3 * 2**14, [], Ridge._cell_sums

    def noting(ridge, *arguments):
        sums = cell_sums(ridge, *arguments)
        sizes.append(sum(each.gram.nbytes + each.cross.nbytes for each in sums))
        return sums

    monkeypatch.setattr(module, "_PASS_BYTES", room)
    monkeypatch.setattr(Ridge, "_cell_sums", noting)
    law = LAWS["a gain for each cell"]
    predictors, detail = blocks(law, 5, 2)
    torch.testing.assert_close(fitted(law)(predictors)[:, 0], detail[:, 0], atol=0.01, rtol=0)
    assert len(sizes) > 3
    assert max(sizes) <= room
