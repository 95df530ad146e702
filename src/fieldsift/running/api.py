"""Pipelines from Python."""

import os
from typing import Any

from fieldsift.errors import FieldsiftError
from fieldsift.running.bundled import CONF


def run(*pipelines: str, env: str | None = None, **parameters: Any) -> Any:
    """Bring these pipelines (by default, all) up to date, and return the Kedro catalog.

    `run("selection", input="era5/*.nc", selection={"keep": 2}).load("selection")`
    """
    import xarray as xr

    if isinstance(parameters.get("input"), xr.Dataset):
        raise FieldsiftError("Pipelines read files. Save the dataset, and give its path as input.")
    load_project()
    from matplotlib import rc_context

    from fieldsift.running.session import SkippingSession

    session = SkippingSession.create(env=env, runtime_params=parameters)
    with session, rc_context():  # The pages' style must not stay on the caller's own figures.
        session.run(pipeline_names=list(pipelines))
        return session.load_context().catalog


def load_project() -> None:
    """Tell Kedro of this project, wherever the process started."""
    # Kedro reads this as it is imported.
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
    from kedro.framework import project

    if project.PACKAGE_NAME != "fieldsift":
        project.configure_project("fieldsift")
