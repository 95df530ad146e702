"""What `reduce` does not write and `reconstruct` cannot rebuild: it goes with the originals."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fieldsift.archive import Archive, open_archive
from fieldsift.archive.choosing import NOT_ASKED
from fieldsift.transfer.model import TransferModel


def omissions(model: TransferModel, kept: Archive, source: Any) -> Iterator[str]:
    """A sentence for each kind of loss. `kept` is `source`, opened for the kept variables."""
    unasked = _unasked_fields(model, kept, source)
    others = {*unasked, *kept.skipped, *kept.static_names} - _stacked(model)
    if lost := sorted(others - set(model.variables)) + _altered_static_fields(model, kept):
        yield f"The model neither keeps nor rebuilds {', '.join(lost)}. Store them yourself."
    if longer := _outlasting_fields(model, source, sorted(unasked.intersection(model.drop))):
        yield (
            f"{', '.join(longer)} cannot be rebuilt at the steps that a kept variable lacks. "
            "Store those steps yourself."
        )
    cuts = model.reading.model_dump(include={"latitude", "longitude", "levels"}, exclude_none=True)
    if cuts:
        yield f"Only the part that the model was trained on is written: {cuts}."


def _stacked(model: TransferModel) -> set[str]:
    """The user's names of the fields whose levels or members are dropped variables."""
    return {origin for name in model.drop if (origin := model.variables[name].origin)}


def _unasked_fields(model: TransferModel, kept: Archive, source: Any) -> set[str]:
    """The other varying fields, level by level, since the model may know only some levels."""
    names = {name for name, reason in kept.skipped.items() if reason == NOT_ASKED}
    if stacked := names & _stacked(model):
        levels = open_archive(source, model.reading, variables=sorted(stacked), varying=model.drop)
        names = names - stacked | set(levels.names)
    return names


def _altered_static_fields(model: TransferModel, kept: Archive) -> list[str]:
    """Such as a snow depth that was zero throughout training."""
    maps = dict(zip(kept.static_names, kept.static, strict=True))
    return [
        name
        for name, stored in zip(model.static_names, model.encoding.static, strict=True)
        if kept.skipped.get(name) == NOT_ASKED or not _same(maps.get(name, stored), stored)
    ]


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """To within the rounding of 16-bit integers, whose scale differs from file to file."""
    rounding = 1e-4 * np.abs(np.nan_to_num(other)).max()
    return np.allclose(one, other, rtol=0, atol=rounding, equal_nan=True)


def _outlasting_fields(model: TransferModel, source: Any, dropped: list[str]) -> list[str]:
    """Those of `dropped` that have steps which a kept one lacks."""

    def trimmed_beside_the_kept(names: Sequence[str]) -> list[str]:
        both = (*model.keep, *names)
        archive = open_archive(source, model.reading, variables=both, varying=both)
        return [name for name in names if name in archive.compromises.trimmed]

    # Opening them together is quick, but one may be trimmed merely by another dropped one.
    suspects = trimmed_beside_the_kept(dropped) if dropped else []
    return [name for name in suspects if trimmed_beside_the_kept([name])]
