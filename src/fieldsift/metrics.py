"""Scores in physical units. Blocks of samples add up exactly, and missing cells stay out."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

_SSIM_WINDOW = 7


def difference(estimate: Any, truth: Any, is_angle: bool = False) -> Any:
    """Estimate minus truth, as arrays or tensors; for degrees, the shorter way round."""
    error = estimate - truth
    return (error + 180) % 360 - 180 if is_angle else error


def skill(error: float, baseline_error: float) -> float:
    """1 is perfect, 0 is no better than the baseline. Nothing beats an exact baseline."""
    return 1 - error / baseline_error if baseline_error > 0 else 0.0


@dataclass(frozen=True)
class Scores:
    """`psnr` and `ssim` need a data range, `tail_mae` thresholds; without them they are NaN."""

    mae: float
    rmse: float
    bias: float
    worst: float
    psnr: float
    ssim: float
    tail_mae: float


class Tally:
    """Accumulates the errors of one variable over blocks of shape (n, y, x).

    Means are weighted by the (y, x) `weights`. `tails` are the values below and above which the
    truth counts as extreme.
    """

    def __init__(
        self,
        weights: np.ndarray,
        *,
        is_angle: bool = False,
        data_range: float | None = None,
        tails: tuple[float, float] | None = None,
    ) -> None:
        self._weights, self._is_angle = weights, is_angle
        self._data_range, self._tails = data_range, tails
        self._maps: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(weights.shape))
        self._worst = 0.0

    def add(self, estimate: np.ndarray, truth: np.ndarray) -> None:
        error = difference(estimate.astype(np.float64), truth, self._is_angle)
        present = np.isfinite(error)
        error[~present] = 0
        size = np.abs(error)
        self._worst = max(self._worst, float(size.max(initial=0)))
        statistics = {"count": present, "error": error, "size": size, "square": error**2}
        if self._tails is not None:
            extreme = present & ((truth < self._tails[0]) | (truth > self._tails[1]))
            statistics |= {"tail count": extreme, "tail size": size * extreme}
        if self._data_range and min(truth.shape[1:]) >= _SSIM_WINDOW:
            similarity, whole = _similarity(truth, error, present, self._data_range)
            statistics |= {"window count": whole, "similarity": similarity * whole}
        for name, values in statistics.items():
            self._maps[name] += values.sum(axis=0)

    def scores(self) -> Scores:
        rmse = self._mean("square") ** 0.5
        with np.errstate(divide="ignore"):
            psnr = 20 * np.log10(np.divide(self._data_range or np.nan, rmse))
        return Scores(
            mae=self._mean("size"),
            rmse=rmse,
            bias=self._mean("error"),
            worst=self._worst,
            psnr=float(psnr),
            ssim=self._mean("similarity", "window count"),
            tail_mae=self._mean("tail size", "tail count"),
        )

    def mae_map(self) -> np.ndarray:
        """Each cell's mean absolute error; NaN where it was never present."""
        with np.errstate(invalid="ignore"):
            return self._maps["size"] / self._maps["count"]

    def _mean(self, statistic: str, count: str = "count") -> float:
        weight = float((self._maps[count] * self._weights).sum())
        return float((self._maps[statistic] * self._weights).sum()) / weight if weight else np.nan


def _similarity(
    truth: np.ndarray, error: np.ndarray, present: np.ndarray, data_range: float
) -> tuple[np.ndarray, np.ndarray]:
    """SSIM per cell, and the cells whose window lies inside the grid and has no gap."""
    from scipy.ndimage import minimum_filter
    from skimage.metrics import structural_similarity

    reference = np.where(present, truth, 0).astype(np.float64)
    _, similarity = structural_similarity(
        reference,
        reference + error,
        data_range=data_range,
        win_size=_SSIM_WINDOW,
        channel_axis=0,
        full=True,
    )
    window = (1, _SSIM_WINDOW, _SSIM_WINDOW)
    return similarity, minimum_filter(present, size=window, mode="constant", cval=False)


def power_spectrum(fields: np.ndarray, periodic: bool) -> np.ndarray:
    """Mean power along x at wavenumbers 1, 2, ... for (n, y, x); it sums to the rows' variance.

    Rows that do not close are tapered, and gaps take their row's mean.
    """
    rows = np.ma.masked_invalid(fields.reshape(-1, fields.shape[-1]).astype(np.float64))
    rows = rows[rows.count(axis=1) > 0]
    anomalies = (rows - rows.mean(axis=1, keepdims=True)).filled(0)
    width = fields.shape[-1]
    taper = np.ones(width) if periodic else np.hanning(width + 2)[1:-1]
    power = 2 * np.abs(np.fft.rfft(anomalies * taper)[:, 1:]) ** 2 / (width * (taper**2).sum())
    if width % 2 == 0:
        power[:, -1] /= 2  # The shortest wave has no mirror image.
    return power.sum(axis=0) / max(1, len(power))
