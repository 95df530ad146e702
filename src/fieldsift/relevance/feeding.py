"""Field-to-field relevance: how much each input feeds each rebuilt variable, and where.

The sum of one input's relevance map is the derivative of the explained cell along that input. So
one forward-mode pass gives that sum for every output cell at once, where propagation would need
a pass for each cell.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fieldsift.archive import Archive, Grid
from fieldsift.fitting.blocks import blocks
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.progress import track
from fieldsift.relevance.selectors import physical
from fieldsift.relevance.subject import Subject

_MAP_VALUES = 2**23
_SOURCES_AT_ONCE, _TILE = 6, 192


@dataclass(frozen=True)
class Feeding:
    """The mean magnitude of each source's net relevance, in each target's units.

    `table` (targets, sources) is the area mean. `maps` (targets, sources, y, x) lie on `grid`,
    which is coarser than the model's if they would be too large.
    """

    targets: tuple[str, ...]
    sources: tuple[str, ...]
    table: np.ndarray
    maps: np.ndarray
    grid: Grid
    count: int

    @property
    def shares(self) -> np.ndarray:
        """Each row adds up to one, or is NaN if nothing feeds that target."""
        return np.ma.divide(self.table, self.table.sum(axis=1, keepdims=True)).filled(np.nan)


def field_to_field(subjects: Sequence[Subject], archive: Archive, indices: np.ndarray) -> Feeding:
    """For variables of one model."""
    subjects = [replace(subject, dtype=torch.float32) for subject in subjects]
    targets, sources = tuple(each.name for each in subjects), subjects[0].sources
    pairs, shape = (len(targets), len(sources)), archive.grid.shape
    factor = min(math.ceil(math.sqrt(math.prod(pairs + shape) / _MAP_VALUES)), *shape)
    grid = archive.grid.coarsen(factor) if factor > 1 else archive.grid
    valid = torch.from_numpy(np.stack([subject.valid for subject in subjects])).float()
    weights = valid * torch.tensor(archive.grid.area_weights)
    table, maps = torch.zeros(pairs), torch.zeros(pairs + grid.shape)
    for block in track(list(blocks(archive, indices)), "Field-to-field relevance"):
        for source, net in enumerate(net_relevance(subjects, archive, block)):
            sizes = net.abs().sum(dim=0).float() * valid / len(indices)
            table[:, source] += (sizes * weights).sum(dim=(1, 2))
            maps[:, source] += functional.avg_pool2d(sizes, factor)
    table /= weights.sum(dim=(1, 2))[:, None]
    maps /= functional.avg_pool2d(valid, factor)[:, None]
    return Feeding(targets, sources, table.numpy(), maps.numpy(), grid, len(indices))


def net_relevance(
    subjects: Sequence[Subject], archive: Archive, indices: np.ndarray
) -> Iterator[Tensor]:
    """For each source, (n, subjects, y, x): the sum of its map, if that cell were explained."""
    first = subjects[0]
    model = first.model
    inputs = model.inputs(archive.read(indices, model.keep), archive.samples, indices)
    output = apply_tiled(first.network, inputs, first.engine)
    # A copy of each, so that its per-cell coefficients do not stay in memory.
    slopes = [_slope(replace(each), archive, indices, inputs, output) for each in subjects]
    for source, change in enumerate(_network_changes(first, inputs)):
        channels = (first.owners == source).nonzero()[:, 0].tolist()
        nets = []
        for each, slope in zip(subjects, slopes, strict=True):
            net = change[:, each.channels] * each.gain
            if source < len(model.keep) and each.shares["regression"]:
                net += each.linear_in(channels)(inputs[:, channels])
            nets.append((slope * net).sum(dim=1))
        yield torch.stack(nets, dim=1)


def _network_changes(subject: Subject, inputs: Tensor) -> Iterator[Tensor]:
    """For each source, how the network's output changes as that source is scaled up."""
    owned = torch.zeros(len(subject.sources), inputs.shape[1])
    owned[subject.owners, torch.arange(len(subject.owners))] = 1
    for masks in owned.split(_SOURCES_AT_ONCE):
        network = copy.deepcopy(subject.network)
        network.body = _Derivatives(network.body, masks.to(subject.engine.device))
        yield from apply_tiled(network, inputs, subject.engine, _TILE).chunk(len(masks), dim=1)


def _slope(
    subject: Subject, archive: Archive, indices: np.ndarray, inputs: Tensor, output: Tensor
) -> Tensor:
    """How the estimate follows its channels: one, zero at a limit, or as a direction turns."""
    if not subject.variable.is_angle and np.isinf(subject.variable.limits).all():
        return torch.ones(())
    offsets = torch.stack([scene.offset for scene in subject.scenes(archive, indices, False)])
    channels = output[:, subject.channels] * subject.gain + subject.linear(inputs) + offsets
    return torch.func.grad(lambda each: physical(each, subject.variable).sum())(channels)


class _Derivatives(nn.Module):
    """The body's derivative along each of the (k, channels) `masks` of its input, side by side."""

    def __init__(self, body: nn.Module, masks: Tensor) -> None:
        super().__init__()
        self.body, self.masks = body, masks

    def forward(self, fields: Tensor) -> Tensor:
        def along(mask: Tensor) -> Tensor:
            return torch.func.jvp(self.body, (fields,), (fields * mask[:, None, None],))[1]

        # Together they share the body's own pass, which is most of the cost of one.
        return torch.func.vmap(along, out_dims=1)(self.masks).flatten(1, 2)
