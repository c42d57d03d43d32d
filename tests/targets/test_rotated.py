import cv2
import numpy as np
import pytest

from inspector import Pipeline, coverage, open_dataset, outcomes
from inspector.structures.rotated import corners_of
from tests.support import pipeline

TARGETS = [{"type": "boxes"}, {"type": "rotated_boxes"}]


def ships(*fives):
    """Each is centre x, y, width, height and degrees."""
    corners = corners_of(np.multiply(fives, [1, 1, 1, 1, np.pi / 180]))
    return {"width": 200, "height": 200, "corners": corners}


@pytest.mark.parametrize(
    ("convention", "expected"),
    [
        ("le90", [(40, 10, 0), (40, 10, 30), (40, 10, -90), (40, 10, -60)]),
        ("le135", [(40, 10, 0), (40, 10, 30), (40, 10, 90), (40, 10, 120)]),
        ("opencv", [(10, 40, -90), (10, 40, -60), (40, 10, -90), (40, 10, -60)]),
        ("opencv-4.5", [(10, 40, 90), (40, 10, 30), (40, 10, 90), (10, 40, 30)]),
    ],
)
def test_each_convention_names_the_same_rectangles(convention, expected):
    scene = ships(*[(100, 90, 40, 10, degrees) for degrees in (0, 30, 90, 120)])
    made = pipeline(scene, targets=[{"type": "rotated_boxes", "convention": convention}])
    sample = made.sample(0)
    five = sample["rotated_boxes"] * [1, 1, 1, 1, 180 / np.pi]
    np.testing.assert_allclose(
        five, [(100, 90, *sides_and_angle) for sides_and_angle in expected], atol=1e-4
    )
    decoded = made.decode({"rotated_boxes": sample["rotated_boxes"]}, sample)["polygon"]
    for ring, written in zip(decoded, scene["corners"], strict=True):
        assert np.abs(ring[:, None] - written).max(axis=2).min(axis=0).max() < 1e-4


def test_turning_twice_does_not_loosen_the_upright_box():
    turn = {"type": "rotate", "max_angle": 45}
    made = pipeline(ships((100, 100, 80, 10, 45)), steps=[turn, turn], targets=TARGETS[:1])
    chunk = made.chunk([0], draws={"rotate": {"angle": 20.0}, "rotate 2": {"angle": 25.0}})
    x1, y1, x2, y2 = chunk.targets(0)["gt_boxes"][0]
    assert (x2 - x1, y2 - y1) == pytest.approx((80, 10), abs=1e-3)


def test_a_tile_shortens_a_box_along_its_direction_and_counts_its_true_area():
    # The second's upright box reaches into the first tile, and the rectangle itself does not.
    scene = ships((100, 50, 80, 10, 30), (115, 115, 80, 10, -45))
    tile = {"type": "tile", "size": 100, "overlap": 0, "min_visible": 0}
    trace = pipeline(scene, steps=[tile], targets=TARGETS).trace(0)
    assert trace.fates["visible"].tolist() == pytest.approx([0.5, 0])
    assert trace.fates["cropped"].tolist() == [False, True]
    length = 40 + 5 * np.tan(np.pi / 6)
    assert trace.targets["rotated_boxes"][0, 2:] == pytest.approx([length, 10, np.pi / 6])
    np.testing.assert_allclose(
        trace.targets["corners"], corners_of(trace.targets["rotated_boxes"]), atol=1e-4
    )


def test_sizes_and_outcomes_are_those_of_the_true_rectangle():
    made = pipeline(ships((100, 100, 90, 1.5, 45), (50, 50, 40, 9, 45)), targets=TARGETS[:1])
    assert coverage(made)[["width", "height"]].to_numpy().tolist() == [[90, 1.5], [40, 9]]
    found = outcomes(made).objects
    assert found["outcome"].tolist() == ["weakly trained", "trained"]
    assert found["size"].tolist() == pytest.approx([135**0.5, 360**0.5])


def test_a_plain_box_turns_with_the_image_and_a_polygon_gets_its_tightest_rectangle():
    ring = np.array([[20, 20], [90, 50], [80, 75], [50, 70], [15, 35]], np.float32)
    scene = {"width": 200, "height": 200, "boxes": [[10, 10, 70, 30], None]}
    made = pipeline(
        scene | {"segmentation": [None, [ring]]}, steps=[{"type": "rotate"}], targets=TARGETS
    )
    box, fitted = made.chunk([0], draws={"rotate": {"angle": 30.0}}).targets(0)["rotated_boxes"]
    assert box[2:] == pytest.approx([60, 20, -np.pi / 6], abs=1e-4)
    assert fitted[2:4] == pytest.approx(sorted(cv2.minAreaRect(ring)[1])[::-1], abs=1e-3)


def test_suppression_spares_neighbours_whose_upright_boxes_overlap():
    scene = ships((100, 100, 90, 6, 45), (106, 94, 90, 6, 45), (101, 101, 90, 6, 45))
    made = pipeline(scene, targets=TARGETS[1:])
    assert len(made.decode(made.sample(0), max_overlap=0.5)) == 2


def test_real_rotated_boxes_decode_to_their_corners(real):
    data = open_dataset(real / "yolo-obb-dota8")
    steps = [{"type": "flip"}, {"type": "rotate", "max_angle": 180}, {"type": "resize"}]
    made = Pipeline(data, "ssd300")
    made = made.with_recipe(made.recipe.replace(steps=steps, targets=TARGETS[1:]))
    decoded = made.decode(made.batch(range(len(data))))["polygon"]
    np.testing.assert_allclose(list(decoded), data.corners_of(range(133)), atol=0.01)
