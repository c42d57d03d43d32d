"""Converts the boxes, masks and keypoints in a table of predictions to object columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError
from inspector.datasets.read.builder import checked_ring
from inspector.datasets.views import BOX_COLUMNS
from inspector.evaluation.predictions import PredictionError
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats
from inspector.structures.masks import MAX_COORDINATE, encode_rle, measure_rle
from inspector.structures.polygons import Polygons, ShapeKind
from inspector.structures.skeleton import MAX_KEYPOINTS, Mark

_SHAPE_COLUMNS = "segmentation", "mask", "polygon", "poly", "corners"


def object_columns(frame: pd.DataFrame) -> dict[str, Any]:
    """Build the columns of `schema.OBJECTS`. As in COCO, the area is the box's if there is one."""
    count = len(frame)
    corners = _boxes(frame)
    kinds = np.zeros(count, np.int8)
    shapes = [b""] * count
    areas, columns = boxes.areas(corners), {}
    for name in filter(frame.__contains__, _SHAPE_COLUMNS):
        for row, value in _given(frame[name]):
            try:
                kinds[row], shapes[row], extent, area = _shape(name, value)
            except (DatasetError, TypeError, ValueError) as error:
                raise PredictionError(
                    f"prediction {row}: its {name} is unusable: {error}"
                ) from error
            if np.isnan(corners[row, 0]) or kinds[row] == ShapeKind.ROTATED:
                corners[row], areas[row] = extent, area
    if "keypoints" in frame:
        columns["keypoints"] = points = [None] * count
        for row, value in _given(frame["keypoints"]):
            pose = _keypoints(row, value)
            points[row] = pose.ravel()  # type: ignore[call-overload]
            if np.isnan(corners[row, 0]):
                corners[row] = *pose[:, :2].min(axis=0), *pose[:, :2].max(axis=0)
                areas[row] = boxes.areas(corners[row])
    refuse(~(np.abs(corners).max(axis=1) <= MAX_COORDINATE), "has no box of four finite numbers")
    return columns | {"box": corners, "area": areas, "kind": kinds, "shape": shapes}


def numbers(frame: pd.DataFrame, name: str) -> Floats:
    """Read a column as floats, with NaN for a cell that holds no number."""
    return pd.to_numeric(frame[name], errors="coerce").to_numpy(float, na_value=np.nan)


def refuse(wrong: Bools, cause: str) -> None:
    if wrong.any():
        others = f", like {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
        raise PredictionError(f"prediction {wrong.argmax()} {cause}{others}")


def _boxes(frame: pd.DataFrame) -> Floats:
    """(P, 4) each prediction's x1, y1, x2, y2 in px, or NaN if it has no box."""
    if all(name in frame for name in BOX_COLUMNS):
        return np.column_stack([numbers(frame, name) for name in BOX_COLUMNS])
    corners = np.full((len(frame), 4), np.nan)
    if "bbox" in frame:
        given = frame["bbox"].notna().to_numpy()
        try:
            corners[given] = np.array(frame["bbox"][given].tolist(), float).reshape(given.sum(), 4)
        except (TypeError, ValueError) as error:
            raise PredictionError("each bbox must be x, y, width and height") from error
        corners[:, 2:] += corners[:, :2]
    return corners


def _given(column: pd.Series[Any]) -> Iterator[tuple[int, Any]]:
    filled = column.notna().tolist()
    for row, value in enumerate(column.tolist()):
        if filled[row] and not (isinstance(value, list) and not value):
            yield row, value


def _shape(column: str, value: Any) -> tuple[ShapeKind, bytes, Any, float]:
    """A shape's kind, its JSON, the box around it and its area."""
    if column == "mask" or isinstance(value, Mapping):
        rle = dict(value) if isinstance(value, Mapping) else encode_rle(np.asarray(value))
        extent, area = measure_rle(rle)
        counts = rle["counts"].decode() if isinstance(rle["counts"], bytes) else rle["counts"]
        text = msgspec.json.encode({"size": list(map(int, rle["size"])), "counts": counts})
        return ShapeKind.MASK, text, extent, area
    kind = ShapeKind.ROTATED if column in ("poly", "corners") else ShapeKind.POLYGON
    rings = [checked_ring(ring, kind) for ring in (value if column == "segmentation" else [value])]
    polygons = Polygons.of([rings])
    return kind, msgspec.json.encode(rings), polygons.extents()[0], polygons.areas()[0]


def _keypoints(row: int, value: Any) -> Floats:
    """Read a prediction's (K, 3) keypoints. Unsure points are kept, since COCO scores them too."""
    try:
        points = np.array(value, float).reshape(-1, 3)
    except (TypeError, ValueError) as error:
        raise PredictionError(
            f"prediction {row}: its keypoints are not x, y, score triples"
        ) from error
    if not 0 < len(points) <= MAX_KEYPOINTS or not (np.abs(points) <= MAX_COORDINATE).all():
        raise PredictionError(f"prediction {row}: it needs 1 to {MAX_KEYPOINTS:,} finite keypoints")
    placed = points[:, :2].any(axis=1)
    points[:, 2] = placed * np.where(points[:, 2] < 0.5, Mark.HIDDEN, Mark.VISIBLE)
    return points
