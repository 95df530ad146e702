"""Examples held on the device, and random crops of them."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

Batch = dict[str, Tensor]
Layers = Mapping[str, np.ndarray | Tensor]


class Pool:
    """Named layers of shape (n, channels, y, x) that are cropped together.

    A layer with n = 1 is shared by all examples. A layer may be a whole multiple finer than the
    coarsest one, in whose cells crops are measured.
    """

    def __init__(self, layers: Layers, periodic: bool, device: torch.device) -> None:
        # Channels last: a cell is one contiguous row, so a crop is a single index_select.
        self._cells = {
            name: torch.as_tensor(layer).to(device).permute(0, 2, 3, 1).contiguous()
            for name, layer in layers.items()
        }
        self.periodic, self.device = periodic, device
        self.shape = min((layer.shape[1], layer.shape[2]) for layer in self._cells.values())

    def __len__(self) -> int:
        return max(len(layer) for layer in self._cells.values())

    def __getitem__(self, name: str) -> Tensor:
        return self._cells[name].permute(0, 3, 1, 2)

    def draw(self, size: int, crop: int | None) -> Batch:
        """Random examples, whole or as crops that may cross the date line."""
        examples = torch.randint(len(self), (size,), device=self.device)
        rows = self._windows(size, self.shape[0], crop, wraps=False)
        columns = self._windows(size, self.shape[1], crop, wraps=self.periodic)
        return {
            name: self._gather(layer, examples, rows, columns)
            for name, layer in self._cells.items()
        }

    def batches(self, cells: int = 2**16) -> Iterator[Batch]:
        """Every example once, whole and in order, about `cells` grid cells at a time."""
        size = max(1, cells // (self.shape[0] * self.shape[1]))
        for start in range(0, len(self), size):
            yield {
                name: self[name].expand(len(self), -1, -1, -1)[start : start + size]
                for name in self._cells
            }

    def _windows(self, count: int, length: int, crop: int | None, wraps: bool) -> Tensor:
        side = min(crop or length, length)
        offsets = torch.arange(side, device=self.device)
        if wraps and side < length:
            return (torch.randint(length, (count, 1), device=self.device) + offsets) % length
        # Overshooting, then clamping, keeps cells at the edges from being drawn too seldom.
        starts = torch.randint(-(side // 2), length - side // 2, (count, 1), device=self.device)
        return starts.clamp(0, length - side) + offsets

    def _gather(self, layer: Tensor, examples: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        count, height, width, channels = layer.shape
        if (scale := height // self.shape[0]) > 1:
            within = torch.arange(scale, device=self.device)
            rows = (rows[..., None] * scale + within).flatten(1)
            columns = (columns[..., None] * scale + within).flatten(1)
        first_rows = (examples % count)[:, None] * height + rows
        cells = first_rows[:, :, None] * width + columns[:, None, :]  # (size, y, x)
        picked = layer.view(count * height * width, channels).index_select(0, cells.flatten())
        return picked.view(*cells.shape, channels).permute(0, 3, 1, 2)
