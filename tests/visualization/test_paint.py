import numpy as np
import pytest

from inspector.visualization.overlay import Boxes, Overlay, Points, Polyline, Raster, Style, Text
from inspector.visualization.paint import paint, window_around

RED = Style("#ff0000")


def painted(*shapes, **options):
    return paint(np.zeros((60, 80, 3), np.uint8), Overlay(shapes), **options)[..., 0]


def centre(values):
    rows, columns = np.indices(values.shape) + 0.5
    return np.average(columns, weights=values), np.average(rows, weights=values)


@pytest.mark.parametrize(
    "shape",
    [
        Boxes("a", np.array([[20.0, 10, 40, 30]]), RED),
        Polyline("a", [np.array([[30.0, 10], [40, 20], [30, 30], [20, 20]])], RED),
        Points("a", np.array([[30.0, 20]]), Style("#ff0000", marker="x")),
        Raster("a", np.full((2, 2, 4), 255, np.uint8), (20, 10, 40, 30)),
    ],
)
def test_a_shape_lands_where_it_is_also_in_an_enlarged_window(shape):
    assert centre(painted(shape)) == pytest.approx((30, 20), abs=0.6)
    enlarged = painted(shape, window=(10, 5, 50, 45), side=160)
    assert centre(enlarged) == pytest.approx((80, 60), abs=0.6)


def test_a_mask_covers_its_own_pixels_and_no_others():
    mask = np.zeros((60, 80), bool)
    mask[5:20, 70:], mask[40, 3] = True, True
    assert ((painted(Raster.of_mask("a", mask, Style("#ff0000", fill=0.5))) > 0) == mask).all()


def test_dashes_leave_gaps():
    line = [np.array([[0.0, 30.5], [80, 30.5]])]
    row = painted(Polyline("a", line, Style("#ff0000", 1, dash=(10, 10)), closed=False))[30]
    assert (row[5::10] > 128).tolist() == [True, False] * 4


def test_hidden_layers_are_left_out_and_the_picture_is_not_touched():
    picture = np.zeros((60, 80, 3), np.uint8)
    overlay = Overlay([Text("tags", (10, 30), "cat", "#ff0000")])
    assert paint(picture, overlay).any()
    assert not paint(picture, overlay.hiding("tags")).any()
    assert not picture.any()


def test_a_stray_vertex_does_no_harm():
    ring = np.array([[10, 10], [1e300, 10], [np.nan, 50], [10, 50]])
    assert painted(Polyline("a", [ring], Style("#ff0000", dash=(2, 2), fill=0.3)))[30, 40] > 0


def test_a_crop_stays_on_the_picture():
    assert window_around(np.array([90.0, -5, 130, 20]), (100, 50)) == (70, 0, 100, 30)


def test_tags_at_one_place_are_all_drawn():
    colors = "#ff0000", "#00ff00", "#0000ff"
    overlay = Overlay([Text("tags", (10, 0), "cat", color) for color in colors])
    pixels = paint(np.zeros((60, 80, 3), np.uint8), overlay).reshape(-1, 3)
    assert {"#" + bytes(pixel).hex() for pixel in pixels} >= set(colors)
