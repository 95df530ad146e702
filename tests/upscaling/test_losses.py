import math
import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from fieldsift.errors import FieldsiftError
from fieldsift.upscaling.losses import Loss, make_loss
from fieldsift.upscaling.upscaler import Upscaler
from tests.upscaling.tasks import lesson_on, weather

ONES = torch.ones(1, 1, 4, 4)


class LocalResNet(nn.Module):
    """The parts of a transformers ResNet that the loss relies on."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Module()
        self.encoder.stages = nn.ModuleList([nn.Conv2d(3, 4, 3), nn.Conv2d(4, 9, 3)])

    def forward(self, images):
        for stage in self.encoder.stages:
            images = stage(images).relu()
        return SimpleNamespace(last_hidden_state=images)


@pytest.fixture
def hub(monkeypatch):
    def from_pretrained(name, **_):
        if name != "local":
            raise OSError(f"{name} is not a model.\nMore.")
        return LocalResNet()

    library = SimpleNamespace(AutoModel=SimpleNamespace(from_pretrained=from_pretrained))
    monkeypatch.setitem(sys.modules, "transformers", library)


def test_pointwise_losses_weigh_cells_and_skip_gaps():
    estimate, truth = torch.tensor([[[[1.0, 3, 9]]]]), torch.tensor([[[[0, 0, math.nan]]]])
    weights = torch.tensor([[[[3.0, 1, 1]]]])
    assert Loss("mse")(estimate, truth, weights) == (3 * 1 + 9) / 4
    assert Loss("mae")(estimate, truth, weights) == (3 * 1 + 3) / 4


def test_the_edge_loss_sees_slopes_and_not_levels():
    ramp = torch.arange(4.0).expand(1, 1, 4, 4)
    assert Loss("edge")(ramp + 2, ramp, ONES) == 4
    assert Loss("edge")(ramp, 0 * ramp, ONES) == 3.5 + 2**2  # Sobel spans two cells.


def test_the_perceptual_loss_adds_the_features_error():
    loss = Loss("perceptual", features=lambda images: 2 * images.sum(dim=1))
    assert loss(ONES, 0 * ONES, ONES) == 1 + 6**2


def test_only_the_first_stage_is_kept_and_it_is_frozen(hub):
    features = make_loss("perceptual", "local", torch.device("cpu")).features
    assert features(torch.ones(1, 3, 8, 8)).shape == (1, 4, 6, 6)
    assert not any(parameter.requires_grad for parameter in features.parameters())


def test_an_unknown_network_is_named(hub):
    with pytest.raises(FieldsiftError, match="perceptual_network=absent did not load"):
        make_loss("perceptual", "absent", torch.device("cpu"))


def test_each_loss_trains_its_own_network(hub):
    fine, heads = weather(steps=20, frequency="5D"), []
    for loss in ("mse", "mae", "edge", "perceptual"):
        lesson = lesson_on(fine, loss=loss, perceptual_network="local")
        heads.append(Upscaler.train("default", lesson).model.corrector.network.body[-2].weight)
    assert all(head.isfinite().all() for head in heads)
    assert not any(torch.allclose(heads[0], head) for head in heads[1:])
