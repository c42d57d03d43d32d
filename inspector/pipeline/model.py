"""A YOLOv8 or YOLO11 detector that was exported to ONNX. It needs the extra `onnx`."""

from __future__ import annotations

import ast
import hashlib
from contextlib import suppress
from typing import Any

import numpy as np

from inspector.common.errors import InspectorError
from inspector.datasets.files import AnyPath, Files
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats

MAX_INPUT_SIDE = 8192  # px

_USUAL_SIDE = 640
_GREY = 114


class ModelError(InspectorError):
    """An ONNX file cannot be run, or is not a detector of a known layout."""


class Model:
    """Gives a box and the classes' scores at every point of every level."""

    def __init__(self, path: AnyPath, files: Files | None = None) -> None:
        self.name = str(path)
        content = (files or Files()).read(path)
        self.digest = hashlib.sha256(content).hexdigest()
        self._session = _session(content, self.name)
        facts = self._session.get_modelmeta().custom_metadata_map
        inputs, output = self._session.get_inputs(), self._session.get_outputs()[0]
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or len(output.shape) != 3:
            raise ModelError(f"{path} is not a YOLO detector: one picture in, and points out")
        if (task := facts.get("task", "detect")) not in ("detect", "segment", "pose"):
            raise ModelError(
                f"{path} is a model for {task!r}; only upright boxes are read from ONNX"
            )
        if output.shape[2] == 6 or facts.get("end2end") == "True":
            raise ModelError(
                f"{path} gives final boxes, not each point's; export YOLOv8 or 11 with nms=False"
            )
        self._input = inputs[0]
        batch, _, height, width = (n if isinstance(n, int) else None for n in self._input.shape)
        self._batch = batch or 1
        self.fixed = (width, height) if width and height else None  # if its input has one size
        exported = _literal(facts.get("imgsz"), list) or [_USUAL_SIDE]
        self.size: tuple[int, int] = self.fixed or (exported[-1], exported[0])
        if not all(
            isinstance(n, int) and 0 < n <= MAX_INPUT_SIDE for n in (*self.size, self._batch)
        ):
            raise ModelError(f"{path}: its input's sides must be 1 to {MAX_INPUT_SIDE:,} px")
        names = _literal(facts.get("names"), dict)
        self.names: list[str] | None = list(map(str, names.values())) if names else None

    def __reduce__(self) -> tuple[type[Model], tuple[str]]:
        return Model, (self.name,)

    def run(self, picture: Array) -> tuple[Floats, Floats]:
        """Boxes (A, 4) in px and scores (A, classes), for (H, W, 3) RGB in 0..255 of its size."""
        dtype = np.float16 if "float16" in self._input.type else np.float32
        image = (picture[..., :3].transpose(2, 0, 1) / np.float32(255)).astype(dtype)
        try:
            feed = {self._input.name: np.repeat(image[None], self._batch, axis=0)}
            points = self._session.run(None, feed)[0][0].T.astype(np.float32)
        except Exception as error:  # ONNX Runtime's errors share no base but this
            raise ModelError(f"{self.name} cannot be run: {_line(error)}") from error
        scores = points[:, 4 : 4 + len(self.names) if self.names else None]
        if not scores.size or scores.min() < -1e-3 or scores.max() > 1.001:
            raise ModelError(f"{self.name} does not give (4 + classes, points), as YOLOv8 does")
        if not np.isfinite(points).all():
            raise ModelError(f"{self.name} gives NaN or infinity")
        return boxes.from_centers(points[:, :2], points[:, 2:4]), scores


def padded(picture: Array, size: tuple[int, int], corner: tuple[int, int] = (0, 0)) -> Array:
    """On a grey canvas of `size`, as Ultralytics pads."""
    canvas = np.full((size[1], size[0], 3), _GREY, picture.dtype)
    (left, top), (height, width) = corner, picture.shape[:2]
    canvas[top : top + height, left : left + width] = picture[..., :3]
    return canvas


def _session(content: bytes, name: str) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise ModelError(
            "running a model needs the extra `onnx`: pip install onnxruntime"
        ) from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions
    try:
        # From bytes, so that the model can name no other file to read.
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ModelError(f"{name} is not an ONNX model that can be run: {_line(error)}") from error


def _literal(text: str | None, kind: type) -> Any:
    """Ultralytics writes its facts as Python literals."""
    with suppress(MemoryError, RecursionError, SyntaxError, ValueError):
        if text and isinstance(value := ast.literal_eval(text), kind):
            return value
    return None


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
