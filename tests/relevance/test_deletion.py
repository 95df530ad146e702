import numpy as np
import pytest

from fieldsift.archive import open_archive
from fieldsift.relevance.deletion import deletion_curve
from fieldsift.relevance.subject import Subject
from tests.relevance.models import barely_trained, shifted, train


def curve_of(trained, name, by=None):
    subject = Subject(trained.model, name, by)
    return deletion_curve(subject, trained.archive, trained.split.test[:4], cases=24, seed=0)


def test_removing_the_one_planted_cell_does_nearly_everything():
    curves = curve_of(shifted(), "moved").curves
    assert curves["largest of either sign"][0] > 0.5  # The mean size of unit noise is 0.8.
    assert max(curves["random"][0], curves["nearest"][0]) < 0.1


def test_a_linear_estimate_falls_by_just_the_relevance_removed():
    deletion = curve_of(barely_trained("resnet", "narrow"), "c", "regression")
    np.testing.assert_allclose(deletion.falls, deletion.relevance, atol=2e-4)
    assert deletion.foresight == pytest.approx(1)
    assert deletion.advantage("most positive") > 1


def test_climatology_has_no_curve():
    assert curve_of(barely_trained("resnet", "narrow"), "c", "climatology") is None


def test_relevant_cells_beat_random_ones_on_the_sample(sample):
    trained = train(
        open_archive(sample, variables=("uas", "vas", "ps")).to_dataset(("uas", "vas", "ps")),
        ("ps", "vas"),
        steps=60,
    )
    assert curve_of(trained, "uas").advantage("largest of either sign") > 2


@pytest.mark.parametrize("name", ["t2m", "tp"])
def test_relevant_cells_beat_random_ones_on_era5(real_data, name):
    archive = open_archive(real_data / "era5-peru-monthly", variables=("u10", "v10", name))
    trained = train(archive.to_dataset(archive.names), ("u10", "v10"), steps=60)
    assert curve_of(trained, name).advantage("largest of either sign") > 2
