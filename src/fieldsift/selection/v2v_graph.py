"""V2V's groups and translation graph, from the variables' latent features.

Han et al. (2021) give no threshold, and do not say how features become distributions. The relative
distance and the softmax are our completion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, dijkstra
from scipy.special import log_softmax


@dataclass(frozen=True)
class Tree:
    """A group's source, and the (from, to) translations that reach the others, in order."""

    source: int
    edges: tuple[tuple[int, int], ...]


def latent_distances(latents: np.ndarray) -> np.ndarray:
    """Between centred (variables, times, features): 0 for twins, and about 1 if unrelated."""
    products = np.einsum("atf,btf->tab", latents, latents, dtype=np.float64)
    squares = np.einsum("taa->ta", products)
    unrelated = squares[:, :, None] + squares[:, None, :]
    return np.sqrt(np.maximum(unrelated - 2 * products, 0) / (unrelated + 1e-30)).mean(axis=0)


def transfer_difficulties(latents: np.ndarray) -> np.ndarray:
    """[source, target] is the mean KL divergence of the target's features from the source's."""
    logs = log_softmax(latents.astype(np.float64), axis=-1)
    expected = np.einsum("btf,atf->ab", np.exp(logs), logs) / latents.shape[1]
    return expected.diagonal() - expected


def group(
    distances: np.ndarray, threshold: float = np.inf, fewest: int = 1, apart: Sequence[int] = ()
) -> tuple[list[list[int]], float]:
    """Join the closest variables while under `threshold`, down to `fewest` groups.

    No two of `apart` share a group. Also returns the longest distance that was bridged.
    """
    groups = {member: frozenset([member]) for member in range(len(distances))}
    longest = 0.0
    for pair in sorted(combinations(groups, 2), key=distances.__getitem__):
        if distances[pair] >= threshold or len(set(groups.values())) <= fewest:
            break
        joined = groups[pair[0]] | groups[pair[1]]
        if joined != groups[pair[0]] and len(joined.intersection(apart)) < 2:
            groups |= dict.fromkeys(joined, joined)
            longest = float(distances[pair])
    return sorted(map(sorted, set(groups.values()))), longest


def translation_tree(members: list[int], costs: np.ndarray, pinned: Sequence[int] = ()) -> Tree:
    """The source with the least total path cost, unless one is pinned. No edge costs infinity."""
    graph = csgraph_from_dense(np.maximum(costs[np.ix_(members, members)], 0), null_value=np.inf)
    lengths, previous = dijkstra(graph, return_predecessors=True)
    candidates = [i for i, member in enumerate(members) if member in pinned] or range(len(members))
    source = min(candidates, key=lambda candidate: lengths[candidate].sum())
    edges, reached = [], [source]
    for parent in reached:
        children = np.flatnonzero(previous[source] == parent).tolist()
        edges += [(members[parent], members[child]) for child in children]
        reached += children
    return Tree(members[source], tuple(edges))
