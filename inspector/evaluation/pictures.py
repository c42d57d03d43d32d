"""Draws predictions beside the labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inspector.evaluation import matching
from inspector.evaluation.evaluation import Evaluation
from inspector.structures.arrays import Floats, Ints
from inspector.structures.polygons import ShapeKind
from inspector.visualization.labels import BOXES, CLASSES, image_overlay
from inspector.visualization.overlay import Boxes, Overlay, Polyline, Shape, Style, Text

PREDICTIONS, PREDICTED_SHAPES, SCORES = "Predictions", "Predicted shapes", "Scores"
LABEL_COLOR, PREDICTION_COLOR = "#3d9bff", "#ffd23f"
STATUS_COLORS = {
    **dict.fromkeys((matching.FOUND, matching.RIGHT), "#2ecc8f"),
    **dict.fromkeys((matching.MISSED, matching.ON_NOTHING), "#f0524f"),
    **dict.fromkeys((matching.IGNORED, matching.LOW_SCORE), "#9aa0a6"),
    matching.WRONG_CLASS: "#d96be8",
    matching.MISPLACED: "#ff8a3d",
    matching.DUPLICATE: "#f2c230",
}

_DASH = (5, 3)
_MAX_DRAWN = 500  # boxes that are drawn on one image


def prediction_overlay(result: Evaluation, image: int) -> Overlay:
    """Draw the predictions that reach the threshold, dashed and coloured by their status."""
    predicted = result.predicted
    rows = predicted.rows_of(np.array([image]))[0]
    rows = rows[np.argsort(-predicted.score[rows], kind="stable")]
    rows = rows[predicted.score[rows] >= result.min_score][:_MAX_DRAWN]
    shapes: list[Shape] = []
    for row, status in zip(rows.tolist(), result.statuses_of(rows), strict=True):
        name, color = result.name_of(row), STATUS_COLORS[status]
        tag, (left, _, _, bottom) = f"{name} {predicted.score[row]:.2f}", predicted.boxes[row]
        frame = _frame(result, row, Style(color, dash=_DASH))
        shapes += [replace(frame, hover=f"{tag} · prediction {row}\n{status}")]
        shapes += [Text(SCORES, (left, bottom), tag, color, below=True)]
    return _shapes(result, image, rows) + Overlay(shapes)


def case_overlay(result: Evaluation, row: int | None, prediction: int | None) -> Overlay:
    """Highlight one label and one prediction among an image's labels. Either may be None."""
    data = result.data
    image = result.predicted.image_of[prediction] if row is None else data.image_of[row]
    others = np.setdiff1d(data.rows_of(np.array([image]))[0], [-1 if row is None else row])
    shapes: list[Shape] = [
        Boxes(BOXES, data.boxes[others[:_MAX_DRAWN]], Style("#ffffff", width=0.7))
    ]
    if row is not None and result.rotated:
        shapes += [Polyline(BOXES, [data.corners(row)], Style(LABEL_COLOR))]
    elif row is not None:
        shapes += [Boxes(BOXES, data.boxes[[row]], Style(LABEL_COLOR))]
    return Overlay(shapes) + proposal_overlay(result, prediction)


def proposal_overlay(result: Evaluation, prediction: int | None) -> Overlay:
    style = Style(PREDICTION_COLOR, dash=_DASH)
    return Overlay([] if prediction is None else [_frame(result, prediction, style)])


def case_box(result: Evaluation, row: int | None, prediction: int | None) -> Floats:
    """(4,) the box around a label and a prediction."""
    sides = (result.data, row), (result.predicted, prediction)
    both = np.array([side.boxes[at] for side, at in sides if at is not None])
    return np.concatenate([both[:, :2].min(axis=0), both[:, 2:].max(axis=0)])


def _frame(result: Evaluation, row: int, style: Style) -> Boxes | Polyline:
    if result.predicted.kinds[row] == ShapeKind.ROTATED:
        return Polyline(PREDICTIONS, [result.predicted.corners(row)], style)
    return Boxes(PREDICTIONS, result.predicted.boxes[[row]], style)


def _shapes(result: Evaluation, image: int, rows: Ints) -> Overlay:
    """Draw predicted masks and keypoints. Their layer starts hidden, as it covers the labels'."""
    rows = rows[result.predicted.kinds[rows] != ShapeKind.ROTATED]
    drawn = image_overlay(result.predicted, image, rows).shapes
    details = (shape for shape in drawn if shape.layer not in (BOXES, CLASSES))
    shapes = [replace(shape, layer=PREDICTED_SHAPES, object=None) for shape in details]
    return Overlay(shapes).hiding(PREDICTED_SHAPES)
