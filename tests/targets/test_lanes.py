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


def test_an_upright_lane_survives_a_crop_that_shortens_it():
    image = road(((10, 0), (10, 63), 5)) | {"boxes": [[10, 0, 10, 63]]}
    made = pipeline(image, steps=[{"type": "crop", "width": 128, "height": 20}], targets=LANES)
    assert made.trace(0).fates["fate"].tolist() == ["trained"]
    assert made.sample(0)["instance"][:, 10].tolist() == [20] * 20


def test_the_lanes_of_a_mosaic_get_values_of_their_own():
    image = road(((60, 0), (60, 63), 3), ((68, 0), (68, 63), 3))
    steps = [QUARTER | {"width": 64}, {"type": "mosaic", "size": 128}]
    made = pipeline(image, steps=steps, targets=LANES)
    assert np.unique(made.sample(0)["instance"]).tolist() == [0, 1, 2, 3, 4, 5, 6, 20, 70]


def test_the_border_of_a_blended_picture_hides_no_lane():
    steps = [{"type": "zoom_out", "p": 1}, {"type": "mixup", "p": 1}]
    made = pipeline(road(((10, 0), (110, 63), 5)), steps=steps, targets=LANES)
    for epoch in range(4):
        sample = made.sample(0, epoch)
        np.testing.assert_array_equal(sample["binary"][0] == 1, sample["instance"] > 0)


def test_maps_and_masks_are_padded_with_the_picture():
    made = pipeline(
        road(((10, 0), (10, 63), 5)),
        batch=[{"type": "pad", "pad_to_stride": 100}],
        targets=[*LANES, {"type": "packed_masks"}],
    )
    sample = made.sample(0)
    assert sample["image"].shape[:2] == sample["instance"].shape == (100, 200)
    assert sample["valid"].shape == (1, 100, 200)
    assert sample["valid"].sum() == 64 * 128
    assert sample["gt_masks_packed"].shape == (1, 100, 25)


def test_embeddings_are_not_taken_for_lane_numbers():
    made = pipeline(road(((10, 0), (10, 63), 5)), targets=LANES)
    sample = made.sample(0)
    with pytest.raises(InspectorError, match="cluster"):
        made.decode(sample | {"instance": np.random.default_rng(0).random((64, 128))})
