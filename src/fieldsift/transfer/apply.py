"""Using a trained model on new files: `reduce` them now, `reconstruct` the rest later."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive, open_archive
from fieldsift.errors import FieldsiftError, FieldsiftWarning
from fieldsift.fitting.blocks import blocks, bounded
from fieldsift.fitting.engine import Engine
from fieldsift.transfer.model import ModelLike, TransferModel, times_of
from fieldsift.transfer.wording import NO_BOUND, describe_shares

_RANGE_MARGIN = 0.1  # New weather passes old records by a little all the time.
_CELLS_CHECKED_AT_ONCE = 2**21


def reduce(model: ModelLike, source: Any) -> xr.Dataset:
    """The variables that the model keeps, unchanged and lazy, with their coordinates.

    Anything that `reconstruct` would later refuse is refused now, while the originals exist.
    """
    model = TransferModel.load(model)
    archive = open_kept(model, source)
    _RangeWatch(model).check_sample(archive)
    _warn_of_losses(model, archive)
    return archive.to_dataset(model.keep).assign_attrs(
        fieldsift_dropped=" ".join(model.drop),
        fieldsift_comment=f"`fieldsift reconstruct` estimates the dropped variables. {NO_BOUND}",
    )


def reconstruct(model: ModelLike, source: Any, device: str = "auto") -> xr.Dataset:
    """Lazy estimates of the dropped variables, in the layout of `source`.

    Each variable's attributes mark it as an estimate, and give its error on the test split.
    """
    model = TransferModel.load(model)
    archive = open_kept(model, source)
    watch = _RangeWatch(model)
    watch.check_sample(archive)
    return archive.derive(
        _Estimates(model, archive, Engine.choose(device), watch),
        {name: model.variables[name] for name in model.drop},
        attrs={name: _estimate_attributes(model, name) for name in model.drop},
    )


def open_kept(model: TransferModel, source: Any, also: Sequence[str] = ()) -> Archive:
    """The kept variables of `source`, and `also` these, if they are as in training."""
    names = (*model.keep, *also)
    try:
        archive = open_archive(source, model.reading, variables=names, varying=names)
    except FieldsiftError as error:
        raise FieldsiftError(f"{error}\nThe model needs {', '.join(names)}.") from error
    for name in names:
        if conflict := model.variables[name].conflict(archive.variables[name]):
            raise FieldsiftError(f"The input's {name} is not as in training: {conflict}.")
    if difference := model.grid.difference(archive.grid):
        raise FieldsiftError(f"The input is not on the model's grid: {difference}.")
    if model.record["times"] and archive.samples.month is None:
        raise FieldsiftError("The model needs each field's date and time, and the input has none.")
    return archive


def _warn_of_losses(model: TransferModel, archive: Archive) -> None:
    """What is neither written nor rebuilt goes with the originals, should the user delete them."""
    rebuilt = {model.variables[name].origin for name in model.drop} | set(model.variables)
    if lost := sorted({*archive.skipped, *archive.static_names} - rebuilt):
        _warn(f"The model neither keeps nor rebuilds {', '.join(lost)}. Store them yourself.")
    cuts = model.reading.model_dump(include={"latitude", "longitude", "levels"}, exclude_none=True)
    if cuts:
        _warn(f"Only the part that the model was trained on is written: {cuts}.")


def _warn(message: str) -> None:
    warnings.warn(message, FieldsiftWarning, stacklevel=3)


@dataclass(frozen=True)
class _RangeWatch:
    """Warns, once for each variable, of values well outside those seen in training."""

    model: TransferModel
    warned: set[str] = field(default_factory=set)

    def check_sample(self, archive: Archive) -> None:
        """So that the caller hears at once, and not only when the lazy result is computed."""
        for cycle, values in times_of(archive.samples).items():
            if unseen := sorted(set(values) - set(self.model.record["times"].get(cycle, values))):
                _warn(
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
                _warn(
                    f"{name} reaches {furthest:.4g}, outside the training range of {low:.4g} to "
                    f"{high:.4g}. Estimates there may be far worse than the test error."
                )


@dataclass(frozen=True)
class _Estimates:
    model: TransferModel
    archive: Archive
    engine: Engine
    watch: _RangeWatch

    def __call__(self, indices: np.ndarray) -> np.ndarray:
        parts = []
        for block in blocks(self.archive, indices):
            kept = self.archive.read(block, self.model.keep)
            self.watch.check(kept)
            parts.append(self.model.estimate(kept, self.archive.samples, block, self.engine))
        return np.concatenate(parts)


def _estimate_attributes(model: TransferModel, name: str) -> dict[str, Any]:
    """Levels of one field return as one variable, with attributes such as `test_mae_t850`."""
    origin = model.variables[name].origin or name
    family = [each for each in model.drop if (model.variables[each].origin or each) == origin]
    attrs = {
        "comment": f"An estimate by fieldsift, not the original data. {NO_BOUND}",
        "estimated_from": " ".join(model.keep),
    }
    for member in family:
        suffix = f"_{member}" if len(family) > 1 else ""
        scores = model.record.get("test", {}).get(member, {})
        attrs[f"estimated_by{suffix}"] = describe_shares(model.shares[member])
        attrs |= {f"test_{metric}{suffix}": score for metric, score in scores.items()}
    return attrs
