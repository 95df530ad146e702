"""Follows the walk-throughs of CONTRIBUTING.md in a copy of the project."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from fieldsift.fitting.checkpoint import Checkpoint
from tests.builders import build_dataset
from tests.tiny import TINY

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(python|yaml|diff)\n# (\S+)\n(.*?)```", re.DOTALL)


def patched(text, diff):
    for hunk in diff.split("...\n"):
        old, new = (
            "\n".join(line[1:] for line in hunk.splitlines() if line[0] != sign) for sign in "+-"
        )
        assert text.count(old) == 1, f"CONTRIBUTING.md expects one {old!r}"
        text = text.replace(old, new)
    return text


def test_a_node_a_strategy_and_a_network_can_be_added_as_described(tmp_path):
    for folder in ("src", "conf/base", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "conf/local").mkdir()
    for name in ("pyproject.toml", ".telemetry", "conf/logging.yml"):
        shutil.copy(ROOT / name, tmp_path / name)
    for kind, name, text in BLOCK.findall((ROOT / "CONTRIBUTING.md").read_text()):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(patched(path.read_text(), text) if kind == "diff" else text)
    build_dataset().to_netcdf(tmp_path / "weather.nc")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
        subprocess.run(
            [sys.executable, "-m", *arguments], cwd=tmp_path, env=environment, check=True
        )

    python("pytest", "tests/pipelines/test_persistence.py")
    added = "persistence.lag=2,selection.strategy=backward,training.network.architecture=shallow"
    python(
        *("kedro", "run", "--pipelines=persistence,training"),
        *("--params", f"input=weather.nc,{TINY},{added}"),
    )

    reports = tmp_path / "data/08_reporting"
    assert pd.read_csv(reports / "changes.csv")["variable"].tolist() == ["a", "b", "c"]
    assert json.loads((reports / "selection.json").read_text())["networks_trained"] == 3 + 2
    weights = Checkpoint.load(tmp_path / "data/06_models/transfer.pt").weights
    assert (5, 5) in {tuple(tensor.shape[2:]) for tensor in weights.values()}
