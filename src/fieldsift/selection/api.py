"""Selection from Python, without a Kedro run."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fieldsift.archive import ReadOptions, SplitOptions, open_archive
from fieldsift.fitting.task import Task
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
    options = SelectionOptions(**selection)
    run = RunOptions(effort=effort, seed=seed, device=device)
    task = Task.of(open_archive(source, read, variables=variables), run, split)
    with TemporaryDirectory() as scratch:
        return choose(Judge(Workbench.of(task, options), Path(scratch)))
