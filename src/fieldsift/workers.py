"""Independent jobs, in this process or on the workers of a dask scheduler."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from fieldsift.errors import FieldsiftError, import_extra

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_IN_FLIGHT_PER_THREAD = 2
_CONNECT_SECONDS = 10


@contextmanager
def connect(scheduler: str | None) -> Iterator[None]:
    """Send `map_jobs` and dask arrays to the scheduler at this address, if there is one."""
    if scheduler is None:
        yield
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise FieldsiftError(f"No dask scheduler answers at {scheduler}.") from error
    import dask

    # A job may carry its chunk of data, which dask would warn of each time. Few are in flight.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        yield


def map_jobs(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Iterable[Job], threads: int = 1
) -> Iterator[Result]:
    """Yield `work(shared, job)` for each job, in order, with only a few results held at once.

    `threads` applies in process. For a cluster, all three arguments must pickle.
    """
    client = _connected_client()
    if client is not None:
        # A task, unlike scattered data, is restored by the scheduler when its worker dies.
        # The partial keeps dask from rewriting the containers that it finds among arguments.
        held = client.submit(partial(_identity, shared), pure=False)
        submit = partial(client.submit, work, held, pure=False)
        yield from _in_order(submit, jobs, max(1, sum(client.nthreads().values())))
    elif threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            yield from _in_order(lambda job: pool.submit(work, shared, job), jobs, threads)
    else:
        yield from (work(shared, job) for job in jobs)


def _in_order(submit: Callable[[Job], Any], jobs: Iterable[Job], threads: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for job in jobs:
        pending.append(submit(job))
        if len(pending) >= _JOBS_IN_FLIGHT_PER_THREAD * threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _connected_client() -> Any:
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            return None
    return None  # A job that waited on its own cluster could starve it.


def _identity(value: Shared) -> Shared:
    return value
