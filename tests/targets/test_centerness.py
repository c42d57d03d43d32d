import os
from pathlib import Path

import numpy as np
import pytest

from inspector.pipeline import Recipe
from inspector.pipeline.fates import fate_table
from tests.support import pipeline
from tests.targets.cell_support import chunk_of, encoding, fates_of, figures, image, locations

FCOS, ATSS = {"type": "fcos"}, {"type": "atss"}
RECORDED = Path(__file__).parents[1] / "reference"


def flat(arrays):
    return (
        np.concatenate([arrays[f"{name}_lvl_{level}"].ravel() for level in range(5)])
        for name in ("labels", "bbox_targets", "centerness")
    )


def test_atss_agrees_with_mmdetection_at_every_anchor_of_a_padded_batch():
    known = np.load(os.environ.get("INSPECTOR_ATSS_REFERENCE", RECORDED / "mmdetection_atss.npz"))
    large, positives = image(size=[int(known["canvas"])] * 2), 0
    for n in range(known["count"]):
        boxes = known[f"boxes{n}"]
        scene = image(*boxes, size=known[f"size{n}"].tolist(), classes=range(len(boxes)))
        chunk = pipeline(scene, large, batch=[{"type": "pad"}], targets=[ATSS]).chunk([0, 1])
        labels, targets, centerness = flat(chunk.targets(0))
        np.testing.assert_array_equal(labels, known[f"labels{n}"])
        found = targets.reshape(-1, 4)[labels > 0], centerness[labels > 0]
        np.testing.assert_allclose(found[0], known[f"bbox_targets{n}"], atol=1e-4)
        np.testing.assert_allclose(found[1], known[f"centerness{n}"], atol=1e-5)
        positives += len(found[0])
    assert positives > 1000


def test_fcos_agrees_with_torchvision_at_every_point():
    path = os.environ.get("INSPECTOR_FCOS_REFERENCE", RECORDED / "torchvision_fcos.npz")
    known = dict(np.load(path))
    scenes = []
    for number, canvas in enumerate(known["canvas"].tolist()):
        in_scene = known["boxes"][known["box_scene"] == number]
        scenes.append(
            image(*in_scene, size=canvas, classes=range(len(in_scene)))
        )  # a class names its object
    chunk = pipeline(*scenes, targets=[FCOS]).chunk(range(len(scenes)), batched=False)
    assert len(known["points"]) > 1000
    for number in range(len(scenes)):
        labels, targets, centerness = flat(chunk.targets(number))
        in_scene = known["point_scene"] == number
        points = np.flatnonzero(labels)
        np.testing.assert_array_equal(points, known["points"][in_scene])
        np.testing.assert_array_equal(labels[points] - 1, known["owners"][in_scene])
        np.testing.assert_allclose(
            targets.reshape(-1, 4)[points], known["regression"][in_scene], 1e-6
        )
        np.testing.assert_allclose(centerness[points], known["centerness"][in_scene], atol=1e-5)


@pytest.mark.parametrize(
    ("shrink", "fates"), [(0.05, ["trained", "displaced"]), (1, ["displaced", "trained"])]
)
def test_fcos_prefers_the_smaller_box_unless_float32_cannot_tell(shrink, fates):
    assert (
        fates_of(FCOS, image([20, 20, 60, 60], [20, 20, 60, 60 - shrink]))["fate"].tolist() == fates
    )


def test_fcos_explains_a_long_thin_box():
    fate = fates_of(FCOS, image([20, 34, 220, 46])).iloc[0]
    assert (fate["fate"], fate["level"]) == ("unmatched", "stride 16")
    assert figures(fate["reason"]) == [200, 12, 16, 24, 64, 128]


def test_atss_on_a_box_that_is_one_of_its_anchors():
    # Stride 8: IoU 1 once, 56·64 / (2·64² − 56·64) = 7/9 four times, and 49/79 on the diagonals.
    # Stride 16: the box fills ¼ of all nine anchors. The mean is 0.491 and the deviation 0.263,
    # so the threshold, 0.754, leaves out the diagonals.
    chunk = chunk_of(ATSS | {"strides": [8, 16]}, image([96, 96, 160, 160], classes=[1]))
    cross = [(16, 16), (15, 16), (17, 16), (16, 15), (16, 17)]
    assert locations(chunk) == {(0, 0, *cell, 0) for cell in cross}
    assert chunk.assignments["atss"].threshold == pytest.approx([0.754], abs=1e-3)
    arrays = chunk.targets(0)
    assert arrays["labels_lvl_0"][16, 17] == 2
    assert arrays["bbox_targets_lvl_0"][16, 17] == pytest.approx([-8 / 64 / 0.1, 0, 0, 0])
    assert arrays["centerness_lvl_0"][16, 17] == pytest.approx((24 / 40) ** 0.5)


def test_atss_gives_an_anchor_to_the_box_it_overlaps_most():
    # On one level only the central anchor passes, and it overlaps the second box more.
    fates = fates_of(ATSS | {"strides": [8]}, image([97, 97, 159, 159], [96, 96, 160, 160]))
    assert fates["fate"].tolist() == ["displaced", "trained"]
    assert (fates["by"][0], fates["positives"][1]) == (1, 1)
    assert fates["best_iou"].tolist() == pytest.approx([62**2 / 64**2, 1])


@pytest.mark.parametrize(("left", "fate"), [(127.98, "trained"), (127.995, "unmatched")])
def test_atss_needs_an_anchor_centre_a_hundredth_of_a_pixel_inside(left, fate):
    assert fates_of(ATSS, image([left, 124, 134, 132]))["fate"][0] == fate


def test_atss_explains_a_box_between_its_anchors():
    # It fills 36/4096 of the nine finest anchors, and a quarter as much on each next level.
    assert figures(fates_of(ATSS, image([129, 129, 135, 135], size=(512, 512)))["reason"][0]) == [
        6,
        6,
        0.0088,
        64,
        64,
        8,
        0.0057,
    ]


def test_atss_fits_its_scale_to_the_boxes():
    sizes = np.outer([8, 16, 32, 64, 128], [2.5, 10])
    fitted = Recipe({"targets": [ATSS]}).targets[0].fit_anchors(sizes, lambda k: sizes[:k])
    assert fitted == {"anchor_scale": 5}


@pytest.mark.parametrize(("encoder", "score"), [(FCOS, 0.8), (ATSS, 0.64)])
def test_predicted_probabilities_are_weighed_by_centerness(encoder, score):
    pipeline = encoding(encoder, image([96, 90, 160, 170], classes=[2]))
    sample = pipeline.sample(0)
    predicted = dict(sample)
    for level in range(5):
        labels = sample[f"labels_lvl_{level}"]
        predicted[f"labels_lvl_{level}"] = np.where(labels[..., None] == [1, 2, 3], 0.8, 0.01)
        predicted[f"centerness_lvl_{level}"] = np.full(labels.shape, 0.8)
    (shape,) = pipeline.decode(predicted).itertuples()
    assert (shape.label, shape.y1, shape.score) == ("2", pytest.approx(90), pytest.approx(score))


@pytest.mark.parametrize("encoder", [FCOS, ATSS])
def test_objects_in_later_blocks_are_assigned_like_the_first(encoder):
    pipeline = encoding(encoder, image([20, 20, 60, 60], [21, 20, 60, 60], [9, 99, 250, 240]))
    positives = fate_table(pipeline.chunk([0] * 1500, batched=False))["positives"]
    assert positives.tolist() == pipeline.trace(0).fates["positives"].tolist() * 1500
