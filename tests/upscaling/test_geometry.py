import numpy as np
import pytest
import torch

from fieldsift.archive import Grid
from fieldsift.errors import FieldsiftError
from fieldsift.upscaling.geometry import Geometry, subdivide
from fieldsift.upscaling.windows import Window


def globe(step):
    return Grid(np.arange(-90, 90.1, step), np.arange(0, 360, step), periodic=True)


def waves(grid):
    lat, lon = np.radians(grid.latitude), np.radians(grid.longitude)
    return torch.tensor(np.cos(lat) ** 2 * np.sin(3 * lon + 1) + np.sin(lat)).float()


def projected(rows, columns):
    y, x = np.arange(float(rows)), np.arange(float(columns))
    positions = np.stack(np.broadcast_arrays(40 + y[:, None] + x / 9, 175 + x - y[:, None] / 9))
    return Grid(y, x, False, False, positions)


def test_the_papers_grids_meet_by_coordinates():
    geometry = Geometry.between(globe(1), globe(0.5), None)
    assert (geometry.factor, geometry.blocks, geometry.nested) == (2, (181, 360), False)
    fine = geometry.bicubic(waves(geometry.coarse))[:361]
    torch.testing.assert_close(fine, waves(geometry.fine), atol=1e-3, rtol=0)
    centres = Grid(np.arange(-89.75, 90, 1), np.arange(0.25, 360, 1))
    blocks = geometry.to_blocks(waves(geometry.coarse))[:180]
    torch.testing.assert_close(blocks, waves(centres), atol=1e-4, rtol=0)


def test_blocks_go_evenly_round_the_circle():
    fine = Grid(np.linspace(-88, 88, 50), np.arange(100) * 3.6, periodic=True)
    assert (
        Geometry.between(globe(10), fine, None).factor == 2
    )  # 3 is nearer, but 100 / 3 is not whole.


@pytest.mark.parametrize(
    ("west", "east", "first"), [(-20, 20, -20), (160, -160, 160), (340, 20, -20)]
)
def test_regions_cross_greenwich_and_the_date_line(west, east, first):
    geometry = Geometry.between(globe(2), globe(1), (30, 50, west, east))
    np.testing.assert_array_equal(geometry.coarse.x, first + np.arange(0, 41, 2))
    np.testing.assert_array_equal(geometry.fine.x, first + np.arange(-1, 42))
    fine = geometry.bicubic(waves(geometry.coarse))[: len(geometry.fine.y), :43]
    torch.testing.assert_close(
        fine[4:-4, 4:-4], waves(geometry.fine)[4:-4, 4:-4], atol=1e-3, rtol=0
    )
    cut = Window.of_part(geometry.fine, globe(1)).cut(waves(globe(1)).numpy())
    np.testing.assert_allclose(cut, waves(geometry.fine), atol=1e-6)


def test_a_regions_blocks_are_those_of_the_whole_grid():
    geometry = Geometry.by_coarsening(globe(1), 4, (0, 21, -11, 9))
    np.testing.assert_array_equal(geometry.coarse.x, [-10.5, -6.5, -2.5, 1.5, 5.5])
    assert geometry.nested
    assert Window.find(geometry.coarse, globe(1).coarsen(4)).columns.tolist() == [87, 88, 89, 0, 1]


def test_a_global_source_is_cut_to_a_regional_truth():
    fine = Grid(np.arange(40, 44.1, 0.25), np.arange(-3, 3.1, 0.25))
    geometry = Geometry.between(globe(1), fine, None)
    assert (geometry.coarse.shape, geometry.fine.shape, geometry.factor) == ((5, 7), (17, 25), 4)


def test_projected_grids_pair_only_as_blocks():
    fine = projected(8, 12)
    assert Geometry.between(fine.coarsen(2), fine, None).nested
    with pytest.raises(FieldsiftError, match="cdo remapbil"):
        Geometry.between(projected(4, 6), fine, None)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Geometry.between(globe(1), globe(2), None), "must be the fine one"),
        (lambda: Geometry.by_coarsening(globe(30), 4, None), "smaller factor"),
        (lambda: Geometry.by_coarsening(globe(1), 4, (0, 1, 0, 1)), "must overlap"),
        (lambda: Window.of_part(globe(2), globe(3)), "no part of"),
        (lambda: Window.inside(Grid(*np.ones((2, 1)), False), (0, 1, 0, 1)), "no latitudes"),
    ],
)
def test_impossible_grids_are_named(make, message):
    with pytest.raises(FieldsiftError, match=message):
        make()


def test_subdividing_stops_at_the_poles():
    grid = subdivide(globe(90), 2)
    assert grid.y.tolist() == [-78.75, -56.25, -22.5, 22.5, 56.25, 78.75]
    assert grid.x[:3].tolist() == [-22.5, 22.5, 67.5]


def test_subdividing_undoes_coarsening_on_a_projection():
    fine = projected(8, 12)
    assert subdivide(fine.coarsen(2), 2).difference(fine) is None
