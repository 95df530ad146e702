"""Dedicated networks: one per subset, the measure that every strategy answers to."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from fieldsift.digest import digest
from fieldsift.errors import FieldsiftError
from fieldsift.fitting.loop import Learner
from fieldsift.fitting.rebuilder import Rebuilder
from fieldsift.fitting.saving import load_tensors, save_tensors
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
    rebuilder = bench.rebuilder(job.keep, bench.goal.dropped(job.keep), job.seed)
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
            save_tensors({"score": asdict(score), "weights": weights}, self._file(score.keep))
        for keep in subsets:
            if keep not in self.scores:
                self.scores[keep] = Score(**load_tensors(self._file(keep))["score"])
        return ranked(self.scores[keep] for keep in subsets)

    def rebuilder(self, keep: Subset) -> Rebuilder:
        """The trained network of a subset that has been scored."""
        rebuilder = self.bench.rebuilder(keep, self.goal.dropped(keep), self._seed)
        rebuilder.load_state_dict(load_tensors(self._file(keep))["weights"])
        return rebuilder.eval()

    def _file(self, keep: Subset) -> Path:
        return self.scratch / f"subset-{digest(keep, self._seed)[:16]}.pt"


def require_affordable(networks: int, strategy: str) -> None:
    if networks > MOST_NETWORKS:
        raise FieldsiftError(
            f"selection.strategy={strategy} would train {networks:,} networks, and the limit is "
            f"{MOST_NETWORKS:,}. Use masked, pin some variables, or pass fewer."
        )
