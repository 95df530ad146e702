"""Warnings for new files: what the model has never seen, and what `reduce` cannot save."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fieldsift.archive import Archive, open_archive
from fieldsift.errors import FieldsiftWarning
from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.transfer.model import TransferModel, times_of

_RANGE_MARGIN = 0.1  # New weather passes old records by a little all the time.
_CELLS_CHECKED_AT_ONCE = 2**21


def warn(message: str) -> None:
    warnings.warn(message, FieldsiftWarning, stacklevel=3)


def warn_of_losses(model: TransferModel, archive: Archive, source: Any) -> None:
    """What is neither written nor rebuilt goes with the originals, should the user delete them."""
    others = {*archive.skipped, *archive.static_names}
    stacked = {
        name for name in others if any(model.variables[d].origin == name for d in model.drop)
    }
    if stacked:  # The model may know only some of their levels.
        levels = open_archive(source, model.reading, variables=sorted(stacked), varying=model.drop)
        others |= set(levels.names)
    if lost := sorted(others - stacked - set(model.variables)):
        warn(f"The model neither keeps nor rebuilds {', '.join(lost)}. Store them yourself.")
    cuts = model.reading.model_dump(include={"latitude", "longitude", "levels"}, exclude_none=True)
    if cuts:
        warn(f"Only the part that the model was trained on is written: {cuts}.")


@dataclass(frozen=True)
class NoveltyWatch:
    """Warns, once for each variable, of times and values unlike those of training."""

    model: TransferModel
    warned: set[str] = field(default_factory=set)

    def check_sample(self, archive: Archive) -> None:
        """So that the caller hears at once, and not only when the lazy result is computed."""
        for cycle, values in times_of(archive.samples).items():
            if unseen := sorted(set(values) - set(self.model.record["times"].get(cycle, values))):
                warn(
                    f"The input has {cycle} that training did not have: "
                    f"{', '.join(map(str, unseen))}. Estimates there may be worse than on the test."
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
