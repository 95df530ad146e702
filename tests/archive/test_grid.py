import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fieldsift.archive import Grid, ReadOptions, open_archive
from fieldsift.errors import FieldsiftError
from tests.builders import build_dataset

GLOBE = Grid(np.array([-90.0, 0, 90]), np.arange(4) * 90.0, periodic=True)
PACIFIC = Grid(np.arange(4.0), np.arange(178.0, 184))


def curvilinear(grid):
    return Grid(grid.y, grid.x, False, False, np.stack([grid.latitude, grid.longitude]))


def test_rows_are_weighted_by_the_area_between_their_edges():
    cap = 1 - np.sqrt(0.5)
    assert_allclose(GLOBE.area_weights[:, 0], 1.5 * np.array([cap, np.sqrt(2), cap]), rtol=1e-6)
    north = Grid(np.arange(40.0, 70), np.arange(5.0))
    assert_allclose(curvilinear(north).area_weights, north.area_weights, rtol=0.03)
    unplaced = Grid(north.y, north.x, geographic=False)
    assert not unplaced.area_weighted
    assert np.all(unplaced.area_weights == 1)


@pytest.mark.parametrize("grid", [PACIFIC, curvilinear(PACIFIC)])
def test_places_are_found_across_the_date_line(grid):
    assert grid.locate(2.2, -177.9) == (2, 4)
    with pytest.raises(FieldsiftError, match="Latitude 2, longitude 0 lies outside a 4x6 grid"):
        grid.locate(2, 0)


def test_the_nearest_column_of_a_globe_may_be_the_first():
    assert GLOBE.locate(80, 350) == (2, 0)


@pytest.mark.parametrize("grid", [PACIFIC, curvilinear(PACIFIC)])
def test_grids_are_coarsened_cut_and_saved(grid):
    coarse = grid.coarsen(2)
    assert_allclose(coarse.longitude[0] % 360, [178.5, 180.5, 182.5], atol=1e-3)
    assert_allclose(coarse.latitude[:, 0], [0.5, 2.5], atol=1e-3)
    assert "2x3" in grid.difference(coarse)
    assert grid.window([0, 1], [0, 1]).difference(grid.window([0, 1], [1, 2]))
    assert Grid.from_dict(json.loads(json.dumps(grid.to_dict()))).difference(grid) is None


def test_only_a_whole_circle_stays_periodic():
    assert GLOBE.coarsen(2).periodic
    assert not GLOBE.coarsen(3).periodic
    window = GLOBE.window([1], [3, 0, 1])
    assert (window.periodic, list(window.x)) == (False, [-90, 0, 90])


def test_a_region_of_a_curvilinear_grid_is_the_box_of_cells_around_it():
    truth = build_dataset(["a"], region=(40, 47, 0, 15)).sortby("lat", ascending=False)
    lat, lon = np.meshgrid(truth.lat, truth.lon, indexing="ij")
    stored = truth.rename(lat="y", lon="x").drop_vars(["y", "x"])
    stored = stored.assign_coords(lat=(("y", "x"), lat), lon=(("y", "x"), lon))
    archive = open_archive(stored, ReadOptions(latitude="42 44", longitude="3 4"))
    assert archive.flipped == (True, False)
    assert_allclose(archive.read([0])[0, 0], truth.a[0].sel(lat=[42, 43, 44], lon=[3, 4]))


def test_a_region_runs_eastward_across_any_meridian():
    grid = Grid(np.array([-10.0, np.float32(10.1)]), np.arange(4) * 90.0, periodic=True)
    assert grid.inside(0, 10.1, -90, 0).tolist() == [[False] * 4, [True, False, False, True]]
    assert grid.inside(-90, 90, -180, 180).all()
