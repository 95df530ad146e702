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
    read: ReadOptions | dict[str, Any] | None = None,
    split: SplitOptions | dict[str, Any] | None = None,
    effort: Effort | None = None,
    seed: int = 0,
    device: str = "auto",
    **selection: Any,
) -> dict[str, Any]:
    """Which variables of these files or this dataset to keep, as in selection.json.

    Further keywords are those of the `selection` parameters, such as `keep=3`.
    """
    options = SelectionOptions.checked(selection)
    run = RunOptions.checked({"effort": effort, "seed": seed, "device": device})
    archive = open_archive(source, ReadOptions.checked(read or {}), variables=variables)
    task = Task.of(archive, run, SplitOptions.checked(split or {}))
    with TemporaryDirectory() as scratch:
        return choose(Judge(Workbench.of(task, options), Path(scratch)))
