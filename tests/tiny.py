"""Parameters that make every pipeline take seconds, for tests of how they fit together."""

TINY = ",".join(
    [
        "selection.recipe.steps=5",
        "selection.network.width=4",
        "selection.confirm=2",
        "training.recipe.steps=20",
        "training.recipe.validations=2",
        "training.network.width=8",
        "training.climatology=true",
        "super_resolution.recipe.steps=10",
        "super_resolution.factor=2",
        "explainability.samples=2",
        "compression_comparison.bounds=5",
        "compression_comparison.values=1000",
    ]
)
