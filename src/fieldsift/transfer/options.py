"""Parameters of the final training. Importing them does not import torch."""

from typing import Literal

from pydantic import Field, PositiveInt

from fieldsift.fitting.recipe import Design, Recipe
from fieldsift.parameters import Effort, Names, Parameters

_STEPS: dict[Effort, int] = {"quick": 3000, "standard": 20_000, "thorough": 80_000}
_WIDTH: dict[Effort, int] = {"quick": 32, "standard": 64, "thorough": 96}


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
    scaling: Literal["global", "per-cell"] = Field(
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
        recipe = self.recipe.with_defaults(
            steps=_STEPS[effort],
            optimizer="muon",
            learning_rate=1e-2,
            weight_decay=0.3,
            validations=20,
            patience=10,
        ).for_samples(training_samples)
        network = self.network.with_defaults(width=_WIDTH[effort])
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
