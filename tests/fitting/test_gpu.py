import pytest
import torch

from fieldsift.fitting.engine import Engine, seeded
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.pool import Pool
from fieldsift.fitting.recipe import Recipe
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.resnet import ResNet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("steps", [200, 2000], ids=["eager", "compiled"])
def test_a_network_trained_on_a_gpu_gives_the_same_on_a_cpu(steps):
    gpu, cpu = Engine.choose("cuda"), Engine.choose("cpu")
    with seeded(0):
        network, fields = ResNet(2, 2, 96, width=16, batch_norm=False), torch.randn(8, 2, 48, 96)
    pool = Pool({"x": fields}, True, gpu.device)
    learner = Learner(network, lambda batch: (network(batch["x"]) - batch["x"]).abs().mean())
    recipe = Recipe(steps=steps, optimizer="muon", learning_rate=0.01)
    history = fit([learner], lambda step, size: pool.draw(size, 32), recipe, gpu, seed=0)
    assert history.training[-1] < 0.4  # Predicting zero gives 0.8.
    on_gpu = apply_tiled(network, fields, gpu, tile=40)
    on_cpu = apply_tiled(cpu.place(network), fields, cpu)
    torch.testing.assert_close(on_gpu, on_cpu, atol=1e-3, rtol=0)
