import numpy as np
import pytest

from inspector import InspectorError
from inspector.components.encoder import Shapes
from inspector.pipeline.decoding import nms
from inspector.structures import boxes
from tests.support import pipeline

BOXES = [{"type": "boxes"}]
CORNERS = ["x1", "y1", "x2", "y2"]
IMAGE = {"width": 64, "height": 96, "boxes": [[5, 6, 40, 50]]}


def test_a_shape_in_a_mosaic_goes_to_the_image_that_shows_there():
    # The crops hide parts of each image that would reach under its neighbours.
    dots = [[x, y, x + 2, y + 2] for x in range(3, 200, 16) for y in range(3, 200, 16)]
    images = [{"width": 200, "height": 200, "boxes": dots}] * 9
    steps = [{"type": "crop", "width": 32, "height": 32}, {"type": "mosaic", "size": 32}]
    made = pipeline(*images, steps=steps, targets=BOXES)
    for index in range(len(images)):
        trace = made.trace(index)
        shapes = made.decode(trace.arrays)
        assert shapes["image"].tolist() == trace.fates["image"][trace.objects.kept].tolist()


@pytest.mark.parametrize("then", [{"type": "flip", "p": 1}, {"type": "resize"}])
def test_inclusive_boxes_come_back_whatever_follows_their_resize(then):
    steps = [{"type": "resize_short", "short": 320, "rule": "mx-rcnn"}, then]
    made = pipeline(IMAGE, steps=steps, targets=BOXES)
    np.testing.assert_allclose(made.decode(made.sample(0))[CORNERS], IMAGE["boxes"], atol=1e-3)


@pytest.mark.parametrize("limit", [0, 0.1, 0.5, 0.9, 1])
def test_suppression_equals_the_plain_greedy_loop(limit):
    rng = np.random.default_rng(0)
    corner, classes = rng.integers(0, 60, (400, 2)), rng.integers(0, 2, 400)
    corners = np.hstack([corner, corner + rng.integers(0, 40, (400, 2))]).astype(float)
    scores = rng.integers(0, 50, 400) / 50
    clash = (boxes.iou(corners[:, None], corners) > limit) & (classes[:, None] == classes)
    kept = []
    for at in np.argsort(-scores, kind="stable"):
        if not clash[at, kept].any():
            kept.append(at)
    found = nms(Shapes(corners, scores, classes), limit)
    np.testing.assert_array_equal(found.boxes, corners[kept])


def test_predictions_that_are_not_finite_are_passed_on():
    made = pipeline(IMAGE, targets=BOXES)
    wild = np.array([[np.nan] * 4, [0, 0, np.inf, 9], [1, 1, 2, 2]])
    shapes = made.decode({"gt_boxes": wild, "gt_labels": np.zeros(3)}, made.sample(0))
    assert np.isfinite(shapes[CORNERS]).all(axis=1).tolist() == [False, False, True]


def test_arrays_and_a_batch_that_do_not_belong_together_are_refused():
    made = pipeline(IMAGE, IMAGE, targets=BOXES)
    both = made.batch([0, 1])
    with pytest.raises(InspectorError, match="does not hold the batch's 1 samples"):
        made.decode(both, made.batch([1]))
    with pytest.raises(InspectorError, match="one epoch"):
        made.decode(both, both | {"epoch": np.array([0, 1])})
    with pytest.raises(InspectorError, match="from 0 to 1"):
        made.decode(both, both, max_overlap=50)
