"""Compress one part of an archive in every way, and score what comes back."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from fieldsift.archive import Archive
from fieldsift.metrics import Tally, difference
from fieldsift.packing.comparison.peers import PEERS
from fieldsift.packing.comparison.trials import Outcome, PeerError, run_ours, run_peer
from fieldsift.packing.reader import THREADS
from fieldsift.progress import track

OURS = "fieldsift pack"


@dataclass(frozen=True)
class Point:
    """One method at one setting. Errors are shares of each variable's standard deviation."""

    method: str
    bound: float | None  # in percent, if the method holds one
    bits: float  # per value
    sizes: list[int]
    worst: float  # over all variables
    rmse: float  # the mean over variables, as is the next
    ssim: float
    encode_speed: float | None  # MB of float32 per second of processor time
    decode_speed: float | None
    variables: dict[str, dict[str, float]]  # `rmse` and `worst` in physical units


@dataclass
class Study:
    archive: Archive
    indices: np.ndarray
    bounds: Sequence[float]
    points: list[Point] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.bounds = sorted(set(self.bounds))
        self.values = np.ascontiguousarray(self.archive.read(self.indices).swapaxes(0, 1))
        finite = [values[np.isfinite(values)].astype(np.float64) for values in self.values]
        # A variable that is constant here has no scale of its own.
        self.deviations = np.array([(v.std() if v.size else 0) or 1 for v in finite])
        self._ranges = [float(np.ptp(v)) if v.size else 0 for v in finite]
        self._maps: dict[str, np.ndarray] = {}

    @property
    def middle_bound(self) -> float:
        return self.bounds[len(self.bounds) // 2]

    def add_codecs(self) -> None:
        shares = np.outer(self.bounds, self.deviations) / 100
        for bound, row in track(list(zip(self.bounds, shares, strict=True)), OURS):
            self.add(OURS, run_ours(self.values, row.tolist()), bound)

        def attempt(name: str) -> list[Outcome] | PeerError:
            try:
                return run_peer(name, self.values, shares if PEERS[name].bounded else shares[:1])
            except PeerError as error:
                return error

        with ThreadPoolExecutor(THREADS) as pool:  # Each peer has a process of its own.
            results = track(pool.map(attempt, PEERS), "Other codecs", len(PEERS))
            for (name, peer), outcomes in zip(PEERS.items(), results, strict=True):
                if isinstance(outcomes, PeerError):
                    self.failures[name] = str(outcomes)
                    continue
                for bound, outcome in zip(self.bounds, outcomes, strict=False):
                    self.add(name, outcome, bound if peer.bounded else None)

    def add(self, method: str, outcome: Outcome, bound: float | None = None) -> None:
        scores, errors = {}, []
        for name, truth, restored, extent in zip(
            self.archive.names, self.values, outcome.restored, self._ranges, strict=True
        ):
            is_angle = self.archive.variables[name].is_angle
            tally = Tally(self.archive.grid.area_weights, is_angle=is_angle, data_range=extent)
            tally.add(restored, truth)
            scores[name] = tally.scores()
            errors.append(difference(restored[-1], truth[-1], is_angle))
        if bound in (None, self.middle_bound):
            self._maps[method] = np.array(errors, np.float32)
        worst, rmse, ssim = np.ma.masked_invalid(
            [(s.worst, s.rmse, s.ssim) for s in scores.values()]
        ).T
        encode_speed, decode_speed = (
            self.values.nbytes / 1e6 / seconds if seconds else None for seconds in outcome[2:]
        )
        self.points.append(
            Point(
                method=method,
                bound=bound,
                bits=8 * float(outcome.sizes.sum()) / self.values.size,
                sizes=outcome.sizes.tolist(),
                worst=_number((worst / self.deviations).max()),
                rmse=_number((rmse / self.deviations).mean()),
                ssim=_number(ssim.mean()),
                encode_speed=encode_speed,
                decode_speed=decode_speed,
                variables={name: {"rmse": s.rmse, "worst": s.worst} for name, s in scores.items()},
            )
        )

    def to_dict(self) -> dict[str, Any]:
        labels = [self.archive.samples.label(int(index)) for index in self.indices[[0, -1]]]
        return {
            "samples": len(self.indices),
            "archive_samples": len(self.archive),
            "period": labels,
            "values": self.values.size,
            "middle_bound": self.middle_bound,
            "deviations": dict(zip(self.archive.names, self.deviations.tolist(), strict=True)),
            "points": [asdict(point) for point in self.points],
            "failures": self.failures,
        }

    def error_maps(self) -> xr.Dataset:
        """The last sample and each method's error in it, on the canonical grid."""
        maps = {"truth": self.values[:, -1], **self._maps}
        return xr.Dataset({name: (("field", "y", "x"), values) for name, values in maps.items()})


def _number(value: Any) -> float:
    return float(np.ma.filled(value, np.nan))
