"""From a subset to a tested model and its page."""

from kedro.pipeline import Node, Pipeline

from fieldsift.pipelines.training import nodes, studies
from fieldsift.pipelines.wiring import unless, when

_TASK = ["training_task", "scratch"]
_MODEL = ["transfer_model", "transfer_evaluation"]
_STUDIES = [
    "rank_stability",
    "early_ranking",
    "converged_ranking",
    "extreme_subsets",
    "architecture_comparison",
    "scaling_comparison",
]


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                nodes.choose_subset,
                ["selection", "params:training.keep"],
                "subset",
                name="choose_subset",
                tags=[unless("selection", "training.keep")],
            ),
            Node(
                nodes.gather_task,
                ["archive", "split", "statistics", "run_options"],
                "training_task",
                name="gather_training_task",
            ),
            Node(
                nodes.train_model, [*_TASK, "subset", "params:training"], _MODEL, name="train_model"
            ),
            Node(
                studies.study_stability,
                [*_TASK, "params:selection", "params:studies.seeds"],
                "rank_stability",
                name="study_stability",
                tags=[when("studies.stability")],
            ),
            Node(
                studies.rank_early,
                [*_TASK, "params:selection", "subset", "params:studies.subsets"],
                "early_ranking",
                name="rank_subsets_early",
                tags=[when("studies.ranking"), when("studies.extremes")],
            ),
            Node(
                studies.rank_converged,
                [*_TASK, "params:selection", "early_ranking", "params:studies.convergence"],
                "converged_ranking",
                name="rank_subsets_converged",
                tags=[when("studies.ranking")],
            ),
            Node(
                studies.study_extremes,
                [*_TASK, "early_ranking", "params:training"],
                "extreme_subsets",
                name="study_best_and_worst",
                tags=[when("studies.extremes")],
            ),
            Node(
                studies.study_architecture,
                [*_TASK, *_MODEL, "params:training"],
                ["rival_model", "architecture_comparison"],
                name="study_architecture",
                tags=[when("studies.architecture")],
            ),
            Node(
                studies.study_scaling,
                [*_TASK, *_MODEL, "params:training"],
                "scaling_comparison",
                name="study_scaling",
                tags=[when("studies.scaling")],
            ),
            Node(
                nodes.report_training,
                ["archive", "split", *_MODEL, "params:output", "params:studies", *_STUDIES],
                "training_page",
                name="report_training",
            ),
        ]
    )
