"""Warnings for new files that are unlike those of training."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from fieldsift.archive import Archive
from fieldsift.errors import FieldsiftWarning
from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.transfer.model import TransferModel, times_of

_RANGE_MARGIN = 0.1  # New weather passes old records by a little all the time.
_CELLS_CHECKED_AT_ONCE = 2**21


def warn(message: str) -> None:
    warnings.warn(message, FieldsiftWarning, stacklevel=3)


@dataclass(frozen=True)
class NoveltyWatch:
    """Warns, once for each variable, of times and values unlike those of training."""

    model: TransferModel
    warned: set[str] = field(default_factory=set)

    def check_sample(self, archive: Archive) -> None:
        """So that the caller hears at once, and not only when the lazy result is computed."""
        known, found = self.model.record["times"], times_of(archive.samples)
        for kind, values in found.items():
            if unseen := sorted(set(values) - set(known.get(kind, values))):
                warn(
                    f"The input has {kind} that training did not have: "
                    f"{', '.join(map(str, unseen))}. Estimates there may be worse than on the test."
                )
        steps_differ = "months" in known and ("hours" in known) != ("hours" in found)
        if steps_differ and (hours := archive.samples.step_hours):
            warn(
                f"The input's steps are {hours:g} hours apart, far from those of training. "
                "Means over another period than in training are not rebuilt well."
            )
        sample = bounded(archive, np.arange(len(archive)), _CELLS_CHECKED_AT_ONCE, fewest=1)
        for block in blocks(archive, sample):
            self.check(archive.read(block, self.model.keep))

    def check(self, kept: np.ndarray) -> None:
        for name, values in zip(self.model.keep, kept.swapaxes(0, 1), strict=True):
            variable = self.model.variables[name]
            low, high = self.model.encoding.statistics.range(name)
            excess = np.maximum(low - values, values - high)
            outside = excess > _RANGE_MARGIN * (high - low)
            if outside.any() and name not in self.warned and not variable.is_angle:
                self.warned.add(name)
                furthest = values.flat[np.nanargmax(excess)]
                warn(
                    f"{name} reaches {furthest:.4g}, outside the training range of {low:.4g} to "
                    f"{high:.4g}. Estimates there may be far worse than the test error."
                )
