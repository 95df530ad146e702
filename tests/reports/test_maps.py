import io

import numpy as np
import pytest
from PIL import Image

from fieldsift.archive import Grid, open_archive
from fieldsift.reports.maps import Panel, colour_limits, draw_map, gallery, map_figure, plane
from fieldsift.reports.outline import find_outline
from fieldsift.reports.rendering import to_png
from fieldsift.reports.style import subplots
from tests.builders import build_dataset

PACIFIC = Grid(np.arange(-20.0, 21, 5), np.arange(160.0, 201, 5))


def projected(latitude, longitude):
    y, x = (np.arange(float(size)) for size in latitude.shape)
    return Grid(y, x, geographic=False, positions=np.array([latitude, longitude]))


def test_north_is_up_and_east_is_right_across_the_date_line():
    figure, axes = subplots(height=2, width=2)
    north_east = (PACIFIC.latitude > 0) & (PACIFIC.longitude > 180)
    draw_map(axes[0, 0], PACIFIC, Panel(north_east * 2.0 - 1, "", kind="diverging"))
    pixels = np.asarray(Image.open(io.BytesIO(to_png(figure)))).astype(int)
    red, blue = (np.argwhere(pixels[..., a] > pixels[..., b] + 40) for a, b in [(0, 2), (2, 0)])
    assert red[:, 0].mean() < blue[:, 0].mean()
    assert red[:, 1].mean() > blue[:, 1].mean()
    assert axes[0, 0].get_xlim() == (157.5, 202.5)
    labels = axes[0, 0].xaxis.get_major_formatter().format_ticks([170, 180, 190])
    assert labels == ["170°E", "180°", "170°W"]


def test_a_zoom_shows_its_window_and_its_mark():
    panel = Panel(PACIFIC.latitude, "", window=(slice(0, 3), slice(2, 4)), mark=(1, 2))
    axes = map_figure(PACIFIC, [[panel]]).axes[0]
    assert (axes.get_xlim(), axes.get_ylim()) == ((167.5, 177.5), (-22.5, -7.5))
    assert axes.lines[0].get_xydata().tolist() == [[170, -15]]


def test_neighbours_with_the_same_units_share_a_scale():
    ones = np.ones(PACIFIC.shape)
    row = [
        Panel(ones, "a", "K"),
        Panel(3 * ones, "b", "K"),
        Panel(-2 * ones, "c", "K", "diverging"),
    ]
    figure = map_figure(PACIFIC, [row])
    assert [axes.collections[0].get_clim() for axes in figure.axes] == [(1, 3), (1, 3), (-2, 2)]


@pytest.mark.parametrize(
    ("values", "kind", "limits"),
    [
        ([np.nan, np.inf], "sequential", (0, 1)),
        ([0.0, 0.0], "diverging", (-1, 1)),
        ([0.0] * 999 + [7.0], "sequential", (0, 7)),
        ([2.0, 3.0] * 500 + [1e9], "magnitude", (0, 3)),
        ([10.0], "angle", (0, 360)),
    ],
)
def test_colour_limits_survive_awkward_fields(values, kind, limits):
    assert colour_limits([np.array(values)], kind) == limits


def test_a_rotated_grid_is_drawn_unbroken_at_its_true_positions():
    y, x = np.mgrid[:5, :6].astype(float)
    longitude = 175 + 2 * x + y
    across, up, geographic = plane(projected(40 + y - x / 2, (longitude + 180) % 360 - 180))
    assert geographic
    assert (across.tolist(), up.tolist()) == (longitude.tolist(), (40 + y - x / 2).tolist())


def test_a_grid_around_the_pole_is_drawn_in_its_own_plane():
    y, x = np.mgrid[-2.5:3, -2.5:3]
    grid = projected(90 - np.hypot(y, x), np.degrees(np.arctan2(y, x)))
    assert map_figure(grid, [[Panel(y, "")]]).axes[0].get_xlabel() == "grid x"


@pytest.mark.parametrize(
    ("static", "levels"),
    [(("orog", "sftlf"), (50,)), (("orog",), (250, 2000)), (("z",), (250, 2000)), (("x1",), None)],
)
def test_coasts_are_preferred_to_heights(static, levels):
    fields = build_dataset(steps=2, static=static)
    for name in static:
        fields[name] = 100.0 * (fields[name] > 0)
    outline = find_outline(open_archive(fields))
    assert (outline and outline.levels) == levels


def test_a_zoom_contours_only_the_part_that_it_shows():
    fields = build_dataset(steps=2, shape=(36, 72), static=["lsm"])
    archive = open_archive(fields.assign(lsm=1.0 * (fields.lsm > 0)))
    zoom = Panel(archive.static[0], "lsm", window=(slice(10, 22), slice(20, 40)))
    axes = map_figure(archive.grid, [[zoom]], find_outline(archive)).axes[0]
    x = axes.collections[1].get_paths()[0].vertices[:, 0]
    assert archive.grid.x[19] <= x.min() < x.max() <= archive.grid.x[40]


def test_a_gallery_says_what_it_leaves_out():
    archive = open_archive(build_dataset(steps=2, static=["orog"]))
    block = gallery(archive, [Panel(archive.static[0], "orog")] * 13, "Maps.")
    assert len(block.figure.axes) == 12
    assert "first 12 of 13" in block.caption
    assert "contours" in block.caption
