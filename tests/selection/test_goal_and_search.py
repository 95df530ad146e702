from functools import cache

import numpy as np
import pytest
from pydantic import ValidationError

from fieldsift.errors import FieldsiftError
from fieldsift.selection.goal import Goal
from fieldsift.selection.options import SelectionOptions
from fieldsift.selection.scoring import Score
from fieldsift.selection.search import grow, refine


def goal(names="abcde", **options):
    return Goal.of(list(names), SelectionOptions(**options))


def test_the_default_is_half_rounded_down():
    assert list(goal().sizes) == [2]
    assert list(goal(pin="a b c").sizes) == [3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 5}, "keep=5 is impossible.*from 1 to 4"),
        ({"keep": 1, "pin": "a b"}, "2 are pinned"),
        ({"pin": "z"}, "selection.pin names z"),
        ({"tolerance": {"z": 1}}, "selection.tolerance names z"),
        ({"pin": "a b c d e"}, "nothing to select"),
        ({"names": "a"}, "at least two"),
    ],
)
def test_impossible_goals_are_named(options, message):
    with pytest.raises(FieldsiftError, match=message):
        goal(**options)


def test_keep_and_tolerance_exclude_each_other():
    with pytest.raises(ValidationError, match="not both"):
        SelectionOptions(keep=2, tolerance=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_swaps_undo_a_greedy_start(seed):
    random = np.random.default_rng(seed)
    names = [f"v{i:02}" for i in range(30)]
    planted = set(random.choice(names, 8, replace=False).tolist())

    def screen(kept):
        # Planted variables hurt in small sets, so the beam avoids them at first.
        loss = len(planted & set(kept)) * (1 if len(kept) < 6 else -1)
        return Score(kept, loss, dict.fromkeys(wanted.dropped(kept), loss))

    wanted = goal(names, keep=8)
    assert set(refine(wanted, grow(wanted, screen)[8], screen, 1)[0]) == planted


def test_among_many_variables_few_subsets_are_screened_and_each_fields_middle_level_is_kept():
    # A level is rebuilt from the nearest kept level of its own field.
    wanted = goal(
        [f"{field}{level}" for field in "abcdefghijklmnop" for level in range(5)], keep=16
    )

    @cache
    def screen(kept):
        errors = {
            name: min([3, *(abs(int(name[1]) - int(k[1])) / 2 for k in kept if k[0] == name[0])])
            for name in wanted.dropped(kept)
        }
        return Score(kept, np.mean(list(errors.values())), errors)

    middles = tuple(f"{field}2" for field in "abcdefghijklmnop")
    assert grow(wanted, screen)[16][0] == middles
    assert screen.cache_info().currsize < 4000  # Trying every addition takes over 9,000.
    askew = ("a0", "b4", "c1", *middles[3:])
    assert refine(wanted, [askew], screen, 1) == [middles]


def test_a_tie_is_a_gap_within_seed_noise_or_within_the_weathers():
    def score(*periods):
        return Score((), float(np.mean(periods)), {}, periods)

    best = score(1, 1, 1, 1)
    assert score(1.01, 1.01, 1.01, 1.01).ties_with(best)
    assert score(1.5, 0.7, 1.4, 0.8).ties_with(best)
    assert not score(1.1, 1.11, 1.09, 1.1).ties_with(best)
