"""Group series into bundles, and choose the shape of each bundle's chunks."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from fieldsift.packing.manifest import BundleEntry, SeriesEntry

CHUNK_VALUES = 4_000_000
_CHUNK_STEPS = (12, 128)
_TILE_CELLS, _TILE_COLUMNS, _FEWEST_TILE_ROWS = 1 << 19, 2048, 64
_BUNDLE_SERIES = 12


def form_bundles(planes: list[tuple[int, ...]], series: list[SeriesEntry]) -> Iterator[BundleEntry]:
    """Series share a bundle when they have one grid and nearly one length."""
    groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for number in sorted(range(len(series)), key=lambda n: (-series[n].steps, series[n].label)):
        steps, plane = series[number].steps, planes[number]
        near = (shape for shape in groups if shape[1:] == plane and 0.9 * shape[0] <= steps)
        groups[next(near, (steps, *plane))].append(number)
    for (steps, rows, columns), members in groups.items():
        for bundle in np.array_split(sorted(members), math.ceil(len(members) / _BUNDLE_SERIES)):
            yield BundleEntry(
                series=bundle.tolist(),
                shape=(steps, rows, columns),
                chunk=_chunk_shape(steps, rows, columns, len(bundle)),
            )


def _chunk_shape(steps: int, rows: int, columns: int, series: int) -> tuple[int, int, int]:
    """Each chunk starts with no past, so long ones predict best; tiles are cut to allow that."""

    def even(length: int, most: float, count: Callable[[int], int] = int) -> int:
        return math.ceil(length / count(math.ceil(length / max(1, int(most)))))

    width = even(columns, _TILE_COLUMNS)
    length = np.clip(CHUNK_VALUES / (series * rows * width), *_CHUNK_STEPS)
    # An even number of chunks keeps two cores busy to the end.
    length = even(steps, length, lambda count: count + (count % 2) * (count > 1))
    height = max(CHUNK_VALUES / (series * length * width), _FEWEST_TILE_ROWS)
    return length, even(rows, min(height, _TILE_CELLS / width)), width
