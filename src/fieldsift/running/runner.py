"""A runner that does only the work whose inputs, parameters or code have changed."""

import logging
import shutil
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, CatalogProtocol, DataCatalog, MemoryDataset
from kedro.pipeline import Node, Pipeline
from kedro.runner import SequentialRunner
from kedro.runner.task import Task
from pydantic import BaseModel

from fieldsift.datasets import ArchiveDataset, FileDataset, PageDataset, ScratchDataset
from fieldsift.digest import digest
from fieldsift.pipelines import wiring
from fieldsift.running.code import CodeDigests
from fieldsift.running.stamps import Stamps

logger = logging.getLogger(__name__)


class SkippingRunner(SequentialRunner):
    """Brings the outputs of the requested nodes up to date, as `make` would.

    A node's recipe is a hash of its code and of the versions of its inputs. The version of a
    saved input is a hash of its bytes, so a node that runs again with the same result leaves
    what follows alone. The version of an input held in memory is the recipe of its node.
    """

    def __init__(self, everything: Pipeline, stages: list[str], state: Path, force: bool) -> None:
        super().__init__()
        self._everything, self._stages, self._force = everything, stages, force
        self._made_by = wiring.producers(everything)
        self._stamps = Stamps(state / "stamps")
        self._digest = cache(CodeDigests().of)
        for node in everything.nodes:
            self._digest(node.func)  # Now, so that an edit during a long run is not missed.
        self._sources: dict[str, str] = {}
        self._recipes: dict[Node, str] = {}
        self._ran: set[Node] = set()
        self.has_started = self.has_saved = False

    def is_current(self, name: str) -> bool:
        """After a run: whether a saved dataset follows from the present inputs and parameters."""
        return self._version(name) is not None

    def pages(self) -> list[tuple[Node, str, PageDataset]]:
        """After a run: every page of the project, with its node and its name in the catalog."""
        outputs = [(node, name, self._dataset(name)) for name, node in self._made_by.items()]
        return [output for output in outputs if isinstance(output[2], PageDataset)]

    def _run(
        self,
        pipeline: Pipeline,
        catalog: CatalogProtocol,
        hook_manager: Any = None,
        run_id: str | None = None,
    ) -> None:
        self._catalog, self._hooks, self._run_id = catalog, hook_manager, run_id
        self.has_started = True
        needed = wiring.with_upstream(self._everything, self._stages, self._is_set)
        targets = (pipeline & needed).nodes
        for node in targets:
            if wiring.is_off(node, self._is_set):
                continue
            # A result that is only held in memory is made when a node that runs asks for it.
            if self._saved_outputs(node) or set(node.outputs) <= self._everything.outputs():
                self._update(node)
        if not self._ran:
            logger.info("Everything is up to date. Add --force to run it again.")

    def _update(self, node: Node) -> None:
        self._settle(node)
        saved = self._saved_outputs(node)
        if self._force or not saved or not all(map(self.is_current, saved)):
            self._execute(node)

    def _settle(self, node: Node) -> str:
        """Bring up to date every saved dataset that the node needs, and fix its recipe."""
        if node not in self._recipes:
            for name in self._required(node):
                if self._is_saved(name):
                    self._update(self._made_by[name])
                else:
                    self._settle(self._made_by[name])
            recipe = self._recipe(node)
            assert recipe is not None
            self._recipes[node] = recipe
        return self._recipes[node]

    def _execute(self, node: Node) -> None:
        if node in self._ran:
            return
        recipe = self._settle(node)
        datasets = {name: self._dataset(name) for name in (*node.inputs, *node.outputs)}
        scratch = None
        for name in node.inputs:
            if self._is_absent(node, name):
                datasets[name] = MemoryDataset(None)
            elif isinstance(store := datasets[name], ScratchDataset):
                scratch = store.root / f"{node.name}-{recipe[:16]}"
                datasets[name] = ScratchDataset(str(scratch))
            elif name in self._made_by and not self._is_saved(name):
                self._execute(self._made_by[name])
        if scratch and self._force:
            shutil.rmtree(scratch, ignore_errors=True)

        logger.info("%s: %s", wiring.stage_of(node), node.name.replace("_", " "))
        Task(node, DataCatalog(datasets), False, self._hooks, self._run_id).execute()
        self._ran.add(node)
        for name in self._saved_outputs(node):
            dataset = self._dataset(name)
            self._stamps.record(name, self._saving(recipe, dataset), dataset.path)
            self.has_saved = True
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)

    def _recipe(self, node: Node) -> str | None:
        """None while a saved input is out of date, and for a node that is turned off."""
        if node in self._recipes:
            return self._recipes[node]
        if wiring.is_off(node, self._is_set):
            return None
        versions = [
            "absent" if self._is_absent(node, name) else self._version(name) for name in node.inputs
        ]
        if None in versions:
            return None
        bound = getattr(node.func, "args", None), getattr(node.func, "keywords", None)
        return digest(self._digest(node.func), bound, versions)

    def _version(self, name: str) -> str | None:
        dataset = self._dataset(name)
        if name not in self._made_by:
            if name not in self._sources:
                self._sources[name] = self._source_version(dataset)
            return self._sources[name]
        recipe = self._recipe(self._made_by[name])
        if recipe is None:
            return None
        if isinstance(dataset, FileDataset):
            return self._stamps.content(name, self._saving(recipe, dataset), dataset.path)
        return digest(recipe, name)

    def _source_version(self, dataset: AbstractDataset) -> str:
        if isinstance(dataset, MemoryDataset):
            value = dataset.load()
            # A key that was given its default value may mean more than one that was left out.
            given = value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else None
            return digest(value, given)
        if isinstance(dataset, ArchiveDataset | FileDataset):
            return digest(dataset.version(), self._digest(type(dataset)))
        # Nothing tells when a dataset of another kind has changed.
        return "scratch" if isinstance(dataset, ScratchDataset) else uuid.uuid4().hex

    def _saving(self, recipe: str, dataset: FileDataset) -> str:
        return digest(recipe, self._digest(type(dataset)))

    def _required(self, node: Node) -> list[str]:
        spared = wiring.optional_inputs(node) | self._unmade(node)
        return [name for name in node.inputs if name in self._made_by and name not in spared]

    def _is_absent(self, node: Node, name: str) -> bool:
        if name in self._unmade(node):
            return True
        if name not in wiring.optional_inputs(node):
            return False
        return name not in self._made_by or not self.is_current(name)

    def _unmade(self, node: Node) -> set[str]:
        """The inputs that the parameters rule out."""
        made = [name for name in node.inputs if name in self._made_by]
        off = {name for name in made if wiring.is_off(self._made_by[name], self._is_set)}
        return off | wiring.replaced_inputs(node, self._is_set)

    def _is_set(self, parameter: str) -> bool:
        name = f"params:{parameter}"
        return name in self._catalog.keys() and bool(self._catalog.load(name))  # noqa: SIM118

    def _saved_outputs(self, node: Node) -> list[str]:
        return [name for name in node.outputs if self._is_saved(name)]

    def _is_saved(self, name: str) -> bool:
        return isinstance(self._dataset(name), FileDataset)

    def _dataset(self, name: str) -> Any:
        return self._catalog.get(name, fallback_to_runtime_pattern=True)
