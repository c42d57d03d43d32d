"""Running a detector on the held-out images. What it finds in each is cached."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from inspector.common.disk_cache import DiskCache
from inspector.common.errors import ImageError, ModelError
from inspector.common.parallel import Progress
from inspector.common.text import counted
from inspector.components.encoder import Shapes
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.views import BOX_COLUMNS
from inspector.evaluation.pairs import Boxes, overlapping
from inspector.evaluation.predictions import Origin, PredictionError, held_out
from inspector.pipeline.decoding import nms
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Array, Floats, Ints
from inspector.trainers.ultralytics.onnx_model import Network, padded
from inspector.trainers.ultralytics.validation import (
    ONLY_CLASS,
    UltralyticsValidator,
    probabilistic_iou,
)

# Ultralytics' settings for validation.
_MIN_SCORE = 0.001
_MAX_OVERLAP = 0.7
_USUAL_LIMIT = 300  # boxes an image

_MOST_BEFORE_NMS = 10_000
_DETECTIONS = DiskCache("detections", ".parquet", max_entries=20)  # one for each model
_COLUMNS = [*BOX_COLUMNS, "score", "label"]


def detections(
    files: Files, path: Path, data: Dataset, origin: Origin, progress: Progress | None
) -> tuple[pd.DataFrame, Ints]:
    """A table of predictions, and the images that the model saw."""
    model, images = Network(path, files), held_out(data)
    limit = max(_USUAL_LIMIT, 2 * int(data.rows_of(images)[1].max(initial=0)))
    cache, found, unread = _Cache(f"{model.digest}-{limit}"), {}, []
    width = len(_COLUMNS) + _extra_columns(model)
    try:
        for done, image in enumerate(images.tolist(), 1):
            try:
                key = hashlib.sha256(data.image_bytes(image)).hexdigest()
                if key not in cache.entries:
                    cache.add(key, detect(model, data.read_image(image))[:limit].ravel())
                found[image] = cache.entries[key].reshape(-1, width)
            except ImageError as error:
                unread.append(error)
            if progress:
                progress(done, len(images))
    finally:  # so that a run that was stopped goes on where it was
        cache.save()
    if not found:
        raise PredictionError(
            f"the model has no image to run on{f': {unread[0]}' if unread else ''}"
        )
    if unread:
        origin.notes.append(f"Left out: {counted(len(unread), 'unread image')}. {unread[0]}.")
    origin.lists_empty_images = True
    if model.names == [ONLY_CLASS] and ONLY_CLASS not in data.class_names:
        origin.validator = replace(origin.validator or UltralyticsValidator(), merges_classes=True)
    numbers, extras = np.split(np.concatenate([*found.values()]), [len(_COLUMNS)], axis=1)
    frame = pd.DataFrame(numbers, columns=_COLUMNS)
    labels = frame["label"].astype(int)
    by_name = model.names and set(model.names) & set(data.class_names)
    frame["label"] = labels.map(dict(enumerate(model.names or ()))) if by_name else labels
    frame["image"] = np.repeat(list(found), list(map(len, found.values())))
    if extras.shape[1]:
        frame["poly" if model.task == "obb" else "keypoints"] = extras.tolist()
    return frame, np.array(list(found))


def detect(model: Network, picture: Array) -> Floats:
    """(K, 6 + E) x1, y1, x2, y2 on the picture, score and class, through a letterbox and NMS.

    The E further numbers are a rotated box's corners, or the x, y and score of each keypoint.
    """
    size = np.array(picture.shape[1::-1])
    fitted = np.maximum(np.rint(size * np.min(model.size / size)), 1).astype(int)
    corner = (model.size - fitted) // 2
    found = model.candidates(padded(cv2.resize(picture, fitted), model.size, tuple(corner)))
    point, label = np.nonzero(found.scores > _MIN_SCORE)
    best = np.argsort(-found.scores[point, label], kind="stable")[:_MOST_BEFORE_NMS]
    point, label = point[best], label[best]
    points = _points(model, found.boxes[point], found.extras[point])
    shapes = Shapes(found.boxes[point], found.scores[point, label], label, points=points)
    if not model.is_final:
        shapes = _suppress_rotated(shapes) if model.task == "obb" else nms(shapes, _MAX_OVERLAP)
    assert shapes.classes is not None and shapes.points is not None
    placed = boxes.clip((shapes.boxes - np.tile(corner, 2)) * np.tile(size / fitted, 2), size)
    shapes.points[..., :2] = (shapes.points[..., :2] - corner) * size / fitted
    extras = shapes.points.reshape(len(placed), _extra_columns(model))
    return np.column_stack([placed, shapes.scores, shapes.classes, extras]).astype(np.float32)


def _extra_columns(model: Network) -> int:
    return 8 if model.task == "obb" else 3 * (model.keypoint_shape or [0])[0]


def _points(model: Network, corners: Floats, extras: Floats) -> Floats:
    """(K, 4, 2) the corners of rotated boxes, or (K, keypoints, 3); other tasks have no points."""
    count, fields = (1, 1) if model.task == "obb" else model.keypoint_shape or (0, 3)
    if extras.shape[1] < count * fields:
        raise ModelError(f"{model.name} gives fewer numbers a box than {model.task} needs")
    given = extras[:, : count * fields].reshape(len(extras), count, fields)
    if model.task != "obb":
        return np.pad(given, ((0, 0), (0, 0), (0, 3 - fields)), constant_values=1)
    return rectangles.turned(boxes.centers(corners), boxes.sides(corners), given[:, 0, 0])


def _suppress_rotated(shapes: Shapes) -> Shapes:
    """Drop each box that a surer one of its class overlaps. The surest come first."""
    assert shapes.classes is not None and shapes.points is not None
    rings = shapes.points
    extents = np.hstack([rings.min(axis=1), rings.max(axis=1)])
    pairs = overlapping(Boxes(shapes.classes, extents), shapes.classes, extents)
    pairs = pairs.take((pairs.object < pairs.prediction) & (pairs.iou > 0.1))
    overlaps = probabilistic_iou(rings[pairs.object], rings[pairs.prediction])
    kept = np.setdiff1d(np.arange(len(rings)), pairs.prediction[overlaps >= _MAX_OVERLAP])
    return Shapes(shapes.boxes[kept], shapes.scores[kept], shapes.classes[kept], points=rings[kept])


class _Cache:
    """One model's detections, by the hash of an image's file. Losing them costs only time."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.entries: dict[str, Floats] = {}
        self._grown = False
        with suppress(KeyError, OSError, ValueError):
            stored = pd.read_parquet(_DETECTIONS.path(name))["found"]
            self.entries = {str(key): numbers for key, numbers in stored.items()}

    def add(self, key: str, found: Floats) -> None:
        self.entries[key], self._grown = found, True

    def save(self) -> None:
        if self._grown:
            with suppress(OSError), _DETECTIONS.storing(self._name) as file:
                pd.Series(self.entries).to_frame("found").to_parquet(file)
