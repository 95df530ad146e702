"""The explainability page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldsift.archive import Archive
from fieldsift.relevance.averaging import agreement
from fieldsift.relevance.deletion import ORDERS
from fieldsift.relevance.explanation import Explanation
from fieldsift.relevance.study import Study, doubt
from fieldsift.reports import explainability_figures as figures
from fieldsift.reports.outline import Outline, find_outline
from fieldsift.reports.page import Block, Callout, Figure, Heading, Page, Table, Text, format_value
from fieldsift.reports.style import with_units
from fieldsift.transfer.wording import architecture_name, describe_shares

_METHODS = {"lrp": "LRP", "integrated-gradients": "integrated gradients"}
_RED = {"value": "raised the estimate", "deviation": "made the error larger"}


def explainability_page(study: Study, archive: Archive) -> Page:
    writer = _Writer(study, archive)
    sections = (
        writer.answer(),
        writer.networks(),
        writer.other_places(),
        writer.over_time(),
        writer.field_to_field(),
        writer.faithfulness(),
    )
    return Page("Explainability", writer.summary(), [block for each in sections for block in each])


@dataclass(frozen=True)
class _Writer:
    study: Study
    archive: Archive

    def summary(self) -> str:
        subject, case = self.study.subject, self.study.cases[0]
        what = "The estimate" if self.study.question.selector == "value" else "The error"
        mean = "at" if case.pick.place.is_point else "averaged over"
        sentence = (
            f"{what} of {subject.name} {mean} {case.pick.place.label}, "
            f"{self._when(case.pick.index)}, is {self._amount(case.explanation.explained)}."
        )
        if not case.explanation.maps.any():
            return sentence
        shares = _shares(case.explanation)
        return (
            f"{sentence} The model looked most at "
            f"{subject.sources[shares.argmax()]}, which holds {shares.max():.0%} of the relevance."
        )

    def answer(self) -> Iterator[Block]:
        study, subject = self.study, self.study.subject
        case = study.cases[0]
        if reason := doubt(subject, case.explanation):
            yield Callout(reason, "warning")
        used = subject.model.shares[subject.name]
        if subject.shares != used:
            yield Callout(
                f"This explains the {describe_shares(subject.shares)} alone. For {subject.name}, "
                f"reconstruct uses: {describe_shares(used)}."
            )
        elif used["network"] < 1:
            yield Callout(
                f"The maps explain what reconstruct gives for {subject.name}: "
                f"{describe_shares(used)}. For the network alone, set "
                "explainability.estimator=network."
            )
        base = "its climatology" if subject.model.encoding.climatology else "its mean"
        yield Heading("What it looked at")
        yield Text(
            f"This is {case.pick.reason}. The estimate is {self._amount(case.estimate)} and the "
            f"truth {self._amount(case.truth)}. A cell's relevance is what its departure from "
            f"{base} gave to the explained number. Relevance describes the model, and is no "
            "evidence of cause in the atmosphere."
        )
        opinions = {_METHODS[method]: each.maps for method, each in study.opinions.items()}
        yield Figure(
            self.closeups(case.pick.place, opinions),
            f"Red cells {_RED[study.question.selector]}; blue ones did the opposite. Colour "
            "follows the square root, and the place is ringed. The two methods correlate at "
            f"{format_value(agreement(*opinions.values()))}. {self._legend}",
        )
        yield self._account(case.explanation)

    def networks(self) -> Iterator[Block]:
        rows = {architecture_name(name): each.maps for name, each in self.study.networks.items()}
        if rows:
            yield Heading("ResNet beside UNet")
            yield Figure(
                self.closeups(self.study.cases[0].pick.place, rows),
                "The same question put to each network alone. Their maps correlate at "
                f"{format_value(agreement(*rows.values()))}.",
            )

    def other_places(self) -> Iterator[Block]:
        cases = self.study.cases
        if len(cases) == 1:
            return
        yield Heading("Telling places")
        yield Table(
            ["chosen as", "place", "time", "estimate", "truth"],
            [
                [
                    c.pick.reason,
                    c.pick.place.label,
                    self._when(c.pick.index),
                    self._amount(c.estimate),
                    self._amount(c.truth),
                ]
                for c in cases
            ],
            "No place was given, so these were chosen. Set explainability.latitude and "
            "explainability.longitude for another.",
        )
        for case in cases[1:]:
            yield Figure(
                self.closeups(case.pick.place, {"": case.explanation.maps}),
                f"{case.pick.place.label}, {self._when(case.pick.index)}: {case.pick.reason}.",
            )

    def over_time(self) -> Iterator[Block]:
        study, place, mean = self.study, self.study.cases[0].pick.place, self.study.average
        yield Heading("The same place at other times")
        rows = {self._when(index): each.maps for index, each in study.successive.items()}
        yield Figure(self.closeups(place, rows), "Successive samples, on one colour scale.")
        caption = f"The mean absolute relevance over {mean.count} test samples."
        if np.isfinite(mean.single_agreement + mean.mean_agreement):
            caption += (
                f" Two single samples correlate at {mean.single_agreement:.2f}; the means of the "
                f"odd and of the even samples at {mean.mean_agreement:.2f}."
            )
        yield Figure(self.closeups(place, {"mean": mean.magnitude}, "magnitude"), caption)

    def field_to_field(self) -> Iterator[Block]:
        feeding, model = self.study.feeding, self.study.subject.model
        weighted = "Area-weighted" if model.grid.area_weighted else "Unweighted"
        yield Heading("Which field feeds which")
        yield Table(
            ["rebuilt", "by", *(f"{source} [%]" for source in feeding.sources)],
            [
                [
                    name,
                    describe_shares(replace(self.study.subject, name=name).shares),
                    *(_percent(share) for share in shares),
                ]
                for name, shares in zip(feeding.targets, feeding.shares, strict=True)
            ],
            f"Each input's share of the relevance. {weighted} mean, over every cell of "
            f"{feeding.count} test samples, of the size of that input's summed map.",
            in_terminal=True,
        )
        if feeding.table.any():
            units = {name: model.variables[name].units for name in feeding.targets}
            yield Figure(
                figures.feeding_maps(feeding, units, self.outline),
                f"Where the strongest inputs feed each variable (the first {figures.MOST_TARGETS} "
                "at most). field_to_field.nc holds every pair.",
            )

    def faithfulness(self) -> Iterator[Block]:
        if (deletion := self.study.deletion) is None:
            return
        yield Heading("Are the maps faithful?")
        positive, largest = map(deletion.advantage, ORDERS[:2])
        if not max(positive, largest) > 1:  # At a few points, the large cells may all be negative.
            yield Callout("The most relevant cells matter no more than random ones.", "warning")
        yield Figure(
            figures.deletion_figure(deletion, self._labelled("mean change of the estimate")),
            f"At {len(deletion.falls)} random points of the test split, input cells were set to "
            "their base: never more than half of those that the model can see. Against random "
            f"ones among them, the most positive by LRP move the estimate {positive:.1f} times as "
            f"far, and the largest of either sign, which partly cancel, {largest:.1f} times. The "
            f"relevance removed correlates with the change at {deletion.foresight:.2f}.",
        )

    @cached_property
    def outline(self) -> Outline | None:
        return find_outline(self.archive)

    @cached_property
    def closeups(self) -> figures.Closeups:
        sources = self.study.subject.sources
        return figures.Closeups(self.archive.grid, self.outline, sources, self._units)

    @property
    def _units(self) -> str:
        return self.study.subject.variable.units

    @property
    def _legend(self) -> str:
        cut = len(self.study.subject.sources) > figures.MOST_COLUMNS
        more = f"The {figures.MOST_COLUMNS} strongest inputs are shown. " if cut else ""
        return more + (self.outline.caption if self.outline else "")

    def _account(self, explanation: Explanation) -> Table:
        nets, shares = explanation.maps.sum(axis=(1, 2)), _shares(explanation)
        sources = zip(self.study.subject.sources, nets, map(_percent, shares), strict=True)
        rows = [
            *map(list, sources),
            ["absorbed: base, biases and free context", explanation.absorbed, None],
            ["not accounted for", explanation.residual, None],
            ["explained", explanation.explained, None],
        ]
        columns = ["input", self._labelled("sum of its map"), "share of absolute relevance [%]"]
        return Table(columns, rows, "How the explained number adds up.", [len(rows) - 1])

    def _amount(self, value: float) -> str:
        return f"{value:.5g} {self._units}".strip() if np.isfinite(value) else "missing"

    def _labelled(self, name: str) -> str:
        return with_units(name, self._units)

    def _when(self, index: int) -> str:
        return self.archive.samples.label(index)


def _shares(explanation: Explanation) -> np.ndarray:
    sizes = abs(explanation.maps).sum(axis=(1, 2))
    return sizes / (sizes.sum() or np.nan)


def _percent(share: float) -> int | None:
    return round(100 * float(share)) if np.isfinite(share) else None
