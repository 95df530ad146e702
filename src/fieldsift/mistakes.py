"""What pydantic finds wrong with parameters, in a user's words."""

import inspect
import re
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError


def describe_mistakes(error: ValidationError, model: type[BaseModel]) -> str:
    """A line for each, with the parameter's dotted name."""
    return "\n".join(dict.fromkeys(_explain(problem, model) for problem in error.errors()))


def nested_model(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds, if it holds one."""
    return next(filter(is_model, (annotation, *get_args(annotation))), None)


def _explain(problem: Any, model: type[BaseModel]) -> str:
    # pydantic also names the member of a union that it tried, as in `dict[str,float]`.
    name = ".".join(
        part for part in map(str, problem["loc"]) if not re.search(r"\[|^constrained-", part)
    )
    if problem["type"] != "extra_forbidden":
        given = "" if isinstance(problem["input"], dict) else f"={problem['input']!r}"
        reason = problem["msg"].removeprefix("Value error, ")
        return f"Parameter {name}{given}: {reason}" if name else f"Parameters: {reason}"
    known = _dotted_names(model)
    # A parameter given without its block is as likely as a misspelt one.
    close = [other for other in known if other.endswith(f".{name}")]
    close = close or get_close_matches(name, known, n=1)
    remedy = f"Did you mean {' or '.join(close)}?" if close else "See docs/parameters.md."
    return f"There is no parameter {name}. {remedy}"


def _dotted_names(model: type[BaseModel]) -> list[str]:
    names = list(model.model_fields)
    for name, field in model.model_fields.items():
        if block := nested_model(field.annotation):
            names += [f"{name}.{inner}" for inner in _dotted_names(block)]
    return names


def is_model(hint: Any) -> bool:
    return inspect.isclass(hint) and issubclass(hint, BaseModel)
