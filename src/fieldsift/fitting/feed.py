"""Filling pools from an archive of any length within a fixed amount of memory."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fieldsift.archive import Archive
from fieldsift.fitting.engine import CPU, seeded
from fieldsift.fitting.pool import Batch, Layers, Pool
from fieldsift.fitting.recipe import Recipe

POOL_BYTES = 2**29
_READ_BYTES = 2**26
_FEWEST_SAMPLES = 24
_WINDOW = 96
_STRETCHES_PER_POOL = 31
_FEWEST_STEPS_PER_POOL = 400  # Refilling any sooner would cost more than the training.


@dataclass(frozen=True)
class Source:
    """Where examples come from: `load` gives layers for some samples, `shared` hold for all."""

    archive: Archive
    load: Callable[[np.ndarray], Layers]
    shared: Layers
    periodic: bool

    def pool(
        self,
        indices: np.ndarray,
        device: torch.device,
        *,
        cells: int | None = None,
        turn: int = 0,
    ) -> Pool:
        """Samples spread over `indices`, within POOL_BYTES and, if given, this many grid cells.

        On a grid so large that few samples fit, it holds windows of many and not a few whole.
        """
        shape, sample_bytes = self.measure(indices[0])
        grid_cells = math.prod(shape)
        room = min(cells or math.inf, POOL_BYTES // sample_bytes * grid_cells or 4 * _WINDOW**2)
        fitting = max(1, int(room // grid_cells))
        wanted = min(len(indices), _FEWEST_SAMPLES)
        window_cells = math.prod(min(side, _WINDOW) for side in shape)
        if fitting >= wanted or grid_cells < 4 * window_cells:
            chosen = self.archive.spread(indices, fitting, seed=turn)
            return Pool({**self.shared, **self._read(chosen, sample_bytes)}, self.periodic, device)
        # Shared layers are repeated in every window, so leave them half of the room.
        windows = max(4, int(room // window_cells // (1 if cells else 2)))
        chosen = self.archive.spread(indices, min(windows, 4 * _FEWEST_SAMPLES), seed=turn)
        return Pool(self._windows(chosen, windows // len(chosen), turn), False, device)

    def measure(self, index: int) -> tuple[tuple[int, int], int]:
        """One sample's shape in a pool, and its bytes."""
        layers = self.load(np.array([index]))
        shape = Pool({**self.shared, **layers}, self.periodic, CPU.device).shape
        return shape, sum(layer.nbytes for layer in layers.values())

    def _read(self, indices: np.ndarray, sample_bytes: int) -> Batch:
        """Read in blocks, straight into the pool's memory order, so that nothing is held twice."""
        layers: Batch = {}
        block = max(1, _READ_BYTES // sample_bytes)
        for start in range(0, len(indices), block):
            for name, values in self.load(indices[start : start + block]).items():
                part = torch.as_tensor(values)
                if name not in layers:
                    layers[name] = torch.empty(
                        (len(indices), *part.shape[1:]),
                        dtype=part.dtype,
                        memory_format=torch.channels_last,
                    )
                layers[name][start : start + block] = part
        return layers

    def _windows(self, indices: np.ndarray, each: int, turn: int) -> Batch:
        wholes = ({**self.shared, **self.load(sample)} for sample in indices[:, None])
        with seeded(turn):
            parts = [Pool(whole, self.periodic, CPU.device).draw(each, _WINDOW) for whole in wholes]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


class Feed:
    """Batches for `fit`. When the samples outgrow one pool, it is refilled as training goes."""

    def __init__(
        self, source: Source, indices: np.ndarray, recipe: Recipe, device: torch.device
    ) -> None:
        self._source, self._indices, self._recipe, self._device = source, indices, recipe, device
        _, sample_bytes = source.measure(indices[0])
        self._pools_needed = math.ceil(len(indices) * sample_bytes / POOL_BYTES)
        self._held: dict[tuple[int, int], Pool] = {}

    def for_recipe(self, recipe: Recipe) -> "Feed":
        """A feed for another training, which shares this one's pool."""
        other = copy.copy(self)
        other._recipe = recipe
        return other

    def pool_at(self, step: int) -> Pool:
        steps = self._recipe.steps
        turns = max(1, min(self._pools_needed, len(self._indices), steps // _FEWEST_STEPS_PER_POOL))
        turn = step * turns // steps
        if (turn, turns) not in self._held:
            self._held.clear()
            # Each turn has stretches of its own from all over the period, so none is seen twice.
            count = len(self._indices)
            stretches = np.arange(count) * min(count, _STRETCHES_PER_POOL * turns) // count
            share = self._indices[stretches % turns == turn]
            self._held[turn, turns] = self._source.pool(share, self._device, turn=turn)
        return self._held[turn, turns]

    def __call__(self, step: int, size: int) -> Batch:
        return self.pool_at(step).draw(size, self._recipe.crop)
