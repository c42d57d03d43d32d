import numpy as np
import pytest

from inspector import InspectorError, outcomes
from tests.models import write_model
from tests.reference import ultralytics_assigner as peer
from tests.support import pipeline

TARGETS = [{"type": "yolov8", "rule": "ultralytics-8.4.190"}]
POINTS = len(peer.centers((64, 64)))
BOX, TWIN, SPECK = [8, 8, 40, 40], [9, 9, 40, 40], [50, 50, 54, 54]


def scene(*boxes, **more):
    return {"width": 64, "height": 64, "boxes": boxes} | more


@pytest.fixture
def model(tmp_path):
    """It sees BOX at every point, and is the surer the later the point."""
    return write_model(tmp_path / "m.onnx", [BOX] * POINTS, np.linspace(0.1, 0.9, POINTS)[:, None])


@pytest.mark.parametrize("seed", range(peer.SCENES))
def test_point_by_point_as_ultralytics_assigns(tmp_path, seed):
    boxes, classes, predicted, scores = peer.made_up(seed)
    image = {"width": 96, "height": 64, "boxes": boxes, "classes": classes.tolist()}
    bound = pipeline(image, num_classes=peer.CLASSES, targets=TARGETS)
    bound = bound.with_model(write_model(tmp_path / "m.onnx", predicted, scores, peer.SIZE))
    with np.load(peer.RECORDED) as recorded:
        expected, weighty = recorded["owners"][seed], recorded["weighty"][seed]
    found = peer.ours(bound.trace(0))
    # Which of the points that tie at 0 are taken is chance there, and they weigh nothing.
    assert found[weighty].tolist() == expected[weighty].tolist() and weighty.sum() > 25
    assert (found[expected < 0] == -1).all()


def test_a_candidate_becomes_trained_displaced_or_unmatched(model):
    bound = pipeline(scene(BOX, TWIN, SPECK), targets=TARGETS)
    assert set(bound.trace(0).fates["fate"]) == {"candidate"}
    trace = bound.with_model(model).trace(0)
    assert trace.fates["fate"].tolist() == ["trained", "displaced", "unmatched"]
    assert (trace.fates["positives"].tolist(), trace.fates["by"][1]) == ([10, 0, 0], 0)
    assert sum((labels == 1).sum() for labels in trace.label_maps("yolov8")) == 10
    assert all(
        np.array_equal(trace.targets[key], array) for key, array in bound.trace(0).targets.items()
    )
    found = outcomes(bound.with_model(model), 3)
    assert found.objects["outcome"].tolist() == ["trained", "never trained", "never trained"]


@pytest.mark.parametrize(
    ("image", "recipe", "cause"),
    [
        (scene(BOX), {"targets": [{"type": "fcos"}]}, "only among the candidates"),
        (scene(BOX), {"targets": [{"type": "yolov8", "reg_max": 1}]}, "only among the candidates"),
        (scene(BOX), {"targets": [{"type": "yolov8", "strides": [4, 8, 16, 32]}]}, "84 points"),
        (scene(BOX, width=128), {"targets": TARGETS}, "dynamic=True"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(model, image, recipe, cause):
    with pytest.raises(InspectorError, match=cause):
        pipeline(image, **recipe).with_model(model).trace(0).fates  # noqa: B018
