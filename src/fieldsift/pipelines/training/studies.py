"""Nodes for the studies of Farokhmanesh et al. (2023). Each runs only when it is turned on.

Studies of ranking train selection's networks; the others train the final model.
"""

from pathlib import Path
from typing import Any

from fieldsift.fitting.task import Task
from fieldsift.selection.options import SelectionOptions
from fieldsift.transfer.options import TrainingOptions


def study_stability(
    task: Task, scratch: Path, selection: SelectionOptions, seeds: int
) -> dict[str, Any]:
    from fieldsift.selection.studies import rank_stability, workbench

    return rank_stability(workbench(task, selection), seeds, scratch)


def rank_early(
    task: Task, scratch: Path, selection: SelectionOptions, subset: list[str], most: int
) -> dict[str, Any]:
    """Subsets of the same size as the model's."""
    from fieldsift.selection.studies import early_ranking, workbench

    bench = workbench(task, selection)
    return early_ranking(bench, len(subset), most, scratch)


def rank_converged(
    task: Task, scratch: Path, selection: SelectionOptions, early: dict[str, Any], convergence: int
) -> dict[str, Any]:
    from fieldsift.selection.studies import converged_ranking, workbench

    bench = workbench(task, selection)
    return converged_ranking(bench, early, convergence, scratch)


def study_extremes(
    task: Task, scratch: Path, early: dict[str, Any], options: TrainingOptions
) -> Any:
    from fieldsift.transfer.variants import best_and_worst

    ranked = [entry["keep"] for entry in early["subsets"]]
    return best_and_worst(task.resumable(scratch), ranked, options)


def study_architecture(
    task: Task, scratch: Path, checkpoint: Any, evaluation: Any, options: TrainingOptions
) -> tuple[Any, dict[str, Any]]:
    """The checkpoint of the other architecture, and both networks' test errors."""
    from fieldsift.transfer.model import TransferModel
    from fieldsift.transfer.variants import summarize, vary
    from fieldsift.transfer.wording import architecture_name

    model = TransferModel.load(checkpoint)
    other = "unet" if model.design.architecture == "resnet" else "resnet"
    design = model.design.model_copy(update={"architecture": other})
    rival = vary(task.resumable(scratch), model, options, network=design)
    return rival[0].to_checkpoint(), {
        architecture_name(each.design.architecture): summarize(each, scores)
        for each, scores in ((model, evaluation), rival)
    }


def study_scaling(
    task: Task, scratch: Path, checkpoint: Any, evaluation: Any, options: TrainingOptions
) -> dict[str, Any]:
    from fieldsift.transfer.model import TransferModel
    from fieldsift.transfer.variants import summarize, vary

    model = TransferModel.load(checkpoint)
    other = "per-cell" if options.scaling == "global" else "global"
    rival = vary(task.resumable(scratch), model, options, scaling=other)
    return {options.scaling: summarize(model, evaluation), other: summarize(*rival)}
