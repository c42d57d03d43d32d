from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from inspector import Pipeline, Recipe, open_dataset, outcomes
from tests.support import Painted, dataset, pipeline

CLASS_MAP = [{"type": "class_map"}]


def block(x1, y1, x2, y2):
    mask = np.zeros((64, 96), bool)
    mask[y1:y2, x1:x2] = True
    return mask


def ring(x1, y1, x2, y2):
    return [[[x1, y1], [x2, y1], [x2, y2], [x1, y2]]]


def scene(**columns):
    return {"width": 96, "height": 64} | columns


@pytest.mark.parametrize("shapes", ["masks", "segmentation"])
def test_the_smaller_object_lies_on_top_and_fill_is_void(shapes):
    make = block if shapes == "masks" else ring
    labels = scene(**{shapes: [make(20, 20, 30, 30), make(8, 8, 60, 50)]}, classes=[1, 0])
    made = pipeline(labels, steps=[{"type": "letterbox", "size": 96}], targets=CLASS_MAP)
    expected = np.full((96, 96), 255)
    expected[16:80] = 1 * block(8, 8, 60, 50) + block(20, 20, 30, 30)
    sample = made.sample(0)
    np.testing.assert_array_equal(sample["class_map"], expected)
    np.testing.assert_array_equal(sample["output_map"], expected[4::8, 4::8])
    decoded = made.decode(sample)
    assert decoded["label"].tolist() == ["0", "1"]
    np.testing.assert_array_equal(decoded["mask"][1], block(20, 20, 30, 30))


def test_a_crowd_and_a_bare_box_are_void_but_hide_no_object():
    labels = scene(
        segmentation=[ring(0, 0, 40, 40), ring(10, 10, 70, 30), None],
        boxes=[None, None, [60, 20, 90, 60]],
        is_crowd=[1, 0, 0],
    )
    trace = pipeline(labels, targets=CLASS_MAP).trace(0)
    void = (block(0, 0, 40, 40) | block(60, 20, 90, 60)) * 255
    np.testing.assert_array_equal(
        trace.targets["class_map"], np.where(block(10, 10, 70, 30), 1, void)
    )
    assert trace.fates["fate"].tolist() == ["ignored", "trained", "unmatched"]


def test_thin_regions_that_vanish_at_the_stride_are_named():
    pole, wire = block(69, 0, 72, 50), block(0, 57, 96, 59)
    labels = scene(masks=[block(0, 0, 32, 32) | pole, wire], classes=[0, 1])
    fates = pipeline(labels, targets=CLASS_MAP).trace(0).fates
    assert fates["fate"].tolist() == ["trained", "unmatched"]
    assert fates["positives"].tolist() == [16, 0]
    assert "vanish" in fates["flag"][0] and "3 × 50 px at x 69, y 0" in fates["reason"][0]
    assert "96 × 2 px" in fates["reason"][1] and "stride of 8" in fates["reason"][1]
    finer = pipeline(labels, targets=[{"type": "class_map", "stride": 2}])
    assert not outcomes(finer).counts.undertrained and not finer.trace(0).fates["flag"].any()


def test_void_gives_way_to_a_class_of_its_number():
    made = pipeline(scene(masks=[block(0, 0, 9, 9)], classes=[254]), targets=CLASS_MAP)
    assert made.sample(0)["class_map"][0, 0] == 255
    assert made.outputs["class_map"].pad == -1 and "Void" in made.notes[0]


def test_where_the_files_give_0_to_the_first_class_the_rest_is_void():
    data = dataset(scene(masks=[block(0, 0, 96, 30), block(0, 30, 96, 60)], classes=[0, 1]))
    data = Painted(replace(data.tables, background=""), data.given)
    sample = Pipeline(data, Recipe({"targets": CLASS_MAP})).sample(0)
    assert sample["class_map"][[0, 30, 60], 0].tolist() == [0, 1, 255]


def test_real_class_maps_are_served_as_their_files_hold_them(real):
    data = open_dataset(real / "voc-masks")
    made = Pipeline(data, Recipe.load("semantic").replace(steps=[]))
    for index, path in enumerate(data.images["path"]):
        (file,) = (real / "voc-masks").rglob(path.rpartition("/")[2].replace(".jpg", ".png"))
        np.testing.assert_array_equal(made.sample(index)["class_map"], Image.open(file))


def test_a_region_that_is_mostly_in_other_tiles_is_no_background():
    whole = scene(masks=[block(20, 0, 96, 64)])
    made = pipeline(whole, steps=[{"type": "tile", "size": 32}], targets=CLASS_MAP)
    np.testing.assert_array_equal(made.sample(0)["class_map"], whole["masks"][0][:32, :32])
