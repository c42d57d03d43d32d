"""A faithful preset's `image` against the origin's operations, written out one after another."""

import cv2
import numpy as np
import pytest

import inspector

INDICES = pytest.mark.parametrize("index", [0, 1, 2, 3])


def faithful(path, preset, index, copy=0):
    data = inspector.open_dataset(path)
    pipeline = inspector.Pipeline(data, inspector.Recipe.load(preset).replace(faithful=True))
    return cv2.imread(data.path(index)), pipeline.trace(index, copy=copy)


@INDICES
def test_tensorpack(samples, index):
    bgr, trace = faithful(samples / "scenes", "tensorpack-fpn", index)
    image = cv2.resize(bgr.astype(np.float32), trace.canvas)
    image = image[:, ::-1] if trace.draws["flip"]["applied"] else image
    np.testing.assert_array_equal(trace.arrays["image"], image)


@INDICES
def test_tensorpack_text(samples, index):
    bgr, trace = faithful(samples / "signs", "tensorpack-text", index)
    (height, width), angle = bgr.shape[:2], trace.draws["rotate"]["angle"]
    matrix = cv2.getRotationMatrix2D((width / 2 - 0.5, height / 2 - 0.5), angle, 1)
    cos, sin = np.abs(matrix[0, :2])
    grown = int(height * sin + width * cos), int(height * cos + width * sin)
    matrix[:, 2] += (grown[0] - width) / 2, (grown[1] - height) / 2
    fill = 123.675, 116.28, 103.53
    image = cv2.warpAffine(bgr.astype(np.float32), matrix, grown, borderValue=fill)
    np.testing.assert_allclose(trace.arrays["image"], cv2.resize(image, trace.canvas), atol=0.02)


@pytest.mark.parametrize("copy", [0, 1])
def test_mx_rcnn(samples, copy):
    bgr, trace = faithful(samples / "scenes", "mx-rcnn", 1, copy)
    rgb = cv2.resize(bgr[:, ::-1] if copy else bgr, trace.canvas)[..., ::-1]
    image = (rgb - np.array([123.68, 116.779, 103.939])).transpose(2, 0, 1)
    np.testing.assert_allclose(trace.arrays["image"], image, atol=1e-4)


@INDICES
def test_paddlers(samples, index):
    bgr, trace = faithful(samples / "scenes", "paddle-yolov3", index)
    image = (bgr[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    image = cv2.resize(image, trace.canvas, interpolation=cv2.INTER_NEAREST)
    np.testing.assert_allclose(trace.arrays["image"], image.transpose(2, 0, 1), atol=1e-5)


@pytest.mark.parametrize("index", range(8))
def test_mindspore(samples, index):
    bgr, trace = faithful(samples / "scenes", "mindspore-ssd", index)
    drawn = trace.draws["letterbox"]
    stretched = bgr.shape[1] * drawn["scale_w"], bgr.shape[0] * drawn["scale_h"]
    width, height = (int(min(300 / side for side in stretched) * side) for side in stretched)
    left, top, canvas = (300 - width) // 2, (300 - height) // 2, np.zeros((300, 300, 3), "f4")
    canvas[top : top + height, left : left + width] = cv2.resize(bgr[..., ::-1], (width, height))
    if trace.draws["flip"]["applied"]:
        canvas = canvas[:, ::-1]
    if trace.draws["grey"]["applied"]:
        canvas = np.dstack([canvas @ (0.114, 0.587, 0.299)] * 3)
    np.testing.assert_allclose(trace.arrays["image"], canvas.transpose(2, 0, 1), atol=1e-4)


@INDICES
def test_lanenet(samples, index):
    bgr, trace = faithful(samples / "lanes", "lanenet", index)
    image = (cv2.resize(bgr, (512, 256)) / 255 - 0.5) / 0.5
    np.testing.assert_allclose(trace.arrays["image"], image.transpose(2, 0, 1), atol=1e-5)
