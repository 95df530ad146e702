"""What all trainings on one archive share."""

from dataclasses import dataclass, replace
from pathlib import Path

from fieldsift.archive import Archive, Split, Statistics
from fieldsift.parameters import RunOptions


@dataclass(frozen=True)
class Task:
    archive: Archive
    split: Split
    statistics: Statistics
    run: RunOptions
    scratch: Path | None = None

    def resumable(self, scratch: Path) -> "Task":
        """Trainings save their progress in this folder, and go on from it after a kill."""
        return replace(self, scratch=scratch)
