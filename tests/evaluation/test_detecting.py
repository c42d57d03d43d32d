import numpy as np
import pytest

from inspector import InspectorError, evaluate, open_dataset, open_predictions
from inspector.trainers.ultralytics.onnx_model import Network, PointNetwork
from tests.app.support import write_coco
from tests.models import write_model, write_network

# A 200 × 100 image is shrunk to 64 × 32, with 16 px of grey above it.
ON_THE_FIRST = np.array([10, 40, 30, 60]) * 0.32 + [0, 16, 0, 16]
BOXES = [ON_THE_FIRST, ON_THE_FIRST + 0.2, [0, 0, 9, 9]]
SCORES = [[0.0, 0.9], [0.0, 0.8], [0.0005, 0.0]]


@pytest.fixture
def data(tmp_path):
    return open_dataset(write_coco(tmp_path / "set", ["cup", "mug"]))


def test_boxes_come_back_through_the_letterbox_and_nms(data, tmp_path):
    model = write_model(tmp_path / "best.onnx", BOXES, SCORES, names={0: "mug", 1: "cup"})
    found = open_predictions(model, data)
    np.testing.assert_allclose(found.boxes, [[10, 40, 30, 60]], atol=1e-4)
    assert evaluate(data, found).objects["status"].tolist() == ["found", "missed"]


def test_each_image_is_run_once(data, tmp_path, monkeypatch):
    model, calls = write_model(tmp_path / "best.onnx", BOXES, SCORES), []
    first = open_predictions(model, data, progress=lambda *call: calls.append(call))
    monkeypatch.setattr(Network, "candidates", lambda *_: pytest.fail("ran the model again"))
    assert open_predictions(model, data).objects.equals(first.objects) and calls == [(1, 1)]


def test_a_runs_folder_offers_its_model(data, tmp_path):
    (tmp_path / "run/weights").mkdir(parents=True)
    write_model(tmp_path / "run/weights/best.onnx", BOXES, SCORES)
    assert open_predictions(tmp_path / "run", data).objects["label"].tolist() == ["mug"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "classify"}, "gives no boxes"),
        ({"end2end": True}, "rows of a box, a score and a class"),
        ({"size": (100_000, 64)}, "8,192 px"),
        ({"scores": np.full((3, 2), 40)}, "as YOLOv8 does"),
        ({"scores": np.full((3, 2), np.nan)}, "NaN"),
    ],
)
def test_another_kind_of_model_is_refused(data, tmp_path, changes, cause):
    model = write_model(tmp_path / "best.onnx", BOXES, **({"scores": SCORES} | changes))
    with pytest.raises(InspectorError, match=cause):
        open_predictions(model, data)


@pytest.mark.parametrize("facts", [{"end2end": True}, {"args": {"nms": True}}])
def test_final_boxes_keep_their_keypoints(data, tmp_path, facts):
    rows = [[*ON_THE_FIRST, 0.9, 1, 6.4, 32, 0.8], [0] * 9]  # with an empty row that pads it
    facts = facts | {"task": "pose", "kpt_shape": [1, 3], "names": {0: "mug", 1: "cup"}}
    model = write_network(tmp_path / "best.onnx", rows, **facts)
    found = open_predictions(model, data)
    assert found.objects["label"].tolist() == ["cup"]
    np.testing.assert_allclose(found.boxes, [[10, 40, 30, 60]], atol=1e-4)
    np.testing.assert_allclose(found.keypoints(0), [[20, 50, 2]], atol=1e-4)
    with pytest.raises(InspectorError, match="nms=False"):
        PointNetwork(model)


@pytest.mark.parametrize("is_final", [False, True])
def test_rotated_boxes_are_turned(data, tmp_path, is_final):
    box, upright = [32, 32, 16, 3.2], np.pi / 2
    points = np.transpose([[*box, 0.9, 0, upright], [*box, 0.8, 0, upright + 0.01]])
    output = [[*box, 0.9, 0, upright]] if is_final else points
    facts = {"task": "obb", "end2end": is_final, "names": {0: "cup", 1: "mug"}}
    found = open_predictions(write_network(tmp_path / "best.onnx", output, **facts), data)
    np.testing.assert_allclose(found.boxes, [[95, 25, 105, 75]], atol=1e-3)
    assert found.objects["kind"].tolist() == ["rotated"]


def test_a_damaged_model_is_refused(data, tmp_path):
    model = write_model(tmp_path / "best.onnx", BOXES, SCORES)
    model.write_bytes(model.read_bytes()[:60])
    with pytest.raises(InspectorError, match="not an ONNX model"):
        open_predictions(model, data)
