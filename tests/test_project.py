"""Rules that hold for the project as a whole."""

import graphlib
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest
from kedro.framework.project import pipelines, settings

import fieldsift
from docs.parameters import reference
from fieldsift.errors import import_extra
from fieldsift.pipelines.wiring import stage_of
from fieldsift.running.api import load_project

ROOT = Path(__file__).parents[1]
PREPARATION = {"ingestion", "standardization"}
BUILDS_ON = {
    "ingestion": set(),
    "standardization": {"ingestion"},
    "selection": PREPARATION,
    "training": {*PREPARATION, "selection"},
    "super-resolution": PREPARATION,
    "explainability": {*PREPARATION, "selection", "training"},
    "compression-comparison": {*PREPARATION, "selection", "training"},
}


@pytest.fixture(autouse=True, scope="module")
def _project():
    load_project()


def test_imports_point_down_the_layers():
    # In a process of its own, since it disables every logger of the one that it runs in.
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    assert subprocess.run(command, cwd=ROOT).returncode == 0


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = {**project["optional-dependencies"], "dev": []}
    requirements = [
        *project["dependencies"],
        *(line for extra in extras.values() for line in extra),
    ]
    declared = {re.match(r"[\w-]+", line)[0].lower().replace("-", "_") for line in requirements}
    graph = grimp.build_graph("fieldsift", include_external_packages=True, cache_dir=None)
    imported = {name.split(".")[0] for name in graph.modules} - sys.stdlib_module_names
    homes = packages_distributions()
    undeclared = {
        name
        for name in imported - {"fieldsift"}
        if not {home.lower().replace("-", "_") for home in homes.get(name, [name])} & declared
    }
    assert not undeclared


@pytest.mark.parametrize(("name", "upstream"), BUILDS_ON.items())
def test_a_pipeline_brings_what_it_builds_on(name, upstream):
    assert {stage_of(node) for node in pipelines[name].nodes} == {name, *upstream}


def test_every_dataset_has_a_layer_and_data_never_flows_back_through_them():
    loader = settings.CONFIG_LOADER_CLASS(settings.CONF_SOURCE, **settings.CONFIG_LOADER_ARGS)
    catalog = loader["catalog"]

    def layers(names):
        data = [name for name in names if not name.startswith("params:")]
        return {catalog[name]["metadata"]["kedro-viz"]["layer"] for name in data}

    order = graphlib.TopologicalSorter()
    for node in pipelines["__default__"].nodes:
        for layer in layers(node.outputs):
            order.add(layer, *layers(node.inputs) - {layer})
    assert next(iter(order.static_order())) == "raw"


def test_the_parameter_reference_is_complete_and_current():
    page = reference()
    assert "| None" not in page, "A parameter lacks its description."
    assert (ROOT / "docs/parameters.md").read_text() == page, "Run `make docs`."


@pytest.mark.parametrize(
    ("statement", "too_slow"),
    [
        ("import fieldsift.cli", {"kedro", "numpy", "pydantic"}),
        (
            "from fieldsift.pipeline_registry import *; register_pipelines()",
            {"torch", "matplotlib", "numba", "great_expectations", "dask.array"},
        ),
    ],
)
def test_starting_imports_nothing_heavy(statement, too_slow):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not too_slow & set(loaded)


def test_each_command_is_a_python_function_too(fieldsift_command):
    listed = fieldsift_command("--help").output.partition("Commands:")[2]
    commands = set(re.findall(r"^  (\w+)", listed, re.MULTILINE))
    assert commands >= {"inspect", "reduce", "reconstruct", "upscale", "pack", "unpack", "verify"}
    assert commands <= set(dir(fieldsift))
    assert all(getattr(fieldsift, name).__name__ == name for name in dir(fieldsift))
    assert not hasattr(fieldsift, "nonsense")


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(fieldsift.FieldsiftError, match=r'pip install "fieldsift\[grib\]"'):
        import_extra("not_installed", "grib")


def test_links_in_the_docs_lead_somewhere():
    broken = [
        (page.name, target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for target in re.findall(r"\]\((?!https?://)([^)#\s]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert not broken
