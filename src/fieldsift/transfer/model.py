"""A trained transfer model: everything needed to rebuild the dropped variables, in one object."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from fieldsift.archive import Archive, Grid, ReadOptions, Samples, Statistics, Variable
from fieldsift.fitting.checkpoint import Checkpoint
from fieldsift.fitting.context import Clock, hours_matter
from fieldsift.fitting.encoding import Encoding
from fieldsift.fitting.engine import CPU, Engine
from fieldsift.fitting.estimating import NetworkEstimator
from fieldsift.fitting.rebuilder import Rebuilder
from fieldsift.fitting.recipe import Design
from fieldsift.fitting.tiling import TILE
from fieldsift.transfer.mixing import ESTIMATORS, Estimator, Shares, mix, only
from fieldsift.transfer.regression import Regression, predictors

KIND = "transfer"


@dataclass(frozen=True)
class TransferModel:
    """Rebuilds `drop` from `keep`, each variable with its own `shares` of the estimators.

    `kept` arguments are physical values of shape (n, len(keep), y, x), NaN where missing, for the
    `indices` of `samples`. `record` says how the model was trained and how it scored.
    """

    keep: tuple[str, ...]
    drop: tuple[str, ...]
    variables: Mapping[str, Variable]
    static_names: tuple[str, ...]
    reading: ReadOptions
    encoding: Encoding
    design: Design
    rebuilder: Rebuilder
    regression: Regression
    shares: Mapping[str, Shares]
    record: Mapping[str, Any] = field(default_factory=dict)

    @property
    def grid(self) -> Grid:
        return self.encoding.grid

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.rebuilder.parameters())

    @cached_property
    def input_names(self) -> tuple[str | None, ...]:
        """The variable behind each channel of `inputs`; None for free context."""
        owners = self.encoding.statistics.owners(self.keep)
        named = (*(self.keep[owner] for owner in owners), *self.static_names)
        free = self.encoding.context_channels - len(self.static_names)
        return named + (None,) * free

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """The variable behind each of the network's outputs. An angle has two."""
        return tuple(self.drop[owner] for owner in self.encoding.statistics.owners(self.drop))

    def inputs(self, kept: np.ndarray, samples: Samples, indices: np.ndarray) -> Tensor:
        """What `rebuilder.network` takes."""
        return self._by_network.inputs(kept, samples, indices)

    def predictors(self, kept: np.ndarray, samples: Samples, indices: np.ndarray) -> Tensor:
        """What `regression` takes."""
        encoding = baseline_encoding(self.encoding)
        anomalies = encoding.anomalies(kept, self.keep, encoding.base(samples, indices))
        return regression_predictors(encoding, anomalies, samples, indices)

    def rebuild(self, archive: Archive, indices: np.ndarray, engine: Engine = CPU) -> np.ndarray:
        """`estimate`, reading the kept variables from an archive."""
        return self.estimate(archive.read(indices, self.keep), archive.samples, indices, engine)

    def estimate(
        self,
        kept: np.ndarray,
        samples: Samples,
        indices: np.ndarray,
        engine: Engine = CPU,
        *,
        by: Estimator | None = None,
        tile: int = TILE,
    ) -> np.ndarray:
        """Physical (n, len(drop), y, x), within each quantity's inherent limits.

        Cells never present in training are NaN. `by` forces one estimator on all variables.
        """
        shares = dict.fromkeys(self.drop, only(by)) if by else self.shares
        needed = {each for mixed in shares.values() for each, share in mixed.items() if share}
        parts = self.parts(kept, samples, indices, engine, needed=needed, tile=tile)
        fields = [
            mix({each: parts[each][:, i] for each in needed}, shares[name], self.variables[name])
            for i, name in enumerate(self.drop)
        ]
        return np.stack(fields, axis=1)

    def parts(
        self,
        kept: np.ndarray,
        samples: Samples,
        indices: np.ndarray,
        engine: Engine = CPU,
        *,
        needed: Collection[Estimator] = ESTIMATORS,
        tile: int = TILE,
    ) -> dict[Estimator, np.ndarray]:
        """Each estimator's own physical values, before mixing and before limits."""
        statistics = self.encoding.statistics
        estimators = {
            "network": lambda: self._by_network(kept, samples, indices, engine, tile),
            "regression": lambda: self._by_regression(kept, samples, indices),
            "climatology": lambda: statistics.climatology(samples, indices, self.drop),
        }
        valid = statistics.valid(self.drop)
        return {each: np.where(valid, estimators[each](), np.float32("nan")) for each in needed}

    @property
    def _by_network(self) -> NetworkEstimator:
        return NetworkEstimator(self.rebuilder, self.encoding, self.keep, self.drop)

    def _by_regression(self, kept: np.ndarray, samples: Samples, indices: np.ndarray) -> np.ndarray:
        encoding = baseline_encoding(self.encoding)
        output = self.regression(self.predictors(kept, samples, indices))
        return encoding.physical(output.numpy(), self.drop, encoding.base(samples, indices))

    def to_checkpoint(self) -> Checkpoint:
        encoding = self.encoding
        description = {
            "names": encoding.names,
            "keep": self.keep,
            "drop": self.drop,
            "static": self.static_names,
            "variables": {name: each.to_dict() for name, each in self.variables.items()},
            "grid": self.grid.to_dict(),
            "reading": self.reading.model_dump(mode="json"),
            "scaling": encoding.scaling,
            "free_context": encoding.free_context,
            "climatology": encoding.climatology,
            "clock": asdict(encoding.clock),
            "design": self.design.model_dump(),
            "shares": dict(self.shares),
            "record": dict(self.record),
        }
        coefficients = self.regression.coefficients.half().numpy()
        arrays = xr.Dataset(
            {
                "static": (("field", "y", "x"), encoding.static),
                "regression": (("output", "predictor", "block_y", "block_x"), coefficients),
            }
        )
        datasets = {"statistics": encoding.statistics.dataset, "arrays": arrays}
        return Checkpoint(KIND, description, self.rebuilder.state_dict(), datasets)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "TransferModel":
        described, weights = checkpoint.description, checkpoint.weights
        arrays = checkpoint.datasets["arrays"]
        encoding = Encoding(
            Statistics(checkpoint.datasets["statistics"]),
            tuple(described["names"]),
            Grid.from_dict(described["grid"]),
            arrays["static"].values,
            Clock(**described["clock"]),
            described["scaling"],
            described["free_context"],
            described["climatology"],
        )
        keep, drop = tuple(described["keep"]), tuple(described["drop"])
        design = Design(**described["design"])
        rebuilder = Rebuilder.of(design, encoding, keep, drop, weights["spread"])
        rebuilder.load_state_dict(weights)
        return cls(
            keep,
            drop,
            {name: Variable.from_dict(each) for name, each in described["variables"].items()},
            tuple(described["static"]),
            ReadOptions(**described["reading"]),
            encoding,
            design,
            rebuilder.eval(),
            Regression(torch.from_numpy(arrays["regression"].values).float()),
            described["shares"],
            described["record"],
        )

    @classmethod
    def load(cls, model: "ModelLike") -> "TransferModel":
        """From a checkpoint's path, a checkpoint, or a model that is already loaded."""
        if isinstance(model, TransferModel):
            return model
        return cls.from_checkpoint(Checkpoint.of(model, KIND))


ModelLike = str | Path | Checkpoint | TransferModel


def baseline_encoding(encoding: Encoding) -> Encoding:
    """The regression starts from climatology even where the network does not.

    Within one cell and season the Sun is merely a trend, which must not run on through the year.
    """
    clock = replace(encoding.clock, held=True)
    return replace(encoding, clock=clock, scaling="global", climatology=True)


def regression_predictors(
    encoding: Encoding, kept_anomalies: np.ndarray, samples: Samples, indices: np.ndarray
) -> Tensor:
    context = torch.from_numpy(encoding.timed(samples, indices, encoding.base(samples, indices)))
    return predictors(torch.from_numpy(kept_anomalies), context, encoding.grid.periodic)


def times_of(samples: Samples) -> dict[str, list[int]]:
    """The months and levels that occur, and the hours unless steps are too long for those."""
    hours = samples.hour if hours_matter(samples) else None
    found = {"months": samples.month, "hours": hours, "levels": samples.level}
    return {key: np.unique(each).tolist() for key, each in found.items() if each is not None}
