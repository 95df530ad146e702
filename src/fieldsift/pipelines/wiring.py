"""Tags that say which pipeline a node belongs to, and which of its inputs it can do without."""

from collections.abc import Callable, Iterable

from kedro.pipeline import Node, Pipeline


def optional(dataset: str) -> str:
    """Tag a node that gets this input only if an up-to-date one exists, and None otherwise."""
    return f"optional.{dataset}"


def unless(dataset: str, parameter: str) -> str:
    """Tag a node that gets None for this input, which is then not made, if a parameter is set."""
    return f"unless.{dataset}.{parameter}"


def when(parameter: str) -> str:
    """Tag a node that runs only if this parameter, or that of another such tag, is set.

    Otherwise, the nodes that take its outputs get None.
    """
    return f"when.{parameter}"


def stage_tag(name: str) -> str:
    """The registry's tag on the nodes of one pipeline folder."""
    return f"pipeline.{name}"


def stage_of(node: Node) -> str:
    """The pipeline whose folder defines this node."""
    return _tagged(node, "pipeline")[0]


def optional_inputs(node: Node) -> set[str]:
    """The inputs named by `optional` tags."""
    return set(_tagged(node, "optional"))


def replaced_inputs(node: Node, is_set: Callable[[str], bool]) -> set[str]:
    """The inputs named by `unless` tags whose parameter is set."""
    pairs = (tag.split(".", 1) for tag in _tagged(node, "unless"))
    return {dataset for dataset, parameter in pairs if is_set(parameter)}


def is_off(node: Node, is_set: Callable[[str], bool]) -> bool:
    """Whether the node has `when` tags, and none of their parameters is set."""
    switches = _tagged(node, "when")
    return bool(switches) and not any(map(is_set, switches))


def producers(pipeline: Pipeline) -> dict[str, Node]:
    """The node that makes each dataset."""
    return {output: node for node in pipeline.nodes for output in node.outputs}


def with_upstream(
    everything: Pipeline, stages: Iterable[str], is_set: Callable[[str], bool] = lambda _: False
) -> Pipeline:
    """These pipelines, and the whole of each one that they cannot do without."""
    made_by = producers(everything)
    pending, found = list(stages), set()
    while pending:
        stage = pending.pop()
        found.add(stage)
        for node in everything.only_nodes_with_tags(stage_tag(stage)).nodes:
            needed = set(node.inputs) - optional_inputs(node) - replaced_inputs(node, is_set)
            pending += {stage_of(made_by[name]) for name in needed if name in made_by} - found
    return everything.only_nodes_with_tags(*map(stage_tag, found))


def _tagged(node: Node, kind: str) -> list[str]:
    return [tag.removeprefix(f"{kind}.") for tag in node.tags if tag.startswith(f"{kind}.")]
