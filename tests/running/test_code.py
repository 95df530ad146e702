import importlib
import sys

import pytest

from fieldsift.running.code import CodeDigests

FILES = {
    "__init__.py": "",
    "nodes.py": """
from toy.constants import RATE
from toy.wording import TITLE

def _helper():
    from toy.science import fit
    return fit(RATE)

def train():
    return _helper()

def report():
    return TITLE
""",
    "constants.py": "RATE = 1",
    "wording.py": "TITLE = 'a'",
    "science/__init__.py": "from .fitting import fit",
    "science/fitting.py": """
from importlib import import_module
TABLE = "table.csv"
def fit(rate):
    if rate:
        from toy import deep
    return import_module("toy.science." + "plugin")
""",
    "science/plugin.py": "",
    "science/table.csv": "1",
    "deep.py": "",
    "unused.py": "",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / "toy" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "toy" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "toy", importlib.import_module("toy.nodes")
    for name in [name for name in sys.modules if name.split(".")[0] == "toy"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("edited", "changed"),
    [
        ("constants.py", {"train"}),
        ("science/fitting.py", {"train"}),
        ("science/plugin.py", {"train"}),
        ("science/table.csv", {"train"}),
        ("deep.py", {"train"}),
        ("wording.py", {"report"}),
        ("unused.py", set()),
    ],
)
def test_an_edit_changes_just_the_nodes_that_reach_it(toy, edited, changed):
    folder, nodes = toy
    before = {node: CodeDigests().of(node) for node in (nodes.train, nodes.report)}
    with (folder / edited).open("a") as file:
        file.write("\nEDITED = True\n")
    assert {
        node.__name__ for node, old in before.items() if CodeDigests().of(node) != old
    } == changed


def test_a_helper_in_the_same_file_counts(toy):
    folder, nodes = toy
    before = CodeDigests().of(nodes.train), CodeDigests().of(nodes.report)
    (folder / "nodes.py").write_text(FILES["nodes.py"].replace("fit(RATE)", "fit(2 * RATE)"))
    assert CodeDigests().of(nodes.train) != before[0]
    assert CodeDigests().of(nodes.report) == before[1]
