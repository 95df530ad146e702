"""V2V (Han et al. 2021): variables that look alike to an autoencoder stand in for each other."""

import numpy as np

from fieldsift.errors import import_extra
from fieldsift.networks.v2v import Translator
from fieldsift.selection.goal import Subset, subset
from fieldsift.selection.judge import Judge
from fieldsift.selection.strategies import Strategy
from fieldsift.selection.v2v_graph import (
    group,
    latent_distances,
    transfer_difficulties,
    translation_tree,
)
from fieldsift.selection.v2v_training import (
    Fields,
    learn_latents,
    learn_translation,
    translation_errors,
)
from fieldsift.workers import map_jobs


class V2V(Strategy):
    """Keeps one source per group. The threshold moves until the groups are as many as asked for.

    The evidence says which variables group at the threshold itself, as V2V would have it.
    """

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        manifold = import_extra("sklearn.manifold", "v2v")
        self._fields = Fields(judge.bench, judge.scratch)
        self._translators: dict[tuple[int, int], Translator] = {}
        latents = learn_latents(self._fields)
        self._distances, self._costs = latent_distances(latents), transfer_difficulties(latents)
        names, threshold = self.goal.names, judge.bench.options.v2v.threshold
        groups, _ = group(self._distances, threshold)
        points = latents.reshape(-1, latents.shape[-1])
        perplexity = min(30, (len(points) - 1) / 3)
        tsne = manifold.TSNE(perplexity=perplexity, init="random", random_state=0)
        self.evidence |= {
            "names": list(names),
            "threshold": threshold,
            "groups": [[names[i] for i in members] for members in groups if len(members) > 1],
            "distances": self._distances.tolist(),
            "embedding": tsne.fit_transform(points).reshape(len(names), -1, 2).tolist(),
        }

    def propose(self, size: int) -> list[Subset]:
        names = self.goal.names
        pinned = [names.index(name) for name in self.goal.pinned]
        groups, longest = group(self._distances, fewest=size, apart=pinned)
        costs = np.where(self._distances <= longest + 1e-12, self._costs, np.inf)
        trees = [translation_tree(members, costs, pinned) for members in groups]
        edges = [edge for tree in trees for edge in tree.edges]
        new = [edge for edge in edges if edge not in self._translators]
        self._translators |= zip(new, map_jobs(learn_translation, self._fields, new), strict=True)
        self.own_networks = 1 + len(self._translators)
        errors = translation_errors(self._fields, {edge: self._translators[edge] for edge in edges})
        self.evidence["threshold_needed"] = longest
        self.evidence["translations"] = [
            {
                "source": names[source],
                "target": names[target],
                "distance": float(self._distances[source, target]),
                "divergence": float(self._costs[source, target]),
                "loss": error,
            }
            for (source, target), error in zip(edges, errors, strict=True)
        ]
        return [subset(names[tree.source] for tree in trees)]
