import numpy as np
import pytest
import xarray as xr

from fieldsift.archive import write_netcdf
from fieldsift.errors import FieldsiftError
from fieldsift.parameters import RunOptions
from fieldsift.pipelines.explainability.nodes import (
    check_question,
    export_relevance,
    report_relevance,
    study_relevance,
)
from fieldsift.relevance.options import ExplainabilityOptions
from fieldsift.reports.page import Callout, Figure, Heading, Table
from fieldsift.reports.rendering import to_html
from tests.relevance.models import EAST, NORTH, TIME, awkward, barely_trained, shifted, total


def study_of(trained, rival=None, **options):
    checkpoints = trained.model.to_checkpoint(), rival and rival.model.to_checkpoint()
    options = check_question(trained.archive, ExplainabilityOptions(**options))
    return study_relevance(*checkpoints, trained.archive, trained.split, options, RunOptions())


def blocks_of(page, kind):
    return [block for block in page.blocks if isinstance(block, kind)]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"variable": "t2m"}, "varying fields are a, b, sst"),
        ({"latitude": 5, "longitude": 100}, "lies outside"),
        ({"time": 1999}, "No sample fits '1999'"),
    ],
)
def test_a_question_is_checked_without_a_model(asked, message):
    archive, good = awkward().archive, ExplainabilityOptions(time=TIME)
    assert check_question(archive, good) == {"time": TIME}
    with pytest.raises(FieldsiftError, match=message):
        check_question(archive, ExplainabilityOptions(**asked))


def test_the_study_picks_the_worst_and_a_typical_place_in_the_test_split():
    trained = shifted()
    test = trained.split.test
    errors = abs(
        trained.model.rebuild(trained.archive, test) - trained.archive.read(test, ["moved"])
    )
    worst, second, typical = study_of(trained, selector="deviation").cases
    assert worst.explanation.explained == pytest.approx(errors[:, :, 1:-1].max(), rel=1e-4)
    assert "polar rows aside" in worst.pick.reason
    assert worst.explanation.explained == pytest.approx(abs(worst.estimate - worst.truth), rel=1e-4)
    rows, columns = np.abs(np.subtract(worst.pick.place.centre, second.pick.place.centre))
    assert max(rows, min(columns, 24 - columns)) > 8
    assert 0.2 < (errors < typical.explanation.explained).mean() < 0.8
    assert {case.pick.index for case in (worst, second, typical)} <= set(test)


def test_the_saved_maps_add_up(tmp_path):
    trained = barely_trained("resnet", "regional")
    study = study_of(trained, variable="c", region="-5 5 170 -170", time=TIME, samples=3)
    for name, dataset in zip("rmf", export_relevance(study, trained.archive), strict=True):
        write_netcdf(dataset, tmp_path / f"{name}.nc")
    maps, mean, feeding = (xr.load_dataset(tmp_path / f"{name}.nc") for name in "rmf")
    assert list(maps) == list(mean) == list(feeding.input) == ["a", "b", "orog"]
    assert total(maps) + maps.absorbed == pytest.approx(maps.explained, rel=1e-10)
    assert maps.explained == pytest.approx(study.cases[0].estimate, rel=1e-6)
    assert (
        "averaged over 5°S to 5°N, 170°E to 170°W"
        in report_relevance(study, trained.archive).summary
    )
    assert mean.samples_averaged == feeding.samples_averaged == 3
    np.testing.assert_allclose(feeding.share.sum("input"), 1, rtol=1e-6)


def test_the_mean_of_a_direction_over_a_region_goes_the_short_way_round():
    trained = awkward()
    asked = {"region": "0 11 10 25", "time": TIME, "selector": "deviation", "samples": 1}
    (case,) = study_of(trained, variable="wdir", **asked).cases
    angles = np.radians(trained.dataset.wdir.sel(time=TIME))
    mean = (np.exp(1j * angles) * np.cos(np.radians(angles.lat))).sum()
    assert case.truth == pytest.approx(np.angle(mean, deg=True) % 360, abs=0.01)


def test_the_page_shows_the_planted_cell_beside_the_mark_across_the_seam():
    trained = shifted()
    page = report_relevance(study_of(trained, latitude=7.5, longitude=-15), trained.archive)
    assert "looked most at a," in page.summary
    axes = blocks_of(page, Figure)[0].figure.axes[0]
    mesh, mark = axes.collections[0], axes.lines[0].get_xydata()[0]
    row, column = np.unravel_index(abs(mesh.get_array()).argmax(), mesh.get_array().shape)
    centre = mesh.get_coordinates()[row : row + 2, column : column + 2].mean(axis=(0, 1))
    np.testing.assert_allclose(centre - mark, (15 * EAST, 15 * NORTH))
    assert mark[0] % 360 == 345
    assert "Which field feeds which" in to_html(page)


def test_the_page_sets_both_networks_side_by_side_on_one_scale():
    trained, rival = (barely_trained(each, "narrow") for each in ("resnet", "unet"))
    page = report_relevance(study_of(trained, rival), trained.archive)
    assert Heading("ResNet beside UNet") in page.blocks
    panels = blocks_of(page, Figure)[1].figure.axes
    assert [axes.get_ylabel() for axes in panels if axes.get_ylabel()] == ["ResNet", "UNet"]
    assert len({axes.collections[0].get_clim() for axes in panels}) == 1


def test_the_page_says_when_climatology_leaves_nothing_to_explain():
    trained = awkward()
    page = report_relevance(study_of(trained, estimator="climatology"), trained.archive)
    assert "looks at no input" in blocks_of(page, Callout)[0].text
    assert blocks_of(page, Table)[-1].rows[0] == ["sst", "climatology", None, None]
