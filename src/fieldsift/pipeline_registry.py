"""Every folder of `pipelines/` is a pipeline, registered together with those it builds on."""

import pkgutil
from importlib import import_module

from kedro.pipeline import Pipeline

import fieldsift.pipelines
from fieldsift.pipelines.wiring import stage_tag, with_upstream


def register_pipelines() -> dict[str, Pipeline]:
    """Kedro's `find_pipelines` would import only the folder asked for, and lose its upstream."""
    stages = {
        folder.name.replace("_", "-"): import_module(f"fieldsift.pipelines.{folder.name}.pipeline")
        for folder in pkgutil.iter_modules(fieldsift.pipelines.__path__)
        if folder.ispkg
    }
    everything = Pipeline(
        [module.create_pipeline().tag(stage_tag(name)) for name, module in stages.items()]
    )
    return {"__default__": everything} | {
        name: with_upstream(everything, [name]) for name in stages
    }
