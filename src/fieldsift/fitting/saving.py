"""Tensors on disk. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import torch

from fieldsift.atomic import atomic_path


def save_tensors(contents: dict[str, Any], path: str | Path) -> None:
    """Whole or not at all."""
    # Given a path, torch would store the partial file's random name in the result.
    with atomic_path(path) as partial, partial.open("wb") as file:
        torch.save(contents, file)


def load_tensors(path: Path) -> dict[str, Any]:
    """Onto the CPU, wherever they were saved from."""
    return torch.load(path, map_location="cpu", weights_only=True)
