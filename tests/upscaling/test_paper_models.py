import math

import numpy as np
import pytest
import torch

from fieldsift.fitting.engine import Engine
from fieldsift.fitting.recipe import Recipe
from fieldsift.networks.coordinate import CoordinateNetwork, GaborWavelet
from fieldsift.networks.srcnn import SRCNN
from fieldsift.upscaling.apply import upscale
from fieldsift.upscaling.models.implicit import fit_field
from fieldsift.upscaling.options import COORDINATE_NETWORKS
from fieldsift.upscaling.upscaler import Upscaler
from tests.builders import build_dataset
from tests.upscaling.tasks import block_means, lesson_on, ratios

FINE = build_dataset(["a"], steps=10, shape=(8, 16), smoothness=2)
ENGINE = Engine.choose("cpu", tuned=False)


def test_the_networks_have_the_papers_sizes():
    def size(network):
        return sum(parameter.numel() for parameter in network.parameters())

    assert size(SRCNN(None)) == (81 + 1) * 64 + (64 + 1) * 32 + 32 * 25 + 1
    assert size(CoordinateNetwork("siren", 2, 1)) == 3 * 256 + 2 * 257 * 256 + 257
    assert CoordinateNetwork("wire", 2, 1).head.in_features == 181


def test_the_wavelet_is_wires():
    z = torch.tensor([0.1 + 0.05j, -0.2 - 0.1j, 0.3])
    torch.testing.assert_close(GaborWavelet()(z), torch.exp(8j * z - (6 * z).abs() ** 2))


@pytest.mark.parametrize("name", ["srcnn", "residual-srcnn", "unet", "srgan", *COORDINATE_NETWORKS])
def test_every_model_beats_its_untrained_self(name):
    still = lesson_on(FINE, factor=2, steps=1, recipe={"learning_rate": 1e-12})
    lesson = lesson_on(FINE, factor=2, steps=30)
    upscaler = Upscaler.train(name, lesson)
    assert ratios(upscaler, lesson)["a"] < 0.8 * ratios(Upscaler.train(name, still), still)["a"]
    coarse = block_means(FINE.isel(time=[0]), 2)
    direct = upscaler.predict(coarse.a.values[:, None], lesson.pairs.fine.samples, np.array([0]))
    loaded = upscale(upscaler.to_checkpoint(), coarse)
    np.testing.assert_allclose(loaded.a, direct[:, 0], atol=1e-3)


@pytest.mark.parametrize("name", ["srcnn", "siren"])
def test_repeating_has_no_seam(name):
    checkpoint = Upscaler.train(name, lesson_on(FINE, factor=2, steps=20)).to_checkpoint()
    field = upscale(checkpoint, block_means(FINE.isel(time=[0]), 2), repeat=2).a
    assert field.shape == (1, 16, 32)
    jumps = abs(field - field.roll(lon=1)).mean(["time", "lat"]).sortby("lon").values
    assert max(jumps[0], jumps[-1]) < 1.5 * jumps[1:-1].max()


def pattern(rows, columns):
    y, x = ((torch.arange(size) + 0.5) / size for size in (rows, columns))
    return (torch.sin(6 * math.pi * y[:, None]) * torch.cos(6 * math.pi * x))[None]


def test_periodic_activations_fit_a_fine_pattern_on_any_grid_and_relu_does_not():
    coarse, errors = torch.nn.functional.avg_pool2d(pattern(32, 32), 2), {}
    for activation in COORDINATE_NETWORKS:
        recipe = Recipe(steps=100, crop=None, learning_rate=5e-3, final_rate=0.2, validations=1)
        design = {"width": 48, "scale": 0.4 if activation == "wire" else 1}
        field = fit_field(coarse, activation, recipe, ENGINE, factor=2, periodic=False, **design)
        errors[activation] = float((field.sample(45, 51) - pattern(45, 51)).square().mean().sqrt())
    assert max(errors["siren"], errors["gauss"], errors["wire"]) < 0.6 * errors["relu"], errors
