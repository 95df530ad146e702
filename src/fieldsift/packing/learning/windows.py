"""Cut a sample of chunks into windows that are quick to code."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldsift.packing.codec.series import Series

_FEWEST_STEPS, _FEWEST_ROWS, _FEWEST_COLUMNS = 8, 48, 256
GOLDEN = 0.618  # Its multiples spread evenly around a circle, however many there are.


def cut_windows(chunks: Sequence[Sequence[Series]], sizes: Sequence[int]) -> list[list[Series]]:
    """A window of about each of these numbers of cells, from each chunk in turn."""
    windows = []
    for number, cells in enumerate(sizes):
        turn, position = divmod(number, len(chunks))
        whole = np.array(chunks[position][0].values.shape)
        shape = _window_shape(whole.tolist(), cells)
        counts = -(-whole // shape)
        chosen = int((GOLDEN * turn + position / len(chunks)) % 1 * counts.prod())
        corner = (
            np.unravel_index(chosen, counts, "F") * (whole - shape) // np.maximum(counts - 1, 1)
        )
        windows.append([_cut(series, corner.tolist(), shape) for series in chunks[position]])
    return windows


def fullest_window(series: Series, cells: int) -> Series:
    """Around the cells that are coded at all."""
    shape = _window_shape(series.values.shape, cells)
    coded, corner = ~series.skipped, []
    for axis, size in enumerate(shape):
        counts = np.convolve(coded.sum(axis=tuple({0, 1, 2} - {axis})), np.ones(size), "valid")
        fullest = np.flatnonzero(counts == counts.max())
        corner.append(int(fullest[fullest.size // 3]))
        coded = coded.take(range(corner[-1], corner[-1] + size), axis)
    return _cut(series, corner, shape)


def _window_shape(whole: Sequence[int], cells: int) -> tuple[int, int, int]:
    """Steps are cut first: a predictor that has seen only a part of the grid does worse."""
    steps, rows, columns = whole
    steps = min(steps, max(cells // (rows * columns), _FEWEST_STEPS))
    if steps * rows * columns > 2 * cells:
        rows = min(rows, max(cells // (steps * columns), _FEWEST_ROWS))
        columns = min(columns, max(cells // (steps * rows), _FEWEST_COLUMNS))
    return steps, rows, columns


def _cut(series: Series, corner: Sequence[int], shape: Sequence[int]) -> Series:
    part = tuple(slice(start, start + size) for start, size in zip(corner, shape, strict=True))
    top, left, rows, columns = series.place
    place = top + corner[1], left + corner[2], rows, columns
    return replace(series, values=series.values[part], skipped=series.skipped[part], place=place)
