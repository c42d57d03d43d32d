"""ONNX files in the layout of an exported YOLOv8, which say the same of every picture."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


def write_model(path, boxes, scores, size=(64, 64), **facts):
    """`boxes` (A, 4) are x1, y1, x2, y2 at each point, and `scores` (A, classes)."""
    boxes = np.asarray(boxes, float)
    columns = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], scores
    return write_network(path, np.hstack(columns).T, size, **facts)


def write_network(path, output, size=(64, 64), **facts):
    points, helper = np.array([output], np.float32), onnx.helper
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output0"], value=onnx.numpy_helper.from_array(points))],
        "detector",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, *size[::-1]])],
        [helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, points.shape)],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {name: str(value) for name, value in facts.items()})
    onnx.save(model, path)
    return path
