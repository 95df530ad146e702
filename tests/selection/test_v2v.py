import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy

from fieldsift.fitting.engine import CPU
from fieldsift.fitting.tiling import apply_tiled
from fieldsift.networks.v2v import Translator
from fieldsift.reports.page import Callout, Page
from fieldsift.reports.rendering import to_html
from fieldsift.reports.v2v import v2v_blocks
from fieldsift.selection.choose import choose
from fieldsift.selection.judge import Judge
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.v2v_graph import (
    Tree,
    group,
    latent_distances,
    transfer_difficulties,
    translation_tree,
)
from fieldsift.selection.workbench import Workbench
from tests.builders import build_dataset
from tests.transfer.planted import LAND, task_for

LINE = abs(np.subtract.outer(*[[0.0, 1.0, 3.0, 7.0]] * 2))


def select(dataset, scratch, steps, **options):
    task = task_for(dataset)
    chosen = SelectionOptions(
        strategy="v2v",
        recipe={"steps": 2, "validations": 1, "batch_size": 4, "tuned": False},
        v2v={"recipe": {"steps": steps}},
        **options,
    )
    bench = Workbench.of(task, chosen)
    return choose(Judge(bench, scratch))


def finding(answer):
    [callout] = [block for block in v2v_blocks(answer["evidence"]) if isinstance(block, Callout)]
    return callout


def test_distances_are_zero_for_twins_and_one_for_orthogonal_features():
    latents = np.array([[[1.0, 0]], [[1, 0]], [[0, 2]], [[-1, 0]]])
    np.testing.assert_allclose(latent_distances(latents)[0], [0, 0, 1, 2**0.5], atol=1e-7)


def test_difficulty_is_the_divergence_of_the_target_from_the_source():
    latents = np.random.default_rng(0).normal(size=(2, 3, 5))
    source, target = softmax(latents, axis=-1)
    expected = entropy(target, source, axis=-1).mean()
    assert transfer_difficulties(latents)[0, 1] == pytest.approx(expected)


def test_groups_join_the_closest_first():
    assert group(LINE, threshold=2.5) == ([[0, 1, 2], [3]], 2)
    assert group(LINE, fewest=3) == ([[0, 1], [2], [3]], 1)
    assert group(LINE, fewest=3, apart=[0, 1]) == ([[0], [1, 2], [3]], 2)


def test_the_source_has_the_least_total_path_cost_unless_one_is_pinned():
    costs = np.where(LINE <= 2, LINE, np.inf)
    assert translation_tree([0, 1, 2], costs) == Tree(1, ((1, 0), (1, 2)))
    assert translation_tree([0, 1, 2], costs, pinned=[2]) == Tree(2, ((2, 1), (1, 0)))


def test_twins_group_and_translate_into_each_other(tmp_path):
    twin = {"twin": lambda f: 3 * f["a"] + 1}
    dataset = build_dataset(("a", "b"), shape=LAND.shape, derived=twin, gaps={"b": LAND})
    answer = select(dataset, tmp_path, 80, keep=2, pin="twin")
    assert (answer["keep"], answer["networks_trained"]) == (["b", "twin"], 2)
    assert answer["evidence"]["groups"] == [["a", "twin"]]
    [translation] = answer["evidence"]["translations"]
    assert (translation["source"], translation["target"]) == ("twin", "a")
    assert translation["loss"] < 0.4  # Guessing the mean would give 0.8.
    assert finding(answer).kind == "note"


def test_it_says_so_when_no_variables_group(tmp_path):
    answer = select(build_dataset(shape=(16, 24)), tmp_path, 30, keep=2)
    assert len(answer["keep"]) == 2
    assert finding(answer).kind == "warning"
    assert "No variables group" in to_html(Page("", "", v2v_blocks(answer["evidence"])))


def test_finished_networks_are_not_trained_again(tmp_path, monkeypatch):
    dataset = build_dataset(shape=(16, 24))
    answer = select(dataset, tmp_path, 2, keep=1)
    monkeypatch.setattr("fieldsift.fitting.loop._Run.train", lambda *_: pytest.fail("trained"))
    assert select(dataset, tmp_path, 2, keep=1) == answer


def test_the_translator_tiles_without_seams():
    network, fields = Translator(period=None).eval(), torch.randn(1, 1, 21, 250)
    tiled, whole = (apply_tiled(network, fields, CPU, tile) for tile in (48, 300))
    torch.testing.assert_close(tiled, whole)
