"""A trained `Rebuilder` as its callers see it: physical fields in, physical fields out."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fieldsift.archive import Samples
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import Engine
from fieldsift.fitting.rebuilder import Rebuilder
from fieldsift.fitting.tiling import TILE, apply_tiled


@dataclass(frozen=True)
class NetworkEstimator:
    """`kept` arguments have shape (n, len(keep), y, x), for the `indices` of `samples`."""

    rebuilder: Rebuilder
    encoding: Encoding
    keep: tuple[str, ...]
    drop: tuple[str, ...]

    def inputs(self, kept: np.ndarray, samples: Samples, indices: np.ndarray) -> Tensor:
        """What `rebuilder.network` takes."""
        return self._inputs(kept, samples, indices, self.encoding.base(samples, indices))

    def __call__(
        self,
        kept: np.ndarray,
        samples: Samples,
        indices: np.ndarray,
        engine: Engine,
        tile: int = TILE,
    ) -> np.ndarray:
        """(n, len(drop), y, x), not yet held to the quantities' limits."""
        base = self.encoding.base(samples, indices)
        # A copy, because threads share this estimator and a network keeps state during a call.
        network = engine.place(copy.deepcopy(self.rebuilder.network))
        output = apply_tiled(network, self._inputs(kept, samples, indices, base), engine, tile)
        return self.encoding.physical(self.rebuilder.anomalies(output).numpy(), self.drop, base)

    def _inputs(
        self, kept: np.ndarray, samples: Samples, indices: np.ndarray, base: np.ndarray
    ) -> Tensor:
        encoding = self.encoding
        anomalies = encoding.anomalies(kept, self.keep, base)
        layers = (anomalies, encoding.fixed, encoding.timed(samples, indices, base))
        return self.rebuilder.inputs(*map(torch.from_numpy, layers))
