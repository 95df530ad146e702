"""Which coarse sample goes with which fine one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldsift.archive import Samples
from fieldsift.errors import FieldsiftError

_LISTED = 3


@dataclass(frozen=True)
class Matches:
    """Sample `coarse[i]` goes with sample `fine[i]`. `notes` tell what was left out."""

    coarse: np.ndarray
    fine: np.ndarray
    notes: tuple[str, ...]


def match_samples(coarse: Samples, fine: Samples, leads: Sequence[float] | None) -> Matches:
    """Pair by valid time, and by member and level where both sides have them."""
    for side, samples in (("The coarse source", coarse), ("The input", fine)):
        if samples.ticks is None:
            raise FieldsiftError(
                f"{side} has no dates to pair by. If its time axis holds only leads, as "
                "GraphCast's does, give the start: "
                "super_resolution.coarse_read.start=2022-01-01T00."
            )
    if coarse.clock and fine.clock and not coarse.clock.agrees_with(fine.clock):
        raise FieldsiftError(
            f"The coarse source's calendar is {coarse.clock.calendar}, and the input's "
            f"{fine.clock.calendar}. Convert one, as with xarray's convert_calendar."
        )
    wanted = _at_leads(coarse, leads)
    coarse_keys, fine_keys = _keys(coarse, fine), _keys(fine, coarse)
    by_key = defaultdict(list)
    for index, key in enumerate(fine_keys):
        by_key[key].append(index)
    paired = np.array([index for index in wanted if coarse_keys[index] in by_key], int)
    if not len(paired):
        raise FieldsiftError(
            f"No valid time is in both sources: the coarse one runs {_span(coarse, wanted)}, and "
            f"the input {_span(fine, np.arange(len(fine_keys)))}. Check the periods, "
            "super_resolution.lead and super_resolution.coarse_read.start."
        )
    partners = np.array([_partner(coarse, i, fine, by_key[coarse_keys[i]]) for i in paired])
    order = np.argsort(partners, kind="stable")
    notes = (
        *_unpaired("coarse", coarse, wanted, paired),
        *_unpaired("fine", fine, np.arange(len(fine_keys)), partners),
    )
    return Matches(paired[order], partners[order], notes)


def list_hours(hours: Sequence[float] | np.ndarray) -> str:
    """As in `6, 12, 18, ..., 240 h`."""
    words = [f"{hour:g}" for hour in hours]
    return ", ".join(words if len(words) <= 6 else [*words[:_LISTED], "...", words[-1]]) + " h"


def _at_leads(samples: Samples, leads: Sequence[float] | None) -> np.ndarray:
    if not leads:
        return np.arange(len(samples))
    held = np.unique([] if samples.lead is None else samples.lead)
    if absent := sorted(set(leads) - set(held.tolist())):
        raise FieldsiftError(
            f"super_resolution.lead asks for {list_hours(absent)}, but the coarse source has "
            f"{list_hours(held) if len(held) else 'no leads'}."
        )
    return np.flatnonzero(np.isin(samples.lead, leads))  # type: ignore[arg-type]


def _keys(samples: Samples, other: Samples) -> list[tuple[object, ...]]:
    columns = [samples.ticks]
    if samples.level is not None and other.level is not None:
        columns.append(samples.level)
    # Every member of an ensemble goes with a truth that has none.
    if all(each.member is not None and len(set(each.member)) > 1 for each in (samples, other)):
        columns.append(samples.member)
    return list(zip(*(np.asarray(column).tolist() for column in columns), strict=True))


def _partner(coarse: Samples, index: int, fine: Samples, candidates: list[int]) -> int:
    """Among fine forecasts for one time: that of the same lead, or else the freshest."""
    if fine.lead is None or len(candidates) == 1:
        return candidates[0]
    leads = fine.lead[candidates]
    if coarse.lead is not None and coarse.lead[index] in leads:
        return candidates[np.argmax(leads == coarse.lead[index])]
    return candidates[leads.argmin()]


def _span(samples: Samples, indices: np.ndarray) -> str:
    assert samples.ticks is not None
    first, last = indices[np.argsort(samples.ticks[indices], kind="stable")[[0, -1]]]
    return f"from {samples.label(first)} to {samples.label(last)}"


def _unpaired(side: str, samples: Samples, offered: np.ndarray, used: np.ndarray) -> list[str]:
    left = np.setdiff1d(offered, used)
    if not len(left):
        return []
    examples = "; ".join(samples.label(index) for index in left[:_LISTED])
    return [
        f"{len(left):,} of {len(offered):,} {side} samples have no partner and are left out: "
        f"{examples}{'; ...' if len(left) > _LISTED else '.'}"
    ]
