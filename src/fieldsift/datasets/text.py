"""JSON and CSV files."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from kedro.utils import load_obj
from kedro_datasets._typing import JSONPreview, TablePreview

from fieldsift.datasets.files import FileDataset

_PREVIEW_ROWS = 40


class JSONDataset(FileDataset):
    """Plain data, or, given `holds`, a class with `to_dict` and `from_dict`."""

    def __init__(
        self, filepath: str, holds: str | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        super().__init__(filepath, metadata)
        self._holds = holds

    def load(self) -> Any:
        """The data, or the object rebuilt from it."""
        data = json.loads(self.path.read_text(encoding="utf-8"))
        return load_obj(self._holds).from_dict(data) if self._holds else data

    def write(self, data: Any, path: Path) -> None:
        """NumPy values become plain ones; NaN and infinities, which JSON lacks, become null."""
        text = json.dumps(data.to_dict() if self._holds else data, default=_plain)
        strict = json.loads(text, parse_constant=lambda _: None)
        path.write_text(json.dumps(strict, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")

    def preview(self) -> JSONPreview:
        """For Kedro-Viz."""
        return JSONPreview(self.path.read_text(encoding="utf-8"))


class CSVDataset(FileDataset):
    """A pandas table, without its index."""

    def load(self) -> Any:
        """Only an empty cell is missing: a variable may well be called NA."""
        return pd.read_csv(self.path, keep_default_na=False, na_values=[""])

    def write(self, data: Any, path: Path) -> None:
        """Write the table."""
        data.to_csv(path, index=False)

    def preview(self) -> TablePreview:
        """For Kedro-Viz."""
        return TablePreview(json.loads(self.load().head(_PREVIEW_ROWS).to_json(orient="split")))


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{type(value).__name__} cannot be written as JSON")
    return value.tolist()
