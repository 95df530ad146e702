"""A probe is all that one window needs to give its share of the explained number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from fieldsift.errors import FieldsiftError
from fieldsift.relevance.layers import LocalLinear, Mix, Rescale
from fieldsift.relevance.places import Place
from fieldsift.relevance.selectors import Selector
from fieldsift.relevance.subject import Scene, Subject
from fieldsift.relevance.windows import Unroll, Window, windows_around


@dataclass(frozen=True)
class Probe:
    """`weights` picks the output cells. With `truth`, the deviation is explained, not the value."""

    window: Window
    inputs: Tensor
    gain: Tensor
    scale: Tensor
    coefficients: Tensor
    offset: Tensor
    weights: Tensor
    truth: Tensor | None


def present(subject: Subject, scene: Scene, place: Place) -> np.ndarray:
    """Which of the place's cells have an estimate, and a truth if the scene has one."""
    cells = place.rows, place.columns
    known = True if scene.truth is None else np.isfinite(scene.truth.numpy()[cells])
    return subject.valid[cells] & known


def probe(subject: Subject, scene: Scene, place: Place) -> list[Probe]:
    """Probes whose results add up to the area mean over the place's present cells."""
    there = present(subject, scene, place)
    if not there.any():
        never = not subject.valid[place.rows, place.columns].any()
        when = "in all the training data" if never else f"at {scene.label}"
        raise FieldsiftError(
            f"{subject.name} is missing at {place.label} {when}. Choose another place."
        )
    if subject.variable.is_angle and scene.truth is None and not place.is_point:
        raise FieldsiftError(
            f"{subject.name} is a direction, and the mean of 350° and 10° is not 180°. "
            "Over a region, use the deviation selector."
        )
    rows, columns, grid = place.rows[there], place.columns[there], subject.model.grid
    areas = grid.area_weights[rows, columns].astype(np.float64)
    weights = areas / areas.sum() if len(areas) > 1 else np.ones(1)
    return [
        _cut(subject, scene, window, window.scatter(rows[served], columns[served], weights[served]))
        for window, served in windows_around(rows, columns, grid.shape, subject.network)
    ]


def stack(subject: Subject, probes: Sequence[Probe]) -> tuple[nn.Module, Tensor]:
    """For probes of one shape: the function from inputs to explained numbers, and those inputs."""

    def stacked(name: str) -> Tensor:
        parts = [getattr(each, name) for each in probes]
        return torch.stack(parts).to(subject.engine.device, subject.dtype)

    truth = None if probes[0].truth is None else stacked("truth")
    network = nn.Sequential(subject.network, Rescale(subject.channels, stacked("gain")))
    function = nn.Sequential(
        Unroll(probes[0].window.width),
        Mix(network, LocalLinear(stacked("scale"), stacked("coefficients"))),
        Selector(subject.variable, stacked("offset"), stacked("weights"), truth),
    )
    return function, stacked("inputs")


def batch_size(subject: Subject, window: Window) -> int:
    """Batches that fit in a CPU's cache are the fastest there."""
    cells = 2**12 if subject.engine.device.type == "cpu" else 2**16
    return max(1, cells // (window.shape[0] * window.shape[1]))


def _cut(subject: Subject, scene: Scene, window: Window, weights: Tensor) -> Probe:
    def unrolled(fields: Tensor) -> Tensor:
        return Unroll(window.width)(window.cut(fields))

    truth = None if scene.truth is None else unrolled(scene.truth).nan_to_num()
    constants = subject.gain, subject.linear.scale, subject.linear.coefficients, scene.offset
    gain, scale, coefficients, offset = map(unrolled, constants)
    inputs = window.cut(scene.inputs)
    return Probe(window, inputs, gain, scale, coefficients, offset, weights, truth)
