"""Parameters are checked and completed from their models before anything runs."""

import inspect
import warnings
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import yaml
from kedro.config import MissingConfigException, OmegaConfigLoader
from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline
from omegaconf.errors import OmegaConfBaseException
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    field_validator,
)

from fieldsift.archive import ReadOptions
from fieldsift.errors import FieldsiftError
from fieldsift.mistakes import is_model
from fieldsift.parameters import Names, RunOptions
from fieldsift.running.bundled import SAMPLE


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_paths_as_text(item) for item in value]
    return str(value) if isinstance(value, Path) else value


class ProjectParameters(RunOptions):
    """The top-level parameters. Each pipeline adds a block of its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    input: Annotated[str | tuple[str, ...], BeforeValidator(_paths_as_text)] = Field(
        default=str(SAMPLE), description="A file, folder, glob or URL, or a list of them."
    )
    output: Annotated[str, BeforeValidator(_paths_as_text)] = Field(
        default="data", min_length=1, description="The root of the numbered data folders."
    )
    variables: Names | None = Field(
        default=None, description="Which varying fields to use. Unset: all of them."
    )
    read: ReadOptions = Field(default={}, validate_default=True)
    scheduler: str | None = Field(
        default=None, description="The address of a dask scheduler. Unset: work in this process."
    )
    force: bool = Field(
        default=False, description="Run every node again, even if its results are up to date."
    )

    @field_validator("output")
    @classmethod
    def _local_folder(cls, output: str) -> str:
        if "://" in output:
            raise ValueError("results are written to a local folder, not to a URL")
        return str(Path(output).expanduser())


def parameter_model(pipeline: Pipeline) -> type[ProjectParameters]:
    """The top-level parameters, and each block that a node asks for with a model as its type."""
    blocks: dict[str, Any] = {}
    for node in pipeline.nodes:
        hints = get_type_hints(node.func) if inspect.isfunction(node.func) else {}
        for dataset, argument in zip(
            node.inputs, inspect.signature(node.func).parameters, strict=False
        ):
            name, hint = dataset.removeprefix("params:"), hints.get(argument)
            if name != dataset and "." not in name and is_model(hint):
                blocks[name] = (hint, Field(default={}, validate_default=True))
    return create_model("Parameters", __base__=ProjectParameters, **blocks)


class CheckedConfigLoader(OmegaConfigLoader):
    """Gives parameters as models, and lets the catalog name them as `${globals:output}`."""

    def __init__(self, conf_source: str, env: str | None = None, **options: Any) -> None:
        """Besides the project's environments, `env` may be the path of a folder of one's own."""
        if env and Path(conf_source).is_dir() and not Path(conf_source, env).is_dir():
            env = str(_own_environment(env, Path(conf_source)))
        # Kedro 1.7 calls a function that OmegaConf 2.4 deprecates.
        warnings.filterwarnings("ignore", r"register_new_resolver\(\) is deprecated")
        super().__init__(conf_source, env, **options)

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "parameters":
            return dict(self.parameters)
        if key == "catalog":
            self["globals"] = self.parameters.model_dump(mode="json")
        return super().__getitem__(key)

    @cached_property
    def parameters(self) -> ProjectParameters:
        """Every parameter, with the defaults of the models where the user gave none."""
        model = parameter_model(pipelines["__default__"])
        try:
            given = super().__getitem__("parameters")
        except (
            MissingConfigException,
            OmegaConfBaseException,
            ValueError,
            yaml.YAMLError,
        ) as error:
            raise FieldsiftError(f"The configuration cannot be read. {error}") from error
        # A block whose every line is commented out reads as None.
        return model.checked({name: value for name, value in given.items() if value is not None})


def _own_environment(env: str, conf: Path) -> Path:
    if not Path(env).is_dir():
        known = ", ".join(sorted(folder.name for folder in conf.iterdir() if folder.is_dir()))
        raise FieldsiftError(f"There is no environment {env}. Name a folder, or one of {known}.")
    return Path(env).resolve()
