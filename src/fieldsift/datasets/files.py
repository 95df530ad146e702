"""What the datasets that live on disk share."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from fieldsift.atomic import atomic_path

STATE_FOLDER = ".fieldsift"


def is_result(path: Path) -> bool:
    """Whether the file lies in a folder that runs write their NetCDF files to."""
    return path.match("0[5-8]_*/*") and (path.parents[1] / STATE_FOLDER).is_dir()


class FileDataset(AbstractDataset):
    """One local file, replaced atomically. The runner skips nodes whose files are up to date."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.path = Path(filepath)
        self.metadata = metadata

    def save(self, data: Any) -> None:
        """Write beside the file, and put the result in its place only if all went well."""
        with atomic_path(self.path) as partial:
            self.write(data, partial)

    @abstractmethod
    def write(self, data: Any, path: Path) -> None:
        """Write `data` to a path that does not exist yet."""

    def version(self) -> Any:
        """What tells a change in a file that no node makes."""
        status = self.path.stat()
        return str(self.path), status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _exists(self) -> bool:
        return self.path.exists()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class ScratchDataset(AbstractDataset):
    """A folder in which a node keeps unfinished work, to go on from there after an interruption.

    The runner gives each node a folder that is unique to its inputs, parameters and code, and
    removes it once the node's outputs are saved.
    """

    def __init__(self, path: str, metadata: dict[str, Any] | None = None) -> None:
        self.root = Path(path)
        self.metadata = metadata

    def load(self) -> Path:
        """The folder, which exists."""
        self.root.mkdir(parents=True, exist_ok=True)
        return self.root

    def save(self, data: Any) -> None:
        """Refused: a node writes into the folder itself."""
        raise DatasetError("A scratch folder is an input of a node, never an output.")

    def _describe(self) -> dict[str, Any]:
        return {"path": str(self.root)}
