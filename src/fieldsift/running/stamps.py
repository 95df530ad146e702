"""A record, for each saved output, of what it was made from and of what was written."""

import hashlib
import json
from pathlib import Path

from fieldsift.atomic import atomic_path


class Stamps:
    """A stamp is written after its output, so an output that lacks one is never trusted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, name: str, recipe: str, path: Path) -> None:
        """Note that the file now at `path` was made by this recipe."""
        stamp = {"recipe": recipe, "content": _content(path), "stat": _stat(path)}
        with atomic_path(self._folder / f"{name}.json") as partial:
            partial.write_text(json.dumps(stamp))

    def content(self, name: str, recipe: str, path: Path) -> str | None:
        """A hash of the file, if this recipe made it and nothing has altered it since."""
        try:
            stamp = json.loads((self._folder / f"{name}.json").read_text())
            if stamp["recipe"] != recipe:
                return None
            intact = stamp["stat"] == _stat(path) or stamp["content"] == _content(path)
        except (FileNotFoundError, ValueError):
            return None
        return stamp["content"] if intact else None


def _stat(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
