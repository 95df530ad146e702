"""Relevance against gradient x input on the whole grid, and against the model's own estimate."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from fieldsift.networks.layers import Add
from fieldsift.relevance.explanation import explain_cases
from fieldsift.relevance.places import Place
from fieldsift.relevance.propagation import propagate
from fieldsift.relevance.subject import Subject
from tests.relevance.models import GRIDS, NETWORKS, awkward, barely_trained, mixed

SAMPLE = np.array([33])


def places_on(grid):
    """Corners, the seam, the middle, and a region that crosses both seams and needs two pieces."""
    rows, columns = grid.shape
    cells = [(0, 0), (rows - 1, columns - 1), (rows // 2, columns // 2), (1, columns - 2)]
    return [Place.cell(grid, *cell) for cell in cells] + [Place.region(grid, -20, 20, 160, 40)]


def gradient_times_input(trained, name, place, deviation):
    """The maps and the explained number, by autograd on the whole grid."""
    model, archive = trained.model, trained.archive
    position, samples = model.drop.index(name), archive.samples
    estimate = model.rebuild(archive, SAMPLE)[0, position]
    values = estimate - archive.read(SAMPLE, [name])[0, 0] if deviation else estimate
    signs = np.sign(values) if deviation else 1
    weights = np.zeros(archive.grid.shape)
    weights[place.rows, place.columns] = archive.grid.area_weights[place.rows, place.columns]
    weights /= weights.sum()

    def physical(output):
        output = torch.full((1, len(model.drop), *archive.grid.shape), output)
        anomalies, base = model.rebuilder.anomalies(output), model.encoding.base(samples, SAMPLE)
        return model.encoding.physical(anomalies.numpy(), model.drop, base)[0, position]

    slope = (physical(1e4) - physical(0.0)) / 1e4
    inputs = model.inputs(archive.read(SAMPLE, model.keep), samples, SAMPLE).double()
    output = copy.deepcopy(model.rebuilder.network).double()(inputs.requires_grad_())
    output[0, position].backward(torch.from_numpy(weights * signs * slope))
    return (inputs.grad * inputs)[0, :3].detach().numpy(), (weights * signs * values).sum()


def explain(trained, name, places, deviation=False, method="lrp", by=None):
    subject = Subject(trained.model, name, by)
    (scene,) = subject.scenes(trained.archive, SAMPLE, with_truth=deviation)
    return list(explain_cases(subject, [(scene, place) for place in places], method))


@pytest.mark.parametrize("deviation", [False, True], ids=["value", "deviation"])
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("network", NETWORKS)
def test_maps_equal_gradient_times_input_and_add_up_to_the_estimate(network, grid, deviation):
    trained = barely_trained(network, grid)
    places = places_on(trained.archive.grid)
    for place, found in zip(places, explain(trained, "c", places, deviation), strict=True):
        maps, explained = gradient_times_input(trained, "c", place, deviation)
        assert abs(found.maps - maps).max() < 1e-5 * abs(maps).max()
        assert found.explained == pytest.approx(explained, rel=2e-7, abs=5e-5)
        assert abs(found.residual) < 1e-8 * min(abs(found.explained), abs(maps).sum())


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("network", NETWORKS)
def test_a_mix_is_explained_as_it_is_used(network, grid):
    trained = barely_trained(network, grid)
    mix = mixed(trained, network=0.5, regression=0.3, climatology=0.2)
    model, archive, samples = trained.model, trained.archive, trained.archive.samples
    kept = archive.read(SAMPLE, model.keep)
    estimate = mix.model.estimate(kept, samples, SAMPLE)[0, 0]
    with_a = model.estimate(kept, samples, SAMPLE, by="regression")[0, 0]
    base = model.encoding.base(samples, SAMPLE)
    kept[:, :1] = model.encoding.physical(np.zeros_like(kept[:, :1]), ["a"], base)
    from_a = with_a - model.estimate(kept, samples, SAMPLE, by="regression")[0, 0]
    points = places_on(archive.grid)[:4]
    pairs = zip(explain(mix, "c", points), explain(trained, "c", points), strict=True)
    for point, (found, alone) in zip(points, pairs, strict=True):
        assert found.explained == pytest.approx(estimate[point.centre], rel=1e-6)
        linear = found.maps[0] - 0.5 * alone.maps[0]
        assert linear.sum() == pytest.approx(0.3 * from_a[point.centre], abs=1e-4)
        assert abs(found.residual) < 1e-8


@pytest.mark.parametrize("network", ["resnet", "unet"])
def test_integrated_gradients_add_up_to_the_change_from_the_baseline(network):
    trained = barely_trained(network, "narrow")
    model, archive, point = trained.model, trained.archive, Place.cell(trained.archive.grid, 2, 9)
    inputs = model.inputs(archive.read(SAMPLE, model.keep), archive.samples, SAMPLE)
    inputs[:, :3] = 0
    anomalies = model.rebuilder.anomalies(model.rebuilder.network(inputs)).detach().numpy()
    base = model.encoding.base(archive.samples, SAMPLE)
    (found,) = explain(trained, "d", [point], method="integrated-gradients")
    assert found.absorbed == pytest.approx(
        model.encoding.physical(anomalies, model.drop, base)[0, 1, 2, 9], rel=1e-5
    )
    assert abs(found.residual) < 0.01 * abs(found.maps).sum()


def test_rain_held_at_zero_has_no_relevance_and_tiny_amounts_still_add_up():
    trained = awkward()
    rain = trained.model.rebuild(trained.archive, SAMPLE)[0, trained.model.drop.index("tp")]
    cells = [divmod(int(cell), rain.shape[1]) for cell in (rain.argmin(), rain.argmax())]
    dry, wet = explain(trained, "tp", [Place.cell(trained.archive.grid, *cell) for cell in cells])
    assert (dry.explained, dry.absorbed, abs(dry.maps).max()) == (0, 0, 0)
    assert wet.explained == pytest.approx(rain.max(), rel=1e-5)
    assert abs(wet.residual) < 1e-9 * wet.explained < abs(wet.maps).max()


@pytest.mark.parametrize("by", ["network", "regression"])
def test_a_direction_is_explained_in_degrees_the_short_way_round(by):
    trained = awkward()
    model, archive = trained.model, trained.archive
    subject, truth = Subject(model, "wdir", by), archive.read(SAMPLE, ["wdir"])[0, 0]
    estimate = subject.estimate(archive, SAMPLE)[0]
    cell = divmod(int(abs(estimate - truth).argmax()), truth.shape[1])
    assert abs(estimate - truth)[cell] > 180
    point = [Place.cell(archive.grid, *cell)]
    (value,), (error,) = (explain(trained, "wdir", point, each, by=by) for each in (False, True))
    assert value.explained == pytest.approx(estimate[cell], abs=1e-3)
    assert error.explained == pytest.approx(360 - abs(estimate - truth)[cell], abs=1e-3)
    assert max(abs(value.residual), abs(error.residual)) < 1e-8
    np.testing.assert_allclose(abs(error.maps), abs(value.maps), atol=1e-9)


def test_the_total_does_not_close_if_relevance_leaks():
    class Skip(nn.Module):
        def __init__(self, bare):
            super().__init__()
            self.bare, self.inner, self.add = bare, nn.Conv2d(1, 1, 1), Add()
            self.head = nn.Sequential(nn.Conv2d(1, 1, 1), nn.Flatten())

        def forward(self, x):
            return self.head(x + self.inner(x) if self.bare else self.add(x, self.inner(x)))

    def residual(bare):
        torch.manual_seed(0)
        relevance, explained, offsets = propagate(Skip(bare).eval(), torch.ones(1, 1, 1, 1))
        return abs(float(explained - offsets - relevance.sum()))

    assert residual(bare=False) < 1e-6
    assert residual(bare=True) > 1e-2
