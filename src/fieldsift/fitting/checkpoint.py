"""One self-describing file format for every trained model. Nothing in it is unpickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import Tensor

from fieldsift.errors import FieldsiftError
from fieldsift.fitting.saving import load_tensors, save_tensors

FORMAT = "fieldsift checkpoint"
VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """A model: its JSON `description`, its `weights`, and labelled arrays such as statistics."""

    kind: str
    description: Mapping[str, Any]
    weights: Mapping[str, Tensor]
    datasets: Mapping[str, xr.Dataset] = field(default_factory=dict)

    def save(self, path: str | Path) -> None:
        tensors = {
            f"weights/{name}": weight.detach().cpu().contiguous()
            for name, weight in self.weights.items()
        }
        layouts = {name: _dismantle(name, data, tensors) for name, data in self.datasets.items()}
        header = json.dumps(
            {"kind": self.kind, "description": self.description, "datasets": layouts},
            default=lambda value: value.tolist(),
        )
        contents = {"format": FORMAT, "version": VERSION, "header": header, "tensors": tensors}
        save_tensors(contents | {"sha256": _digest(header, tensors)}, path)

    @classmethod
    def load(cls, path: str | Path) -> "Checkpoint":
        """Read a checkpoint, refusing one that is damaged or foreign."""
        header, tensors = _read_verified(Path(path))
        weights = {
            name.removeprefix("weights/"): tensor
            for name, tensor in tensors.items()
            if name.startswith("weights/")
        }
        datasets = {name: _assemble(layout, tensors) for name, layout in header["datasets"].items()}
        return cls(header["kind"], header["description"], weights, datasets)

    @classmethod
    def of(cls, model: "str | Path | Checkpoint", kind: str) -> "Checkpoint":
        """A checkpoint or the one at a path, if it is of this `kind`."""
        checkpoint = model if isinstance(model, Checkpoint) else cls.load(model)
        if checkpoint.kind != kind:
            name = "The checkpoint" if checkpoint is model else model
            raise FieldsiftError(
                f"{name} holds a model of kind '{checkpoint.kind}', but this needs kind '{kind}'."
            )
        return checkpoint


def _read_verified(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if not path.is_file():
        raise FieldsiftError(f"There is no checkpoint at {path}.")
    damaged = FieldsiftError(
        f"{path} is damaged, or is not a fieldsift checkpoint. Restore it or train again."
    )
    try:
        contents = load_tensors(path)
        ours, version = contents["format"] == FORMAT, int(contents["version"])
        if ours and version > VERSION:
            raise FieldsiftError(
                f"{path} has format version {version}; this fieldsift reads up to {VERSION}. "
                "Upgrade fieldsift."
            )
        whole = ours and contents["sha256"] == _digest(contents["header"], contents["tensors"])
    except FieldsiftError:
        raise
    except Exception as error:  # Arbitrary bytes can fail in the reader in any way.
        raise damaged from error
    if not whole:
        raise damaged
    return json.loads(contents["header"]), contents["tensors"]


def _digest(header: str, tensors: Mapping[str, Tensor]) -> str:
    """torch does not check the CRCs of its zip file, so a flipped weight would load."""
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        values = np.ascontiguousarray(tensor.numpy())
        digest.update(f"{name} {values.dtype.name} {tuple(tensor.shape)}".encode())
        digest.update(values.tobytes())
    return digest.hexdigest()


def _dismantle(prefix: str, dataset: xr.Dataset, tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Move the dataset's numbers into `tensors`, and return the rest, ready for JSON."""
    layout = dataset.to_dict(data="array")
    for name, variable in (layout["coords"] | layout["data_vars"]).items():
        if variable["data"].dtype.kind in "biuf":
            variable["tensor"] = f"datasets/{prefix}/{name}"
            tensors[variable["tensor"]] = torch.from_numpy(
                np.array(variable.pop("data"), order="C")
            )
    return layout


def _assemble(layout: dict[str, Any], tensors: Mapping[str, Tensor]) -> xr.Dataset:
    for variable in (layout["coords"] | layout["data_vars"]).values():
        if "tensor" in variable:
            variable["data"] = tensors[variable.pop("tensor")].numpy()
    return xr.Dataset.from_dict(layout)
