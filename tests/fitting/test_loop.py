import numpy as np
import pytest
import torch
from torch import nn

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.engine import Engine, effort_of, seeded
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.optimizers import orthogonalize
from fieldsift.fitting.recipe import Recipe
from fieldsift.networks.resnet import ResNet
from fieldsift.parameters import RunOptions

CPU = Engine.choose("cpu")
RECIPE = Recipe(steps=40, batch_size=4, learning_rate=0.02, validations=4)


def draw(step, size):
    return {"x": torch.randn(size, 1, 6, 6)}


def doubler():
    with seeded(0):
        network = ResNet(1, 1, None, width=8, blocks=1)
    return Learner(network, lambda batch: (network(batch["x"]) - 2 * batch["x"]).abs().mean())


def weights(learner):
    return nn.utils.parameters_to_vector(p.contiguous() for p in learner.network.parameters())


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("tuned", [True, False])
def test_it_learns_a_planted_rule(optimizer, tuned):
    recipe = RECIPE.model_copy(update={"optimizer": optimizer, "steps": 160})
    history = fit([doubler()], draw, recipe, Engine.choose("cpu", tuned), seed=0)
    assert history.steps == [40, 80, 120, 160]
    assert history.training[-1] < 0.3  # Predicting zero gives 1.6.


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(tmp_path, optimizer):
    recipe = RECIPE.model_copy(update={"optimizer": optimizer})
    unbroken, resumed, seen = doubler(), doubler(), []
    expected = fit([unbroken], draw, recipe, CPU, seed=3)

    def dying(step, size):
        if step == 25:
            raise KeyboardInterrupt
        return draw(step, size)

    def watched(step, size):
        seen.append(step)
        return draw(step, size)

    with pytest.raises(KeyboardInterrupt):
        fit([doubler()], dying, recipe, CPU, seed=3, progress_file=tmp_path / "run.pt")
    history = fit([resumed], watched, recipe, CPU, seed=3, progress_file=tmp_path / "run.pt")
    assert seen[0] == 20
    assert history == expected
    assert torch.equal(weights(resumed), weights(unbroken))


def test_it_stops_early_and_keeps_the_best_weights():
    learner, losses, snapshots = doubler(), iter([3.0, 1.0, 2.0, 1.5, 0.0]), []

    def validate():
        snapshots.append(weights(learner).clone())
        return next(losses)

    recipe = Recipe(steps=10, validations=10, patience=2)
    history = fit([learner], draw, recipe, CPU, seed=0, validate=validate)
    assert history.validation == [3.0, 1.0, 2.0, 1.5]
    assert torch.equal(weights(learner), snapshots[1])


def test_batches_shrink_when_memory_runs_out():
    def limited(room):
        def draw_within(step, size):
            if size > room:
                raise torch.OutOfMemoryError
            sizes.add(size)
            return draw(step, size)

        return draw_within

    sizes = set()
    fit([doubler()], limited(3), Recipe(steps=3, batch_size=8), CPU, seed=0)
    assert sizes == {2}
    with pytest.raises(FieldsiftError, match="does not fit"):
        fit([doubler()], limited(0), Recipe(steps=3), CPU, seed=0)


def test_divergence_is_an_error_and_not_a_result():
    def poisoned(step, size):
        return {"x": torch.full((size, 1, 6, 6), torch.inf)}

    with pytest.raises(FieldsiftError, match="diverged"):
        fit([doubler()], poisoned, RECIPE, CPU, seed=0)


def test_the_schedule_and_epochs_by_hand():
    recipe = Recipe(steps=100, learning_rate=1, warmup=0.1, final_rate=0.2)
    assert [recipe.rate_at(step) for step in (0, 50)] == pytest.approx([0.1, 0.6])
    assert Recipe(epochs=5, batch_size=11).for_samples(100, steps=9).steps == 46
    assert Recipe(epochs=5, steps=3).for_samples(100).steps == 3


def test_only_keys_the_user_set_override_a_jobs_defaults():
    recipe = Recipe(batch_size=8).with_defaults(steps=7, batch_size=2)
    assert (recipe.steps, recipe.batch_size) == (7, 8)


def test_orthogonalizing_evens_out_singular_values():
    matrices = np.random.default_rng(0).normal(size=(2, 30, 6)) * [8, 4, 2, 1, 1, 1]
    values = np.linalg.svd(orthogonalize(torch.tensor(matrices)).numpy(), compute_uv=False)
    assert ((values > 0.6) & (values < 1.25)).all()


def test_devices_and_effort():
    assert effort_of(RunOptions(device="cpu")) == "quick"
    assert effort_of(RunOptions(device="cpu", effort="thorough")) == "thorough"
    for device in ("gpu", "cuda:99"):
        with pytest.raises(FieldsiftError, match=f"device={device}"):
            Engine.choose(device)
