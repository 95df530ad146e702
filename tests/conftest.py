"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest

# Set before NumPy or torch loads: the suite runs one process per core.
for _name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[_name] = "1"
os.environ |= {"DO_NOT_TRACK": "1", "GX_ANALYTICS_ENABLED": "false"}


@pytest.fixture(scope="session")
def real_data():
    """The folder of real archives named by FIELDSIFT_DATA. Without it, the test is skipped."""
    if not os.environ.get("FIELDSIFT_DATA"):
        pytest.skip("FIELDSIFT_DATA is not set")
    return Path(os.environ["FIELDSIFT_DATA"])


@pytest.fixture(scope="session")
def sample():
    """The bundled, simulated archive."""
    from fieldsift.running.bundled import SAMPLE

    return SAMPLE


@pytest.fixture(scope="session")
def fieldsift_command():
    """Call the command line in this process: `fieldsift_command("inspect", path).output`."""
    from click.testing import CliRunner

    from fieldsift.cli import main
    from fieldsift.running.api import load_project

    load_project()  # Now, to bind its log handlers to a stream that lasts.

    def call(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return call


@pytest.fixture(scope="module")
def scheduler():
    """The address of a dask scheduler with two worker processes, all on the loopback interface."""
    import dask
    from distributed import LocalCluster

    with (
        # A worker that wants data from a killed one keeps calling it for this long.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        yield cluster.scheduler_address
