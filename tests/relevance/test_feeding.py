import numpy as np
import pytest

from fieldsift.relevance import feeding
from fieldsift.relevance.explanation import explain_cases
from fieldsift.relevance.places import Place
from fieldsift.relevance.subject import Subject
from tests.relevance.models import awkward, barely_trained, mixed

SAMPLES = np.array([30, 35])


@pytest.mark.parametrize(
    ("trained", "by"),
    [
        (lambda: barely_trained("paper resnet", "global"), "network"),
        (lambda: mixed(barely_trained("unet", "global"), network=0.6, regression=0.4), None),
        (lambda: barely_trained("resnet", "regional"), "regression"),
        (lambda: mixed(awkward(), network=0.6, regression=0.4), None),
    ],
)
def test_each_cell_holds_the_sums_of_its_own_relevance_maps(trained, by):
    model, archive = trained().model, trained().archive
    subjects = [Subject(model, name, by) for name in model.drop]
    found = feeding.field_to_field(subjects, archive, SAMPLES)
    for subject, maps in zip(subjects, found.maps, strict=True):
        for row, column in [(0, 0), (7, 9)]:
            place = Place.cell(archive.grid, row, column)
            cases = [(scene, place) for scene in subject.scenes(archive, SAMPLES, False)]
            sums = [abs(each.maps.sum(axis=(1, 2))) for each in explain_cases(subject, cases)]
            expected = np.mean(sums, axis=0)
            np.testing.assert_allclose(maps[:, row, column], expected, atol=1e-4 * expected.max())
        assert np.array_equal(np.isfinite(maps[0]), subject.valid)
    means = np.ma.average(
        np.ma.masked_invalid(found.maps).reshape(*found.table.shape, -1),
        axis=2,
        weights=archive.grid.area_weights.ravel(),
    )
    np.testing.assert_allclose(found.table, means, rtol=1e-4)


def test_maps_that_would_be_too_large_are_block_means(monkeypatch):
    trained = barely_trained("resnet", "global")
    subjects = [Subject(trained.model, "c")]
    fine = feeding.field_to_field(subjects, trained.archive, SAMPLES)
    monkeypatch.setattr(feeding, "_MAP_VALUES", fine.maps.size // 8)
    coarse = feeding.field_to_field(subjects, trained.archive, SAMPLES)
    assert coarse.grid.shape == (9, 18)
    blocks = fine.maps.reshape(1, 3, 9, 3, 18, 3).mean(axis=(3, 5))
    np.testing.assert_allclose(coarse.maps, blocks, rtol=1e-5)
    np.testing.assert_array_equal(coarse.table, fine.table)
