"""COCO's metrics and precision-recall curves, by hotcoco, a port of pycocotools to Rust."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from inspector.analysis.predictions.predictions import PredictionError, Predictions
from inspector.datasets import Dataset
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind

_COCO_KEYPOINTS = 17
_DIGITS = 9  # gives back a side as it was written, which x2 − x1 misses by a hair


class Measured(NamedTuple):
    metrics: dict[str, float]  # −1 where no object is of that size, as in pycocotools
    # Of boxes, at an IoU of 0.5 and 101 recalls; −1 for a class without objects.
    precision: Floats  # (101, classes)
    scores: Floats  # (101, classes) the threshold that gives that recall


def is_rotated(data: Dataset, predictions: Predictions) -> bool:
    return all((own.kinds == ShapeKind.ROTATED).any() for own in (data, predictions))


def measure(data: Dataset, predictions: Predictions, images: Ints) -> Measured:
    """Boxes' metrics under COCO's names, and those of masks and keypoints with a prefix."""
    scene = _Scene(data, predictions, images)
    main = scene.run("obb" if is_rotated(data, predictions) else "bbox")
    metrics = main.get_results()
    regions = ShapeKind.POLYGON, ShapeKind.MASK
    if all(np.isin(own.kinds, regions).any() for own in (data, predictions)):
        metrics |= {f"mask_{name}": own for name, own in scene.run("segm").get_results().items()}
    if data.max_keypoints and predictions.keypoint_counts.any():
        results = scene.run("keypoints").get_results()
        metrics |= {f"keypoint_{name}": own for name, own in results.items()}
    assert main.eval is not None
    return Measured(metrics, *(main.eval[key][0, :, :, 0, -1] for key in ("precision", "scores")))


class _Scene:
    """The labels and the predictions in COCO's terms."""

    def __init__(self, data: Dataset, predictions: Predictions, images: Ints) -> None:
        self._data, self._predictions = data, predictions
        # Equal scores are ranked by their images' ids, so our numbers must be in the same order.
        images = images[np.argsort(data.images["id"].take(images).rank().to_numpy(), kind="stable")]
        self._ids = np.full(len(data), -1)
        self._ids[images] = np.arange(len(images))
        self._images = [
            {"id": number, "width": width, "height": height}
            for number, (width, height) in enumerate(data.sizes[images].tolist())
        ]
        self._categories = [{"id": n, "name": str(n)} for n in range(data.num_classes)]

    def run(self, kind: str) -> hotcoco.COCOeval:
        data, predictions = self._data, self._predictions
        rows, own = self._rows(data, kind), self._rows(predictions, kind)
        truth = hotcoco.COCO.from_arrays(
            self._images,
            self._categories,
            self._ids[data.image_of[rows]],
            data.classes[rows],
            _xywh(data.boxes[rows]),
            area=data.area[rows],
            iscrowd=(data.crowd | data.ignore)[rows],
        )
        columns = (
            self._ids[predictions.image_of[own]],
            _xywh(predictions.boxes[own]),
            predictions.score[own],
            predictions.classes[own],
        )
        found = truth.load_res(np.column_stack(columns))
        if kind != "bbox":
            found.update_anns(
                ids=np.arange(len(own)) + 1, area=predictions.area[own].round(_DIGITS)
            )
            for coco, source, chosen in (truth, data, rows), (found, predictions, own):
                shapes = _SHAPES[kind](source, chosen, data)
                coco.update_anns(
                    [{"id": n, **shape} for n, shape in enumerate(shapes, 1)], create=True
                )
        evaluation = hotcoco.COCOeval(truth, found, kind)
        if kind == "keypoints" and (count := data.max_keypoints) != _COCO_KEYPOINTS:
            evaluation.params.kpt_oks_sigmas = [1 / count] * count
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summary_lines()  # `summarize` would print them
        return evaluation

    def _rows(self, source: Dataset, kind: str) -> Ints:
        wanted = (self._ids[source.image_of] >= 0) & (source.classes < self._data.num_classes)
        if kind == "keypoints" and source is self._predictions:
            wanted &= source.keypoint_counts > 0
        return np.flatnonzero(wanted)


def _xywh(corners: Floats) -> Floats:
    return np.hstack([corners[:, :2], boxes.sides(corners).round(_DIGITS)])


def _rotated(source: Dataset, rows: Ints, data: Dataset) -> list[dict[str, Any]]:
    corners = source.corners_of(rows)
    sides, degrees = rectangles.measure(corners)
    numbers = np.column_stack([corners.mean(axis=1), sides, np.radians(degrees)])
    return [{"obb": own} for own in numbers.tolist()]


def _masks(source: Dataset, rows: Ints, data: Dataset) -> list[dict[str, Any]]:
    """Run lengths. Only those that were checked on the way in go on as they are."""
    shapes = []
    for row, text in zip(rows.tolist(), source.shape_texts(rows), strict=True):
        is_checked = source is not data and source.kinds[row] == ShapeKind.MASK
        rle = json.loads(text) if is_checked else {}
        if rle.get("size") != data.sizes[source.image_of[row], ::-1].tolist():
            rle = encode_rle(source.mask(row))
        shapes.append({"segmentation": rle})
    return shapes


def _keypoints(source: Dataset, rows: Ints, data: Dataset) -> list[dict[str, Any]]:
    if (counts := source.keypoint_counts[rows]).max(initial=0) > data.max_keypoints:
        raise PredictionError(
            f"a prediction has {counts.max()} keypoints, and the labels have {data.max_keypoints}"
        )
    points = source.keypoints_of(rows)[:, : data.max_keypoints]
    points = np.pad(points, ((0, 0), (0, data.max_keypoints - points.shape[1]), (0, 0)))
    return [
        {"keypoints": own.ravel().tolist(), "num_keypoints": np.count_nonzero(own[:, 2])}
        for own in points
    ]


_SHAPES = {"obb": _rotated, "segm": _masks, "keypoints": _keypoints}
