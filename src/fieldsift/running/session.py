"""The session behind `kedro run` and `fieldsift run`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.runner import SequentialRunner

from fieldsift.datasets import PageDataset
from fieldsift.datasets.files import STATE_FOLDER
from fieldsift.errors import FieldsiftError
from fieldsift.pipelines.wiring import stage_of
from fieldsift.reports.index import Entry, index_page
from fieldsift.running.runner import SkippingRunner
from fieldsift.workers import connect

logger = logging.getLogger(__name__)

# Kedro's order would put the model after the comparison that uses it. Other pipelines follow these.
_FIRST_PAGES = [
    "ingestion",
    "standardization",
    "selection",
    "training",
    "explainability",
    "super-resolution",
]


class SkippingSession(KedroSession):
    """Runs with `SkippingRunner`, alone in its output folder, and ends with a summary."""

    _context: KedroContext | None = None

    def load_context(self) -> KedroContext:
        """One context per session, so that the configuration is read once."""
        self._context = self._context or super().load_context()
        return self._context

    def run(  # type: ignore[override]
        self, pipeline_names: list[str] | None = None, runner: Any = None, **filters: Any
    ) -> dict[str, Any]:
        """As `KedroSession.run`."""
        if runner is not None and type(runner) is not SequentialRunner:
            raise FieldsiftError(
                f"{type(runner).__name__} cannot tell stale results from current ones. "
                "To work in parallel, give --scheduler instead: see docs/cluster.md."
            )
        filters.pop("only_missing_outputs", None)  # It would keep outputs that are stale.
        pipelines.set_requested(pipeline_names or None)
        stages = _stages(pipeline_names or ["__default__"])
        parameters = self.load_context().config_loader["parameters"]
        output = self._project_path / parameters["output"]
        state = output / STATE_FOLDER
        runner = SkippingRunner(pipelines["__default__"], stages, state, parameters["force"])
        with connect(parameters["scheduler"]), _alone_in(state):
            for left_by_a_kill in output.glob("0[2-8]_*/.????????.partial.*"):
                left_by_a_kill.unlink()
            try:
                result = super().run(pipeline_names=pipeline_names, runner=runner, **filters)
            except BaseException as error:
                if isinstance(error, ValueError) and not runner.has_started:
                    raise FieldsiftError(str(error)) from error  # --nodes or --tags match nothing.
                if runner.has_saved:  # The pages that the run did not reach are now stale.
                    with suppress(Exception):
                        _write_index(runner, output)
                raise
            for stage, entry in _write_index(runner, output):
                if entry.is_current and stage in stages:
                    logger.info("\n%s\n%s", entry.abstract.text, entry.path)
        return result


class OnlySkippingRuns:
    """Kedro's own session would run every optional study, and resume from another run's scratch."""

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any]) -> None:
        """Refuse a run that did not come through `SkippingSession`."""
        if SkippingRunner.__name__ not in run_params["runner"]:
            raise FieldsiftError("From Python, start pipelines with fieldsift.run(...).")


def _stages(requested: list[str]) -> list[str]:
    known = list(dict.fromkeys(map(stage_of, pipelines["__default__"].nodes)))
    if unknown := set(requested) - {"__default__", *known}:
        raise FieldsiftError(
            f"There is no pipeline {', '.join(sorted(unknown))}. Choose from {', '.join(known)}."
        )
    return known if "__default__" in requested else requested


@contextmanager
def _alone_in(state: Path) -> Iterator[None]:
    """The operating system drops the lock when its holder dies, so none is ever left behind."""
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock")
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        logger.warning("Another run is writing to %s. Waiting for it to end.", state.parent)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _write_index(runner: SkippingRunner, output: Path) -> list[tuple[str, Entry]]:
    """Returns the entry of each page, with its pipeline."""
    pages = [
        (stage_of(node), Entry(dataset.load(), dataset.path, runner.is_current(name)))
        for node, name, dataset in runner.pages()
        if dataset.exists()
    ]
    places = {stage: place for place, stage in enumerate(_FIRST_PAGES)}
    pages.sort(key=lambda page: places.get(page[0], len(places)))
    index = PageDataset(str(output / "08_reporting" / "index.html"))
    index.save(index_page(entry for _, entry in pages))
    return pages
