"""Selection from Python, without a Kedro run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fieldsift.archive import (
    ReadOptions,
    SplitOptions,
    compute_statistics,
    open_archive,
    split_samples,
)
from fieldsift.parameters import Effort, RunOptions
from fieldsift.selection.choose import choose
from fieldsift.selection.judge import Judge
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.workbench import Workbench


def select(
    source: Any,
    *,
    variables: list[str] | None = None,
    read: ReadOptions | None = None,
    split: SplitOptions | None = None,
    effort: Effort | None = None,
    seed: int = 0,
    device: str = "auto",
    **selection: Any,
) -> dict[str, Any]:
    """Which variables of these files or this dataset to keep, as in selection.json.

    Further keywords are those of the `selection` parameters, such as `keep=3`.
    """
    options, run = (
        SelectionOptions(**selection),
        RunOptions(effort=effort, seed=seed, device=device),
    )
    archive = open_archive(source, read, variables=variables)
    samples = split_samples(archive, split or SplitOptions())
    bench = Workbench.of(archive, samples, compute_statistics(archive, samples), options, run)
    with TemporaryDirectory() as scratch:
        return choose(Judge(bench, Path(scratch)))
