"""Trained models."""

from pathlib import Path
from typing import Any

from fieldsift.datasets.files import FileDataset


class CheckpointDataset(FileDataset):
    """A `fieldsift.fitting.checkpoint.Checkpoint`."""

    def load(self) -> Any:
        """Load the checkpoint."""
        from fieldsift.fitting.checkpoint import Checkpoint

        return Checkpoint.load(self.path)

    def write(self, data: Any, path: Path) -> None:
        """Write the checkpoint."""
        data.save(path)
