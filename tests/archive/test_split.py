import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pydantic import ValidationError

from fieldsift.archive import Split, SplitOptions, open_archive, split_samples
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset


@pytest.fixture(scope="module")
def months():
    return open_archive(build_dataset(["a"], steps=100, frequency="MS"))


def parts(split):
    return [split.train.tolist(), split.validation.tolist(), split.test.tolist()]


def test_the_default_is_contiguous_70_15_15(months):
    split = split_samples(months)
    assert parts(split) == [[*range(70)], [*range(70, 85)], [*range(85, 100)]]
    assert not split.warnings
    assert "test 15 samples (2008-02-01T00:00 to 2009-04-01T00:00)" in split.describe()


def test_dates_leave_the_rest_for_training_and_survive_json(months):
    split = split_samples(months, SplitOptions(validation=2002, test="2009-01/"))
    assert parts(split) == [[*range(12), *range(24, 96)], [*range(12, 24)], [*range(96, 100)]]
    assert split.warnings == ("The test split has only 4 time steps: too few to trust.",)
    again = Split.from_dict(json.loads(json.dumps(split.to_dict())))
    assert (parts(again), again.describe()) == (parts(split), split.describe())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": "2001/2005", "validation": 2005, "test": 2006}, "overlap at 2005-01-01"),
        ({"validation": 2005, "test": 2020}, "test period 2020/2020 holds no samples"),
        ({"by": "member"}, "no members"),
    ],
)
def test_impossible_splits_are_refused(months, options, message):
    with pytest.raises(FieldsiftError, match=message):
        split_samples(months, SplitOptions(**options))


@pytest.mark.parametrize("options", [{"test": 2005}, {"test_fraction": 0.9}])
def test_incomplete_options_are_refused(options):
    with pytest.raises(ValidationError):
        SplitOptions(**options)


def test_a_long_ensemble_is_split_by_time_unless_members_are_asked_for():
    archive = open_archive(build_dataset(["a"], members=7))
    assert_array_equal(split_samples(archive).test, np.arange(34 * 7, 40 * 7))
    by_member = split_samples(archive, SplitOptions(by="member"))
    assert_array_equal(by_member.test, np.arange(6, 40 * 7, 7))
