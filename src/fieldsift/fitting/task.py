"""What all trainings on one archive share."""

from dataclasses import dataclass, replace
from pathlib import Path

from fieldsift.archive import (
    Archive,
    Split,
    SplitOptions,
    Statistics,
    compute_statistics,
    split_samples,
)
from fieldsift.parameters import RunOptions


@dataclass(frozen=True)
class Task:
    archive: Archive
    split: Split
    statistics: Statistics
    run: RunOptions
    scratch: Path | None = None

    @classmethod
    def of(cls, archive: Archive, run: RunOptions, splitting: SplitOptions | None = None) -> "Task":
        """Split and standardize, as the pipelines would."""
        split = split_samples(archive, splitting or SplitOptions())
        return cls(archive, split, compute_statistics(archive, split), run)

    def resumable(self, scratch: Path) -> "Task":
        """Trainings save their progress in this folder, and go on from it after a kill."""
        return replace(self, scratch=scratch)
