import numpy as np
import pytest

from inspector import InspectorError, evaluate, open_dataset, open_predictions
from inspector.pipeline.model import Model
from tests.app.support import write_coco
from tests.models import write_model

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
    monkeypatch.setattr(Model, "run", lambda *_: pytest.fail("ran the model again"))
    assert open_predictions(model, data).objects.equals(first.objects) and calls == [(1, 1)]


def test_a_runs_folder_offers_its_model(data, tmp_path):
    (tmp_path / "run/weights").mkdir(parents=True)
    write_model(tmp_path / "run/weights/best.onnx", BOXES, SCORES)
    assert open_predictions(tmp_path / "run", data).objects["label"].tolist() == ["mug"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "obb"}, "only upright boxes"),
        ({"end2end": True}, "nms=False"),
        ({"size": (100_000, 64)}, "8,192 px"),
        ({"scores": np.full((3, 2), 40)}, "as YOLOv8 does"),
        ({"scores": np.full((3, 2), np.nan)}, "NaN"),
    ],
)
def test_another_kind_of_model_is_refused(data, tmp_path, changes, cause):
    model = write_model(tmp_path / "best.onnx", BOXES, **({"scores": SCORES} | changes))
    with pytest.raises(InspectorError, match=cause):
        open_predictions(model, data)


def test_a_damaged_model_is_refused(data, tmp_path):
    model = write_model(tmp_path / "best.onnx", BOXES, SCORES)
    model.write_bytes(model.read_bytes()[:60])
    with pytest.raises(InspectorError, match="not an ONNX model"):
        open_predictions(model, data)
