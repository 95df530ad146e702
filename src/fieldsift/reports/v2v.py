"""V2V's part of the selection page: Fig. 1b of Farokhmanesh et al. (2023), and its graph."""

from itertools import cycle, product
from typing import Any

import numpy as np

from fieldsift.reports.page import Block, Callout, Figure, Heading, Table
from fieldsift.reports.style import COLOURS, subplots


def v2v_blocks(evidence: dict[str, Any]) -> list[Block]:
    columns = ("source", "target", "distance", "divergence", "loss")
    return [
        Heading("V2V: which variables look alike"),
        _finding(evidence),
        Figure(
            _latent_figure(evidence),
            "Left: t-SNE of the autoencoder's features, one point per variable and time. "
            "Right: the mean distance between features, 0 for twins and about 1 for unrelated "
            "fields. Groups come from the distances; t-SNE is only a picture.",
        ),
        Table(
            ["from", "to", "distance", "KL divergence", "validation L1"],
            [[edge[column] for column in columns] for edge in evidence["translations"]],
            "V2V's own networks, each translating one standardized variable into another. The "
            "other scores on this page come from a network that sees all the kept variables.",
        ),
    ]


def _finding(evidence: dict[str, Any]) -> Callout:
    threshold, needed = evidence["threshold"], evidence["threshold_needed"]
    groups = "; ".join(" with ".join(members) for members in evidence["groups"])
    found = (
        f"At V2V's threshold of {threshold:g}, these variables group: {groups}."
        if groups
        else f"No variables group at V2V's threshold of {threshold:g}, so V2V would drop none."
    )
    if needed < threshold:
        return Callout(found)
    return Callout(
        f"{found} Dropping as many as were asked for took a threshold of {needed:.2f}, which "
        "joins variables that are not alike. The masked strategy is likely to choose better.",
        "warning",
    )


def _latent_figure(evidence: dict[str, Any]) -> Any:
    names = evidence["names"]
    figure, [[embedding, matrix]] = subplots(1, 2, height=3.9)
    styles = cycle(product("os^Dv", COLOURS))
    for points, (marker, colour) in zip(evidence["embedding"], styles, strict=False):
        embedding.scatter(*np.transpose(points), s=12, marker=marker, color=colour)
    figure.legend(
        embedding.collections, names, loc="outside left center", ncols=1 + len(names) // 16
    )
    embedding.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    image = matrix.imshow(evidence["distances"], vmin=0, cmap="viridis")
    matrix.set_xticks(range(len(names)), names, rotation=90)
    matrix.set_yticks(range(len(names)), names)
    figure.colorbar(image, label="relative distance")
    return figure
