import pytest

from fieldsift.archive import open_archive
from fieldsift.fitting.task import Task
from fieldsift.parameters import RunOptions
from fieldsift.selection.judge import Judge
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.workbench import Workbench


@pytest.fixture
def judge_for(tmp_path_factory):
    """A judge whose networks are tiny, and train for `steps`."""

    def make(dataset, steps=80, scratch=None, network=None, **options):
        selection = SelectionOptions(
            network={"width": 12, "blocks": 1} | (network or {}),
            recipe={"steps": steps, "batch_size": 4, "learning_rate": 0.03, "validations": 1},
            **options,
        )
        bench = Workbench.of(Task.of(open_archive(dataset), RunOptions(device="cpu")), selection)
        return Judge(bench, scratch or tmp_path_factory.mktemp("scratch"))

    return make
