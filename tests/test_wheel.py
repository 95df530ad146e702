"""The built package works away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.tiny import TINY

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_selection_on_its_sample_in_an_empty_folder(tmp_path):
    def python(*arguments, **options):
        subprocess.run([sys.executable, *arguments], check=True, **options)

    # With no flag, `build` makes the wheel from the source distribution, and so checks both.
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    installed, empty = tmp_path / "installed", tmp_path / "empty"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", installed, wheel)
    empty.mkdir()
    python(
        *(installed / "bin/fieldsift", "run", "--pipeline=selection"),
        *("--params", f"{TINY},variables=tas pr uas"),
        cwd=empty,
        env=os.environ | {"PYTHONPATH": str(installed)},
    )

    selection = json.loads((empty / "data/08_reporting/selection.json").read_text())
    assert sorted(selection["keep"] + selection["drop"]) == ["pr", "tas", "uas"]
    assert [path.name for path in empty.iterdir()] == ["data"]
    shipped = set(zipfile.ZipFile(wheel).namelist())
    assert {name for name in shipped if "/local/" in name} == {"fieldsift/conf/local/.gitkeep"}
    for path in ROOT.glob("conf/*/*.yml"):
        assert path.parent.name == "local" or f"fieldsift/{path.relative_to(ROOT)}" in shipped
