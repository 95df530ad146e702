"""Dedicated networks: one per subset, the measure that every strategy answers to."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from fieldsift.atomic import atomic_path
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.engine import seeded
from fieldsift.fitting.loop import Learner
from fieldsift.fitting.objective import Rebuilder
from fieldsift.progress import track
from fieldsift.selection.goal import Subset
from fieldsift.selection.scoring import Score, ranked
from fieldsift.selection.workbench import Workbench
from fieldsift.workers import map_jobs

Weights = Mapping[str, Tensor]

MOST_NETWORKS = 5000


@dataclass(frozen=True)
class Job:
    keep: Subset
    seed: int


def train_dedicated(bench: Workbench, job: Job) -> tuple[Score, Weights]:
    """Train one subset's network, and score it on the validation split."""
    with seeded(job.seed):
        rebuilder = bench.rebuilder(job.keep, bench.goal.dropped(job.keep))
    bench.train(
        Learner(rebuilder, rebuilder.loss),
        bench.recipe,
        job.seed,
        validate=lambda: bench.screener.score(rebuilder, job.keep).loss,
        label=" ".join(job.keep),
    )
    return bench.scorer.score(rebuilder, job.keep), rebuilder.cpu().state_dict()


class Judge:
    """Trains each subset's network once. Those finished in `scratch` outlive a killed run."""

    def __init__(self, bench: Workbench, scratch: Path, seed: int | None = None) -> None:
        self.bench, self.goal, self.scratch = bench, bench.goal, scratch
        self._seed = bench.run.seed if seed is None else seed
        self.scores: dict[Subset, Score] = {}

    def score(self, subsets: Iterable[Subset]) -> list[Score]:
        """These subsets' scores, best first."""
        subsets = list(subsets)
        jobs = [Job(keep, self._seed) for keep in subsets if not self._file(keep).exists()]
        results = map_jobs(train_dedicated, self.bench, jobs)
        for score, weights in track(results, "dedicated networks", len(jobs)):
            with atomic_path(self._file(score.keep)) as partial, partial.open("wb") as file:
                torch.save({"score": asdict(score), "weights": weights}, file)
        for keep in subsets:
            self.scores[keep] = Score(**self._read(keep)["score"])
        return ranked(self.scores[keep] for keep in subsets)

    def rebuilder(self, keep: Subset) -> Rebuilder:
        """The trained network of a subset that has been scored."""
        with seeded(self._seed):
            rebuilder = self.bench.rebuilder(keep, self.goal.dropped(keep))
        rebuilder.load_state_dict(self._read(keep)["weights"])
        return rebuilder.eval()

    def _read(self, keep: Subset) -> dict:
        return torch.load(self._file(keep), weights_only=True)

    def _file(self, keep: Subset) -> Path:
        key = hashlib.sha256(repr((keep, self._seed)).encode()).hexdigest()[:16]
        return self.scratch / f"subset-{key}.pt"


def require_affordable(networks: int, strategy: str) -> None:
    if networks > MOST_NETWORKS:
        raise FieldsiftError(
            f"selection.strategy={strategy} would train {networks:,} networks, and the limit is "
            f"{MOST_NETWORKS:,}. Use masked, pin some variables, or pass fewer."
        )
