"""The user's own files, which are only ever read."""

from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from fieldsift.archive import Archive, ReadOptions, open_archive
from fieldsift.archive.sources import expand_source
from fieldsift.datasets.files import is_result


class ArchiveDataset(AbstractDataset):
    """A lazy `Archive` of files, folders, globs or URLs. With no source, it loads as None."""

    def __init__(
        self,
        source: str | list[str] | None,
        options: dict[str, Any] | None = None,
        variables: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self._sources = [source] if isinstance(source, str) else list(source or [])
        self._options, self._variables = options or {}, variables
        self.metadata = metadata

    def load(self) -> Archive | None:
        """Open the archive, reading no more than is needed to describe it."""
        if not self._sources:
            return None
        return open_archive(self._inputs, ReadOptions(**self._options), variables=self._variables)

    def save(self, data: Any) -> None:
        """Refused."""
        raise DatasetError("An archive is never written to.")

    def version(self) -> Any:
        """Changes when a file is added, removed or altered, or the way of reading changes."""
        return self._sources and self._expand(self._inputs), self._options, self._variables

    @cached_property
    def _inputs(self) -> list[str]:
        """Listed once, so that all nodes see the same files while more are still arriving."""
        found = list(dict.fromkeys(file.location for file in self._expand(self._sources)))
        # With `input=.` the results lie inside the input, and must not become part of it.
        return [location for location in found if not is_result(Path(location))] or found

    def _expand(self, sources: list[str]) -> list[Any]:
        return expand_source(sources, self._options.get("anonymous", False))

    def _describe(self) -> dict[str, Any]:
        return {"source": self._sources}
