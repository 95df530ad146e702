"""Parameters of the final training. Importing them does not import torch."""

from typing import Literal, NamedTuple

from pydantic import Field, PositiveInt

from fieldsift.archive import Scaling
from fieldsift.fitting.recipe import Design, Recipe
from fieldsift.parameters import Effort, Names, Parameters


class _Budget(NamedTuple):
    steps: int
    batch_size: int
    width: int


_BUDGETS: dict[Effort, _Budget] = {
    "quick": _Budget(3000, 16, 32),
    "standard": _Budget(20_000, 64, 64),
    "thorough": _Budget(60_000, 128, 96),
}
_CROP = 24


class TrainingOptions(Parameters):
    """The final transfer model."""

    keep: Names | None = Field(
        None, description="The variables to keep. When given, selection does not run."
    )
    network: Design = Field(
        default_factory=Design.model_construct, description="The network; `effort` sets its width."
    )
    recipe: Recipe = Field(
        default_factory=Recipe.model_construct, description="Its training; `effort` sets the steps."
    )
    scaling: Scaling = Field(
        "global", description="Standardize each variable as a whole, or cell by cell."
    )
    free_context: bool = Field(
        True, description="Also give the network position, season, time of day and the Sun."
    )
    climatology: bool | Literal["auto"] = Field(
        "auto",
        description="Predict departures from climatology. `auto` tries both ways briefly, and "
        "takes the one that validates better.",
    )
    area_weighted: bool = Field(True, description="Weigh cells by their area in the loss.")
    fallback: bool = Field(
        True,
        description="Mix in the baselines, up to all of an estimate, where that validates better.",
    )

    def at_effort(self, effort: Effort, training_samples: int) -> "TrainingOptions":
        """The same options, with the budget filled in wherever the user left it open."""
        budget = _BUDGETS[effort]
        # Many small crops show the most weather per step, but a UNet looks further.
        wider = 2 if self.network.architecture == "unet" else 1
        recipe = self.recipe.for_samples(
            training_samples,
            steps=budget.steps,
            batch_size=budget.batch_size // wider**2,
            crop=_CROP * wider,
            optimizer="muon",
            learning_rate=1e-2,
            weight_decay=0.3,
            validations=20,
            patience=10,
        )
        network = self.network.with_defaults(width=budget.width)
        return self.model_copy(update={"recipe": recipe, "network": network})


class StudyOptions(Parameters):
    """The experiments of Farokhmanesh et al. (2023). Each adds a section to the training page."""

    stability: bool = Field(False, description="Rank the variables with several seeds (Fig. 5).")
    ranking: bool = Field(
        False, description="Losses per round, and early against converged ranking (Fig. 6)."
    )
    extremes: bool = Field(False, description="The best against the worst subset (Figs. 7, 8).")
    architecture: bool = Field(False, description="ResNet against UNet.")
    scaling: bool = Field(False, description="Global against per-cell standardization.")
    seeds: int = Field(5, ge=2, description="`stability`: networks per variable.")
    subsets: int = Field(
        20, ge=2, description="`ranking`, `extremes`: if there are more subsets, draw this many."
    )
    convergence: PositiveInt = Field(
        4, description="`ranking`: how many times longer than in selection a converged run is."
    )
