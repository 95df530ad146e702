"""Applying a network to grids of any size, in tiles that leave no seams."""

import math
from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.engine import Engine
from fieldsift.networks.layers import GridNetwork

TILE = 384


def apply_tiled(network: GridNetwork, inputs: Tensor, engine: Engine, tile: int = TILE) -> Tensor:
    """The network's fp32 output for (n, c, y, x), on the CPU, the same whatever the tile size.

    The network must be on the engine's device. Tiles shrink if the device runs out of memory.
    """
    while True:
        try:
            with engine.exact():
                return _apply(network, inputs, engine.device, tile)
        except torch.OutOfMemoryError:
            if tile <= network.halo:
                raise FieldsiftError(
                    f"Even the smallest tile does not fit on {engine.device}. Use device=cpu."
                ) from None
            tile //= 2


def _apply(network: GridNetwork, inputs: Tensor, device: torch.device, tile: int) -> Tensor:
    rows, columns = inputs.shape[-2:]
    if rows * columns <= tile**2:
        # Passes that fit in a CPU's cache are the fastest there.
        cells = tile**2 // 4 if device.type == "cpu" else tile**2 * 16
        parts = inputs.split(max(1, cells // (rows * columns)))
        return torch.cat([network(part.to(device)).cpu() for part in parts])
    return torch.cat([_apply_to_one(network, one, device, tile) for one in inputs.split(1)])


def _apply_to_one(network: GridNetwork, field: Tensor, device: torch.device, tile: int) -> Tensor:
    rows, columns = field.shape[-2:]
    across = list(_spans(columns, tile, network, wraps=network.periodic))
    pieces = [
        network(field[..., y[:, None], x].to(device))[..., inner_y, inner_x].cpu()
        for (y, inner_y), (x, inner_x) in product(_spans(rows, tile, network, wraps=False), across)
    ]
    bands = [pieces[start : start + len(across)] for start in range(0, len(pieces), len(across))]
    return torch.cat([torch.cat(band, dim=-1) for band in bands], dim=-2)


def _spans(
    length: int, tile: int, network: GridNetwork, wraps: bool
) -> Iterator[tuple[Tensor, slice]]:
    """For each tile on one axis: the input cells with their halo, and the outputs to keep."""
    side = math.ceil(length / math.ceil(length / tile))
    side += -side % network.stride
    for start in range(0, length, side):
        stop = min(start + side, length)
        low, high = start - network.halo, stop + network.halo
        if not wraps:
            low, high = max(low, 0), min(high, length)
        inner = slice((start - low) * network.scale, (stop - low) * network.scale)
        yield torch.arange(low, high) % length, inner
