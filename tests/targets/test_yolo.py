import re

import numpy as np
import pytest

from inspector.datasets import open_dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.fates import fate_table
from tests.targets.cell_support import chunk_of, encoding, fates_of, figures, image, locations

V3, V5, V8 = ({"type": name} for name in ("yolo_targets", "yolov5", "yolov8"))
TWINS = image([100, 100, 160, 146], [101, 101, 161, 145], classes=[0, 1])


def test_yolov3_names_the_object_that_took_the_slot_by_its_row():
    fates = fates_of(V3, image([5, 5, 50, 50]), TWINS)
    assert fates["fate"].tolist() == ["trained", "displaced", "trained"]
    assert fates.loc[1, ["by", "level"]].tolist() == [2, "stride 16"]
    assert "object 2" in fates["reason"][1]
    assert fates["best_iou"][1] == pytest.approx(60 * 45 / (60 * 46 + 2 * 45))


@pytest.mark.parametrize(
    ("quirk", "scene", "reason"),
    [
        ({"keep_old_class": True}, TWINS, "'0'.*object 0.*Y3"),
        (
            {"shifted_extra_class": True, "iou_thresh": 0.3},
            image([100, 100, 160, 146], classes=[2]),
            "'1'.*'2'.*Y1",
        ),
        (
            {"unchecked_cell": True},
            image([-90, 100, -30, 146]),
            "Y2",
        ),
    ],
)
def test_each_yolov3_quirk_corrupts_on_its_own(quirk, scene, reason):
    last = fates_of(V3 | quirk, scene).iloc[-1]
    assert last["fate"] == "corrupted" and re.search(reason, last["reason"])
    assert fates_of(V3, scene).iloc[-1]["fate"] == "trained"


def test_yolov3_explains_a_best_anchor_that_no_level_uses():
    fates = fates_of(V3 | {"anchor_masks": [[6, 7, 8]], "strides": [32]}, image([9, 9, 19, 22]))
    assert figures(fates["reason"][0]) == [10, 13, 10, 13]


def test_yolov5_takes_the_centre_cell_and_the_two_nearer_neighbours():
    # 3 × 4 px suits only the 10 × 13 anchor. Its centre is 2.25 cells across and 4.75 down.
    chunk = chunk_of(V5, image([16.5, 36, 19.5, 40], classes=[2]))
    assert chunk.targets(0)["positives"].tolist() == [
        [0, 0, 4, 2, 0.25, 0.75, 0.375, 0.5, 2],
        [0, 0, 4, 1, 1.25, 0.75, 0.375, 0.5, 2],
        [0, 0, 5, 2, 0.25, -0.25, 0.375, 0.5, 2],
    ]


def test_yolov5_keeps_both_of_two_colliding_objects_through_a_padded_batch():
    pipeline = encoding(V5, TWINS, image([9, 9, 60, 60], size=(128, 320)))
    shapes = pipeline.decode(pipeline.batch([0, 1]))
    assert sorted(shapes["x1"].round(3)) == [9, 100, 101]


def test_yolov5_says_how_far_off_the_nearest_anchor_is():
    assert figures(fates_of(V5, image([9, 9, 11, 22]))["reason"][0]) == [2, 13, 5.0, 10, 13, 8, 4]


def test_yolov8_needs_a_cell_centre_strictly_inside_unless_the_box_is_widened():
    scene = image([12, 12, 20, 15])
    assert figures(fates_of(V8, scene)["reason"][0]) == [8, 3, 8]
    widened = chunk_of(V8 | {"strides": [8], "rule": "ultralytics-8.4"}, scene)
    assert locations(widened) == {(0, 0, row, column, 0) for row in (1, 2) for column in (1, 2)}
    assert fate_table(widened)["fate"][0] == "candidate"


def test_yolov8_counts_the_objects_on_each_cell():
    arrays = chunk_of(V8, image([0, 0, 64, 32], [32, 0, 96, 64], size=(128, 64))).targets(0)
    assert arrays["candidates2"].tolist() == [[1, 2, 1, 0], [0, 1, 1, 0]]
    assert arrays["candidate_cells"][:, 2].tolist() == [[0, 0, 2, 1], [1, 0, 3, 2]]


def test_yolov8_flags_a_box_that_no_candidate_can_reach_across():
    # Both are centred on a cell of stride 32, which reaches 14.99 * 32 = 479.68 px.
    scene = image(*([656 - r, 600, 656 + r, 700] for r in (479, 480)), size=(1280, 1280))
    fates = fates_of(V8, scene)
    assert fates["fate"].tolist() == ["candidate", "candidate"]
    assert fates["flag"].tolist() == ["", "too large to regress"]
    assert figures(fates["reason"][1])[-2:] == [15, 14.99]


def test_the_yolov8_preset_closes_its_mosaic():
    pipeline = Pipeline(encoding(V8, TWINS).data, "yolov8")
    assert [len(pipeline.chunk([0], epoch).scenes.objects) for epoch in (89, 90)] == [8, 2]


@pytest.mark.parametrize(("encoder", "key"), [(V3, (1, 5, 3, 2)), (V5, (1, 3, 2, 4))])
def test_predictions_are_scored_by_objectness_times_class(encoder, key):
    pipeline = encoding(encoder, image())
    sample = pipeline.sample(0)
    predicted = {name: sample[name] + 0.1 for name in ("target0", "target1", "target2")}
    predicted["target1"][key] = 0.9
    if encoder is V3:
        predicted["target1"][1, :, 3, 2] = 0.5, 0.25, 0, np.log(2), 0, 0.9, 0.1, 0.1, 0.8
    else:
        predicted["target1"][1, 3, 2] = 0.5, 0.25, 62 / 16, 90 / 16, 0.9, 0.1, 0.1, 0.8
    (shape,) = pipeline.decode(predicted, sample).itertuples()
    assert shape.label == "2"
    assert [shape.x1, shape.y1, shape.x2, shape.y2, shape.score] == pytest.approx(
        [9, 7, 71, 97, 0.72], abs=1e-4
    )


def test_fitted_anchors_stay_on_the_levels_of_those_they_replace():
    encoder = V3 | {"anchors": [[90, 90], [9, 9]], "anchor_masks": [[0], [1]], "strides": [32, 8]}
    clusters = np.array([[4.0, 5], [40, 50]])
    fitted = Recipe({"targets": [encoder]}).targets[0].fit_anchors(clusters, lambda k: clusters[:k])
    assert fitted == {"anchors": [[40, 50], [4, 5]]}


def on_coco128(real, encoder, size):
    data = open_dataset(real / "coco128-boxes" / "annotations.json")
    letterbox = {"type": "letterbox", "size": size, "whole_pixels": False}
    pipeline = Pipeline(data, Recipe({"steps": [letterbox], "targets": [encoder]}))
    return pipeline.chunk(range(len(data)), batched=False)


def test_yolov5_has_the_published_anchors_an_object_and_recall(real):
    chunk = on_coco128(real, V5, 640)
    pairs = {(number, level, anchor) for number, level, _, _, anchor in locations(chunk)}
    fates = fate_table(chunk)["fate"]
    assert (len(fates), (fates == "unmatched").sum()) == (929, 5)
    assert round(len(pairs) / 929, 2) == 4.26
    assert round((fates == "trained").mean(), 4) == 0.9946


@pytest.mark.parametrize(
    ("size", "displaced", "unmatched"), [(640, 8, 12), (416, 22, 39), (320, 31, 70)]
)
def test_objects_that_yolov3_and_yolov8_lose_on_coco128(real, size, displaced, unmatched):
    assert (fate_table(on_coco128(real, V3, size))["fate"] == "displaced").sum() == displaced
    assert (fate_table(on_coco128(real, V8, size))["fate"] == "unmatched").sum() == unmatched


def test_best_iou_is_that_of_an_anchor_that_the_object_got():
    # The pole's nearest shape, 10 × 13, is too short; 38 × 38 is within four times on both sides.
    anchors = {"anchors": [[10, 13], [38, 38]], "anchor_masks": [[0, 1]], "strides": [8]}
    assert fates_of(V5 | anchors, image([9, 9, 19, 62]))["best_iou"][0] == pytest.approx(380 / 1594)
    anchors["anchors"] = [[60, 45], [70, 60]]
    first = fates_of(V3 | anchors | {"iou_thresh": 0.5}, TWINS).iloc[0]
    assert (first["fate"], first["best_iou"]) == ("trained", pytest.approx(60 * 46 / 4200))
