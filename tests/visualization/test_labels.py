import numpy as np
import pytest

from inspector import Pipeline, Recipe, open_dataset
from inspector.pipeline.fates import FATES
from inspector.visualization.labels import (
    BOXES,
    CLASSES,
    DROPPED,
    MASKS,
    image_overlay,
    stage_overlay,
)
from inspector.visualization.overlay import Points, Polyline
from inspector.visualization.styles import ANCHOR_STYLES, FATE_STYLES, class_color
from tests.support import dataset, pipeline

TRIANGLE = [[10, 10], [40, 10], [10, 30]]


def layer(overlay, name):
    return [shape for shape in overlay.shapes if shape.layer == name]


def test_vertices_keep_their_numbers_through_a_flip():
    image = {"width": 100, "height": 50, "segmentation": [[TRIANGLE]]}
    trace = pipeline(image, steps=[{"type": "flip", "p": 1}]).trace(0)
    (outline,) = [shape for shape in stage_overlay(trace).shapes if isinstance(shape, Polyline)]
    assert outline.numbered
    assert outline.rings[0].tolist() == [[90, 10], [60, 10], [90, 30]]


def test_a_dropped_object_moves_to_its_own_layer_with_the_reason():
    image = {"width": 100, "height": 50, "boxes": [[0, 0, 9, 9]] * 2, "is_crowd": [False, True]}
    trace = pipeline(image, steps=[{"type": "drop_flagged"}]).trace(0)
    assert not layer(stage_overlay(trace, 0), DROPPED)
    (dropped,) = layer(stage_overlay(trace), DROPPED)
    assert dropped.object == 1
    assert "drop_flagged" in dropped.hover


def test_lanes_are_masks_without_boxes_around_them(samples):
    data = open_dataset(samples / "lanes")
    overlay = image_overlay(data, 0)
    assert [mask.window for mask in layer(overlay, MASKS)] == [
        tuple(box) for box in data.boxes[data.image_of == 0]
    ]
    assert BOXES in overlay.hidden


def test_a_class_has_one_colour_before_and_after_the_steps():
    made = pipeline({"width": 9, "height": 9, "boxes": [[0, 0, 5, 5]], "classes": [3]})
    tags = layer(image_overlay(made.data, 0) + stage_overlay(made.trace(0)), CLASSES)
    assert [tag.color for tag in tags] == [class_color(made.data, "3")] * 2


def test_the_80_classes_of_coco_would_differ_in_colour():
    data = dataset(num_classes=80)
    assert len({class_color(data, name) for name in data.class_names}) == 80


def test_fates_and_anchor_labels_differ_without_their_colours():
    assert set(FATE_STYLES) == set(FATES)
    for styles in FATE_STYLES, ANCHOR_STYLES:
        assert len({style.dash for style in styles.values()}) == len(styles)


def test_left_and_right_keypoints_differ_and_swap_in_a_mirror(samples):
    data = open_dataset(samples / "poses")
    flipped = Pipeline(data, Recipe.from_yaml("steps: [{type: flip, p: 1}]")).trace(0)

    def points(overlay, layer):
        drawn_points = [s for s in overlay.shapes if s.layer == layer and isinstance(s, Points)]
        return np.vstack([shape.points for shape in drawn_points]), drawn_points[0].style

    left, left_style = points(image_overlay(data, 0), "Left keypoints")
    right, right_style = points(stage_overlay(flipped), "Right keypoints")
    np.testing.assert_allclose(right, left * (-1, 1) + (data.sizes[0, 0], 0), atol=1e-3)
    assert left_style.color != right_style.color
    assert left_style.marker != right_style.marker


@pytest.mark.parametrize(
    ("name", "visible"), [("harbour", {"Rotated boxes"}), ("land", {"Masks", "Void"})]
)
def test_upright_boxes_start_hidden_where_they_say_little(samples, name, visible):
    overlay = image_overlay(open_dataset(samples / name), 0)
    assert set(overlay.layers) - overlay.hidden - {"Classes"} == visible
