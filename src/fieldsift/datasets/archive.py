"""The user's own files, which are only ever read."""

from typing import Any

from kedro.io import AbstractDataset, DatasetError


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

    def load(self) -> Any:
        """Open the archive, reading no more than is needed to describe it."""
        from fieldsift.archive import ReadOptions, open_archive

        if not self._sources:
            return None
        return open_archive(self._sources, ReadOptions(**self._options), variables=self._variables)

    def save(self, data: Any) -> None:
        """Refused."""
        raise DatasetError("An archive is never written to.")

    def version(self) -> Any:
        """Changes when a file is added, removed or altered, or the way of reading changes."""
        from fieldsift.archive.sources import expand_source

        anonymous = self._options.get("anonymous", False)
        found: list[Any] = expand_source(self._sources, anonymous) if self._sources else []
        files = [(file.location, file.member, file.stamp) for file in found]
        return files, self._options, self._variables

    def _describe(self) -> dict[str, Any]:
        return {"source": self._sources}
