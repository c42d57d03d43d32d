"""A YOLO detector that Ultralytics exported to ONNX. It needs the extra `onnx`."""

from __future__ import annotations

import ast
import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import ModelError
from inspector.datasets.files import AnyPath, Files
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats

MAX_INPUT_SIDE = 8192  # px

_USUAL_SIDE = 640
_GREY = 114
_MOST_CLASSES = 10_000


class Candidates(NamedTuple):
    """What a network gives for one picture: a row for each point, or for each final box."""

    boxes: Floats  # (A, 4) x1, y1, x2, y2 in px; of a rotated box, before it is turned
    scores: Floats  # (A, classes)
    extras: Floats  # (A, E) an angle in radians, keypoints, or the coefficients of a mask


class Network:
    """An export for any task with boxes, with or without its non-maximum suppression (NMS)."""

    def __init__(self, path: AnyPath, files: Files | None = None) -> None:
        self.name = str(path)
        content = (files or Files()).read(path)
        self.digest = hashlib.sha256(content).hexdigest()
        self._session = _session(content, self.name)
        facts = self._session.get_modelmeta().custom_metadata_map
        inputs, output = self._session.get_inputs(), self._session.get_outputs()[0]
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or len(output.shape) != 3:
            raise ModelError(f"{path} is not a YOLO detector: one picture in, and points out")
        self.task = facts.get("task", "detect")
        if self.task not in ("detect", "segment", "pose", "obb"):
            raise ModelError(f"{path} is a model for {self.task!r}, which gives no boxes")
        # Final boxes are rows of a box, a score and a class. Points are columns.
        has_nms = (_literal(facts.get("args"), dict) or {}).get("nms")
        self.is_final = bool(has_nms or facts.get("end2end") == "True" or output.shape[2] == 6)
        self.keypoint_shape: list[int] | None = _literal(facts.get("kpt_shape"), list)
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

    def __reduce__(self) -> tuple[type[Network], tuple[str]]:
        return type(self), (self.name,)

    def candidates(self, picture: Array) -> Candidates:
        """Run it on (H, W, 3) RGB in 0..255, of its own size."""
        dtype = np.float16 if "float16" in self._input.type else np.float32
        image = (picture[..., :3].transpose(2, 0, 1) / np.float32(255)).astype(dtype)
        try:
            feed = {self._input.name: np.repeat(image[None], self._batch, axis=0)}
            output = self._session.run(None, feed)[0][0].astype(np.float32)
        except Exception as error:  # ONNX Runtime's errors share no base but this
            raise ModelError(f"{self.name} cannot be run: {_line(error)}") from error
        if not np.isfinite(output).all():
            raise ModelError(f"{self.name} gives NaN or infinity")
        found = self._final_boxes(output) if self.is_final else self._points(output.T)
        scores = found.scores
        if not scores.shape[1] or scores.min(initial=0) < -1e-3 or scores.max(initial=0) > 1.001:
            raise ModelError(f"{self.name} does not give (4 + classes, points), as YOLOv8 does")
        return found

    def _points(self, rows: Floats) -> Candidates:
        end = 4 + len(self.names) if self.names else rows.shape[1] - (self.task == "obb")
        return Candidates(
            boxes.from_centers(rows[:, :2], rows[:, 2:4]), rows[:, 4:end], rows[:, end:]
        )

    def _final_boxes(self, rows: Floats) -> Candidates:
        classes = rows[:, 5:6]
        most = len(self.names) if self.names else _MOST_CLASSES
        if rows.shape[1] < 6 or ((classes % 1 != 0) | (classes < 0) | (classes >= most)).any():
            raise ModelError(f"{self.name} does not give rows of a box, a score and a class")
        scores = rows[:, 4:5] * (classes == np.arange(classes.max(initial=0) + 1))
        is_centred = self.task == "obb"
        corners = boxes.from_centers(rows[:, :2], rows[:, 2:4]) if is_centred else rows[:, :4]
        return Candidates(corners, scores, rows[:, 6:])


class PointNetwork(Network):
    """A network that gives an upright box and the classes' scores at every point of every level."""

    def __init__(self, path: AnyPath, files: Files | None = None) -> None:
        super().__init__(path, files)
        if self.task == "obb":
            raise ModelError(f"{path} gives rotated boxes, and only upright ones choose positives")
        if self.is_final:
            raise ModelError(
                f"{path} gives final boxes, not each point's; export YOLOv8 or 11 with nms=False"
            )

    def run(self, picture: Array, size: tuple[int, int]) -> tuple[Floats, Floats]:
        return self.candidates(padded(picture, size))[:2]


def padded(picture: Array, size: tuple[int, int], corner: tuple[int, int] = (0, 0)) -> Array:
    """Put a picture on a grey canvas of `size`, as Ultralytics pads."""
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
