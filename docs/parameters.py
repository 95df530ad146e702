"""Writes docs/parameters.md from the parameter models."""

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from fieldsift.fitting.recipe import Tunable
from fieldsift.mistakes import nested_model
from fieldsift.pipeline_registry import register_pipelines
from fieldsift.running.configuration import parameter_model

_INTRODUCTION = """\
# Parameters

<!-- `make docs` writes this page from the parameter models. -->

Give parameters on the command line, or keep them in `conf/local/parameters.yml`:

```sh
kedro run --pipeline=selection --params "variables=tas pr uas vas,selection.keep=2"
```

```yaml
variables: [tas, pr, uas, vas]
selection:
  keep: 2
```

An unknown name or an impossible value is refused before anything runs.
[Running pipelines](running.md) has the details.
"""


def reference() -> str:
    """One table per model. A model that serves in several places is described once."""
    project = parameter_model(register_pipelines()["__default__"])
    places: dict[type[BaseModel], list[str]] = {}
    _find_places(project, "", places)
    sections = [_INTRODUCTION, "## Top level\n", _table(project)]
    for model, names in sorted(places.items(), key=lambda item: ("." in item[1][0], item[1])):
        sections.append(f"## {', '.join(f'`{name}`' for name in sorted(names))}\n")
        if issubclass(model, Tunable):
            sections.append("The job and `effort` decide the keys that you leave out.\n")
        sections.append(_table(model))
    return "\n".join(sections)


def _find_places(model: type[BaseModel], prefix: str, places: dict[Any, list[str]]) -> None:
    for name, field in model.model_fields.items():
        if block := nested_model(field.annotation):
            places.setdefault(block, []).append(prefix + name)
            _find_places(block, f"{prefix}{name}.", places)


def _table(model: type[BaseModel]) -> str:
    rows = [["name", "default", "meaning"], ["---"] * 3]
    for name, field in model.model_fields.items():
        if not nested_model(field.annotation):
            rows.append([f"`{name}`", _default(name, field), _meaning(field)])
        elif field.description:
            rows.append([f"`{name}`", "a block", field.description])
    if issubclass(model, Tunable):
        rows = [[name, meaning] for name, _, meaning in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _default(name: str, field: FieldInfo) -> str:
    default = field.get_default(call_default_factory=True)
    if name == "input":
        return "the bundled sample"
    if default in (None, (), {}):
        return "unset"
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _meaning(field: FieldInfo) -> str:
    meaning, choices = str(field.description), [f"`{each}`" for each in _choices(field.annotation)]
    if not all(choice in meaning for choice in choices):
        meaning += f" Choices: {', '.join(choices)}."
    return meaning.replace("|", r"\|")


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), encoding="utf-8")
