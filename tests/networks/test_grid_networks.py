import pytest
import torch

from fieldsift.fitting.engine import Engine, seeded
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.layers import PadEdges
from fieldsift.networks.resnet import ResNet
from fieldsift.networks.unet import UNet

FORMS = {
    "resnet": lambda period: ResNet(2, 3, period, width=4),
    "published resnet": lambda period: ResNet(2, 3, period, width=4, pad_each_layer=True),
    "unet": lambda period: UNet(2, 3, period, width=2),
}


@pytest.fixture(params=FORMS)
def build(request):
    with seeded(0):
        yield lambda period=None: FORMS[request.param](period).eval().double()


def test_the_papers_resnet_has_its_published_size():
    assert sum(weight.numel() for weight in ResNet(4, 3, None).parameters()) == 226_563


@pytest.mark.parametrize("shape", [(89, 81), (352, 250), (721, 10), (1, 5)])
@pytest.mark.parametrize("periodic", [False, True])
def test_any_grid_comes_back_in_its_shape(build, shape, periodic):
    network = build(shape[1] if periodic else None).float()
    assert network(torch.zeros(1, 2, *shape)).shape == (1, 3, *shape)


def test_the_resnet_sees_17_by_17_cells():
    fields = torch.randn(1, 2, 31, 31, requires_grad=True)
    ResNet(2, 1, None, width=8).eval()(fields)[0, 0, 15, 15].backward()
    seen = fields.grad.abs().sum(dim=(0, 1)) > 0
    assert seen[7:24, 7:24].all()
    assert seen.sum() == 17 * 17


def test_turning_the_globe_turns_the_output(build):
    network, fields = build(24), torch.randn(1, 2, 9, 24).double()
    torch.testing.assert_close(network(fields.roll(8, -1)), network(fields).roll(8, -1))


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("tile", [34, 60])
def test_tiles_agree_with_the_whole_grid(build, periodic, tile):
    network, fields = build(150 if periodic else None), torch.randn(2, 2, 123, 150).double()
    tiled = apply_tiled(network, fields, Engine.choose("cpu"), tile)
    torch.testing.assert_close(tiled, network(fields), atol=1e-13, rtol=0)


def test_tiles_shrink_when_memory_runs_out():
    network, fields = ResNet(2, 3, None, width=4).eval(), torch.randn(1, 2, 80, 80)
    whole = network(fields)

    def refuse_large(_, inputs):
        if inputs[0].shape[-1] > 50:
            raise torch.OutOfMemoryError

    network.register_forward_pre_hook(refuse_large)
    torch.testing.assert_close(apply_tiled(network, fields, Engine.choose("cpu")), whole)


def test_published_padding_wraps_longitude_and_never_the_poles():
    padded = PadEdges(period=3)(torch.tensor([[[[1.0, 2, 3], [4, 5, 6]]]]))
    assert padded[0, 0].tolist() == [[3, 1, 2, 3, 1]] * 2 + [[6, 4, 5, 6, 4]] * 2
