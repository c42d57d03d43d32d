import numpy as np
import pytest

from inspector.common.errors import RecipeError, SampleError
from tests.targets.cell_support import chunk_of, encoding, fates_of, figures, image

SSD = {"type": "ssd_encode", "preset": "ssd300"}
NESTED = image([143.9, 114.5, 175.1, 135.6], [153.1, 119.7, 168.9, 128.1], size=(300, 300))


def test_matching_in_order_costs_an_object_its_only_box():
    assert fates_of(SSD, NESTED).fate.tolist() == ["trained", "trained"]
    fates = fates_of(SSD, NESTED, faithful=True)
    assert fates.fate.tolist() == ["trained", "displaced"]
    assert fates.by[1] == 0
    assert figures(fates.reason[1])[:3] == [16, 8.4, 0.3]
    assert "object 0" in fates.reason[1] and "S2" in fates.reason[1]


def test_identical_objects_each_get_a_box():
    fates = fates_of(SSD, image(*[[100, 100, 108, 108]] * 40, size=(300, 300)))
    assert fates.positives.tolist() == [1] * 40


def test_a_threshold_of_zero_takes_every_box_that_overlaps():
    made = encoding(SSD | {"match_thresh": 0}, image([0, 0, 10, 10], size=(300, 300)))
    corners = made.recipe.targets[0].default_boxes.corners
    overlaps = (corners[:, :2] < np.float32(10 / 300)).all(axis=1)
    np.testing.assert_array_equal(made.sample(0)["label"], overlaps)


def test_class_zero_is_refused_or_taught_as_background():
    scene, from_zero = image([50, 50, 150, 150], classes=[0]), SSD | {"first_class": 0}
    with pytest.raises(SampleError, match="first_class"):
        chunk_of(from_zero, scene).targets(0)
    assert fates_of(from_zero, scene, faithful=True).fate.tolist() == ["corrupted"]
    assert chunk_of(from_zero, scene, faithful=True).targets(0)["num_match"] == 0


def test_predictions_decode_with_the_background_first():
    chunk = chunk_of(SSD, image([50, 60, 150, 190], classes=[2]))
    arrays = chunk.targets(0)
    scores = np.eye(4)[arrays["label"]] * 0.8 + 0.05
    shapes = chunk.recipe.targets[0].decode(arrays | {"label": scores}, chunk.canvas(0), 0.5)
    assert shapes.classes.tolist() == [2] * arrays["num_match"][0]
    np.testing.assert_allclose(shapes.scores, 0.85)
    np.testing.assert_allclose(shapes.boxes - [50, 60, 150, 190], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": [8, 16]}, "an entry for each level"),
        ({"boxes_per_cell": [6, 6, 6, 6, 4, 4]}, "make 4 boxes a cell, not 6"),
        ({"feature_sizes": [16384, 19, 10, 5, 3, 1]}, "1,000,000 is the most"),
    ],
)
def test_unworkable_default_boxes_are_refused(changes, message):
    with pytest.raises(RecipeError, match=message):
        encoding(SSD | changes, image())
