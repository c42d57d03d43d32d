from pathlib import Path

import cv2
import numpy as np
import pyclipper
import pytest

from inspector import Pipeline, open_dataset
from inspector.structures.masks import rasterize
from tests.targets.cell_support import encoding, fates_of, image

DBNET = {"type": "dbnet"}
ARCH = [[20, 120], [70, 60], [140, 50], [220, 110], [195, 130], [135, 85], [85, 92], [45, 140]]
DUMBBELL = [[10, 10], [70, 10], [70, 38], [130, 38], [130, 10], [190, 10]]
DUMBBELL += [[x, 80 - y] for x, y in DUMBBELL[::-1]]


def words(*rings, **columns):
    return image(segmentation=[[ring] for ring in rings], **columns) | {"boxes": None}


def test_a_word_of_100_by_40_shrinks_and_grows_by_12():
    # 4000 px² × (1 − 0.4²) / 280 px
    arrays = encoding(DBNET, image([50, 60, 150, 100])).sample(0)
    assert cv2.boundingRect(arrays["shrink_map"].astype(np.uint8)) == (62, 72, 77, 17)
    assert arrays["shrink_map"].sum() == 77 * 17
    assert cv2.boundingRect(arrays["threshold_mask"].astype(np.uint8)) == (38, 48, 125, 65)
    down = arrays["threshold_map"][[40, 48, 54, 60, 66, 72, 80], 100]
    assert down == pytest.approx([0.3, 0.3, 0.5, 0.7, 0.5, 0.3, 0.3])
    assert arrays["threshold_map"][56, 47] == pytest.approx(0.7 - 0.4 * 5 / 12)  # off a corner
    assert arrays["shrink_mask"].all()


@pytest.mark.parametrize(
    ("ring", "ignored", "fate", "cause"),
    [
        ([[10, 10], [90, 10], [90, 17], [10, 17]], False, "unmatched", "too small"),
        ([[10, 10], [90, 90], [90, 90.9], [10, 10.9]], False, "unmatched", "collapses"),
        ([[10, 10], [90, 10], [90, 50], [10, 50]], True, "ignored", "do-not-care"),
    ],
)
def test_a_word_without_a_target_is_masked_out_and_says_why(ring, ignored, fate, cause):
    trace = encoding(DBNET, words(ring, is_crowd=[ignored])).trace(0)
    assert trace.fates["fate"].tolist() == [fate]
    assert cause in trace.fates["reason"][0]
    masked = cv2.fillPoly(np.ones((256, 256), np.float32), [np.int32(ring)], 0)
    np.testing.assert_array_equal(trace.targets["shrink_mask"], masked)
    assert not trace.targets["shrink_map"].any() and not trace.targets["threshold_mask"].any()


def test_a_word_inside_a_masked_region_is_lost_to_it():
    scene = image([0, 0, 120, 90], [10, 10, 110, 50], [100, 40, 200, 80], is_crowd=[1, 0, 0])
    fates = fates_of(DBNET, scene)
    assert fates["fate"].tolist() == ["ignored", "displaced", "trained"]
    assert fates["by"][1] == 0


def test_a_word_that_falls_apart_keeps_both_pieces_and_is_flagged():
    trace = encoding(DBNET, words(DUMBBELL)).trace(0)
    assert cv2.connectedComponents(trace.targets["shrink_map"].astype(np.uint8))[0] - 1 == 2
    assert "pieces" in trace.fates["flag"][0]


def plain_maps(rings, side=256):
    """The paper's rule at every pixel, with PaddleOCR's clipping, rounding and drawing."""
    shrunk, mask, nearness = np.zeros((3, side, side), np.float32)
    for ring in (np.clip(ring, 0, side - 1).astype(np.float32) for ring in rings):
        distance = cv2.contourArea(ring) * 0.84 / cv2.arcLength(ring, True)
        clipper = pyclipper.PyclipperOffset()
        clipper.AddPath(ring.tolist(), pyclipper.JT_ROUND, pyclipper.ET_CLOSEDPOLYGON)
        cv2.fillPoly(shrunk, [np.array(piece) for piece in clipper.Execute(-distance)], 1)
        cv2.fillPoly(mask, [np.array(clipper.Execute(distance)[0])], 1)
        apart = [cv2.pointPolygonTest(ring, (x, y), True) for y, x in np.ndindex(side, side)]
        nearness = np.maximum(nearness, 1 - np.abs(apart).reshape(side, side) / distance)
    return shrunk, mask, 0.3 + 0.4 * nearness


def test_curved_overlapping_and_overhanging_words_equal_the_plain_rule():
    rings = ARCH, np.add(ARCH, [60.4, 25.7]), [[-9, 200], [100.5, 180.2], [108, 230], [0, 262]]
    arrays = encoding(DBNET, words(*rings)).sample(0)
    shrunk, mask, threshold = plain_maps(rings)
    np.testing.assert_array_equal(arrays["shrink_map"], shrunk)
    np.testing.assert_array_equal(arrays["threshold_mask"], mask)
    np.testing.assert_allclose(arrays["threshold_map"], threshold, atol=1e-4)


def test_decoding_undoes_the_shrinking():
    made = encoding(DBNET, words(ARCH, [[50, 160], [150, 160], [150, 200], [50, 200]]))
    shapes = made.decode(made.sample(0)).sort_values("y1")
    arch, decoded = rasterize([ARCH], 256, 256), rasterize([shapes["polygon"].iloc[0]], 256, 256)
    assert (arch & decoded).sum() / (arch | decoded).sum() > 0.85
    box = shapes[["x1", "y1", "x2", "y2"]].iloc[1].tolist()
    assert box == pytest.approx([50, 160, 150, 200], abs=0.1)


def test_predictions_are_unclipped_as_in_paddleocr_and_scored_by_their_mean():
    made = encoding(DBNET | {"unclip_ratio": 1.5}, image())
    predicted = np.full((1, 256, 256), 0.1)
    predicted[0, 100:121, 50:111] = 0.8  # 60 × 20 px between pixel centres: 1.5 × 1200 / 160
    (shape,) = made.decode({"shrink_map": predicted}, made.sample(0)).itertuples()
    found = shape.x1, shape.y1, shape.x2, shape.y2, shape.score
    assert found == pytest.approx((38.75, 88.75, 121.25, 131.25, 0.8), abs=0.07)


def test_the_presets_crop_holds_a_word_cuts_none_and_can_reach_all(samples):
    made = Pipeline(open_dataset(samples / "signs"), "dbnet")
    scenes = made.chunk(np.arange(600) % 6, copies=range(600), batched=False).scenes
    objects = scenes.objects.take(np.flatnonzero(~scenes.objects.ignored))
    assert (scenes.size == 640).all()
    assert set(objects.scene[objects.kept]) == set(range(600))
    assert (objects.visible[objects.kept] == 1).all()
    assert set(objects.row[objects.kept]) == set(objects.row)
    assert objects.cropped.mean() > 0.2


@pytest.mark.parametrize("scene", range(8))
def test_the_maps_are_paddleocrs(scene):
    """As tests/reference/paddleocr_dbnet.py records them."""
    with np.load(Path(__file__).parents[1] / "reference" / "paddleocr_dbnet.npz") as file:
        theirs = {key: file[key][scene] for key in file}
    labels = words(*theirs["rings"], is_crowd=theirs["ignored"]) | {"width": 160, "height": 160}
    trace = encoding(DBNET, labels).trace(0)
    masked = trace.fates["fate"].isin(["ignored", "unmatched"])
    np.testing.assert_array_equal(masked, theirs["masked"])
    for key in "shrink_map", "shrink_mask", "threshold_mask":
        np.testing.assert_array_equal(trace.targets[key], theirs[key], key)
    # Beside a short edge it takes the distance to the nearer end, which is too long.
    excess = trace.targets["threshold_map"] - theirs["threshold_map"] / 250
    assert excess.min() > -0.003 and (excess > 0.01).mean() < 0.02
