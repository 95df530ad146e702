"""Training V2V's networks, on plain standardized fields and with no other input."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fieldsift.fitting.context import Clock
from fieldsift.fitting.engine import CPU, seeded
from fieldsift.fitting.feed import Feed, Source
from fieldsift.fitting.loop import Learner, fit
from fieldsift.fitting.pool import Batch, Pool
from fieldsift.fitting.rebuilder import error_sums
from fieldsift.fitting.recipe import Recipe
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.v2v import Autoencoder, Discriminator, Translator
from fieldsift.selection.workbench import Workbench

_ADVERSARIAL, _FEATURE_MATCHING = 1e-3, 1e-2
_DISCRIMINATOR_RATE = 4.0
_LATENT_TIMES, _LATENT_CELLS = 40, 2**17


@dataclass(frozen=True)
class Fields:
    """The workbench's variables with one channel each: an angle is represented by its sine."""

    bench: Workbench
    scratch: Path

    @cached_property
    def recipe(self) -> Recipe:
        shared = self.bench.recipe
        return self.bench.options.v2v.recipe.for_samples(
            len(self.bench.split.train),
            steps=shared.steps,
            batch_size=shared.batch_size,
            crop=shared.crop,
            learning_rate=2e-3,
            weight_decay=0.0,
        )

    def of(self, batch: Batch | Pool) -> Tensor:
        encoding = self.bench.encoding
        firsts = [encoding.channels_of([name])[0] for name in self.bench.goal.names]
        return batch["anomalies"][:, firsts]

    def pool(self, indices: np.ndarray, cells: int) -> Pool:
        return self._source.pool(indices, CPU.device, cells=cells)

    def train(self, learners: list[Learner], label: str) -> None:
        bench = self.bench
        feed = Feed(self._source, bench.split.train, self.recipe, bench.engine.device)
        seed, file = bench.run.seed, self.scratch / f"{label}.pt"
        fit(learners, feed, self.recipe, bench.engine, seed=seed, progress_file=file, label=label)

    @property
    def _source(self) -> Source:
        plain = replace(self.bench.encoding, clock=Clock(), free_context=False, climatology=False)
        return plain.source(self.bench.archive, self.bench.options.area_weighted)


def learn_latents(fields: Fields) -> np.ndarray:
    """(variables, times, features) from one autoencoder that is trained on all variables."""
    bench = fields.bench
    with seeded(bench.run.seed):
        network = Autoencoder(bench.archive.grid.period)

    def loss(batch: Batch) -> Tensor:
        examples = fields.of(batch)
        drawn = torch.randint(examples.shape[1], (len(examples), 1, 1, 1), device=examples.device)
        truth = examples.take_along_dim(drawn, dim=1)
        return _squared_error(network(truth.nan_to_num()), truth)

    fields.train([Learner(network, loss)], "autoencoder")
    times = bench.archive.spread(bench.split.train, _LATENT_TIMES)
    snapshots = fields.of(fields.pool(times, _LATENT_CELLS)).nan_to_num().to(bench.engine.device)
    with bench.engine.exact():
        latents = torch.stack([network.encode(each).cpu() for each in snapshots.split(1, dim=1)])
    # What every field gets alike, from the biases or the edges, would pass for likeness.
    return (latents - latents.mean(dim=(0, 1))).flatten(2).numpy()


def learn_translation(fields: Fields, edge: tuple[int, int]) -> Translator:
    """Mean squared error, a least-squares adversarial loss and feature matching."""
    with seeded(fields.bench.run.seed):
        translator, discriminator = Translator(fields.bench.archive.grid.period), Discriminator()

    def translate(batch: Batch) -> tuple[Tensor, Tensor]:
        source, truth = fields.of(batch)[:, list(edge)].split(1, dim=1)
        return translator(source.nan_to_num()).float() * truth.isfinite(), truth

    def translator_loss(batch: Batch) -> Tensor:
        estimate, truth = translate(batch)
        *features, verdicts = discriminator(estimate)
        with torch.no_grad():
            *true_features, _ = discriminator(truth.nan_to_num())
        mismatch = sum(map(functional.mse_loss, features, true_features))
        adversarial = (verdicts - 1).square().mean()
        return (
            _squared_error(estimate, truth)
            + _ADVERSARIAL * adversarial
            + _FEATURE_MATCHING * mismatch
        )

    def discriminator_loss(batch: Batch) -> Tensor:
        with torch.no_grad():
            estimate, truth = translate(batch)
        false, true = discriminator(torch.cat([estimate, truth.nan_to_num()]))[-1].chunk(2)
        return (false.square().mean() + (true - 1).square().mean()) / 2

    learners = [
        Learner(translator, translator_loss),
        Learner(discriminator, discriminator_loss, _DISCRIMINATOR_RATE),
    ]
    fields.train(learners, f"translation {edge[0]} to {edge[1]}")
    return translator.cpu()


def translation_errors(
    fields: Fields, translators: dict[tuple[int, int], Translator]
) -> list[float]:
    """Each target's validation L1. In a chain, a translator is fed the estimate before it."""
    bench = fields.bench
    pool = fields.pool(bench.split.validation, bench.budget.validation_cells)
    truths = fields.of(pool).split(1, dim=1)
    known, errors = [truth.nan_to_num() for truth in truths], []
    for (source, target), translator in translators.items():
        known[target] = apply_tiled(bench.engine.place(translator), known[source], bench.engine)
        error, weight = error_sums(known[target], truths[target], pool["weights"])
        errors.append(float(error.sum() / weight.sum()))
    return errors


def _squared_error(estimate: Tensor, truth: Tensor) -> Tensor:
    present = truth.isfinite()
    return ((estimate - truth.nan_to_num()) * present).square().sum() / present.sum().clamp_min(1)
