import cv2
import numpy as np
import pytest

from inspector import InspectorError
from tests.support import pipeline

LANES = [{"type": "lane_maps"}]
QUARTER = {"type": "resize", "width": 32, "height": 16}


def road(*lines, binary_shape=(64, 128)):
    instance, values = np.zeros((64, 128), np.uint8), 20 + 50 * np.arange(len(lines))
    for (start, end, thickness), value in zip(lines, values.tolist(), strict=True):
        cv2.line(instance, start, end, value, thickness)
    binary = np.resize((instance > 0) * np.uint8(255), binary_shape)
    masks = [instance == value for value in values]
    return {"width": 128, "height": 64, "masks": masks, "maps": (binary, instance, values)}


def test_lanes_that_vanish_break_up_or_merge_are_flagged():
    image = road(
        ((2, 0), (2, 63), 1),
        ((8, 0), (40, 63), 1),
        ((60, 0), (60, 63), 1),
        ((64, 0), (64, 63), 1),
        ((100, 0), (120, 63), 7),
    )
    fates = pipeline(image, steps=[QUARTER], targets=LANES).trace(0).fates
    assert fates["fate"].tolist() == ["unmatched", *["trained"] * 4]
    merges = "lane merges with another"
    assert fates["flag"].tolist() == ["lane vanishes", "lane breaks up", merges, merges, ""]


@pytest.mark.parametrize(("faithful", "fate"), [(False, "trained"), (True, "corrupted")])
def test_an_instance_map_that_misses_the_flip_corrupts_its_lanes(faithful, fate):
    steps = [QUARTER, {"type": "flip", "p": 1}]
    made = pipeline(road(((10, 0), (30, 63), 9)), steps=steps, targets=LANES, faithful=faithful)
    assert made.trace(0).fates["fate"].tolist() == [fate]


def test_a_dropped_lane_leaves_both_maps():
    image = road(((10, 0), (10, 63), 5), ((60, 0), (60, 9), 5))
    made = pipeline(image, steps=[{"type": "min_area", "area": 200}], targets=LANES)
    sample = made.sample(0)
    np.testing.assert_array_equal(sample["binary"][0] == 1, image["masks"][0])
    (mask,) = made.decode(sample)["mask"]
    np.testing.assert_array_equal(mask, image["masks"][0])


def test_a_map_of_another_size_is_named():
    made = pipeline(road(((10, 0), (10, 63), 5), binary_shape=(32, 128)), targets=LANES)
    with pytest.raises(InspectorError, match="binary map 128 × 32"):
        made.sample(0)
    assert made.trace(0).fates["fate"].tolist() == ["dropped"]
