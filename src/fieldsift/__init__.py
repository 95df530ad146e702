"""Choose, rebuild, explain, sharpen and pack weather and climate fields."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `import fieldsift` does not wait for torch.
_HOMES = {
    "run": "running.api",
    "inspect": "archive.inspection",
    "select": "selection.api",
    "reduce": "transfer.apply",
    "reconstruct": "transfer.apply",
    "upscale": "upscaling.apply",
    "explain": "relevance.api",
    "pack": "packing.api",
    "unpack": "packing.api",
    "verify": "packing.api",
    "FieldsiftError": "errors",
    "FieldsiftWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
