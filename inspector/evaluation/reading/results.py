"""Reads files of predictions as tables: COCO results, Ultralytics' JSON, and YOLO text files."""

from __future__ import annotations

from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.read.reading import numbered_lines, quoted
from inspector.evaluation.predictions import MAX_PREDICTIONS, PredictionError
from inspector.structures import boxes
from inspector.structures.arrays import Floats
from inspector.structures.polygons import ShapeKind

_Key = int | float | str | None


class _Result(msgspec.Struct, gc=False):
    score: float
    image_id: _Key = None
    file_name: str | None = None
    category_id: _Key = None
    category_name: str | None = None
    bbox: tuple[float, float, float, float] | None = None
    segmentation: Any = None
    keypoints: list[float] | None = None
    poly: list[float] | None = None


class _Document(msgspec.Struct):
    annotations: list[_Result]


def read_json(files: Files, path: Path) -> pd.DataFrame:
    """Read COCO results as a table, with a column for each key that any record has."""
    text = files.text(path)
    try:
        records = msgspec.json.decode(text, type=list[_Result] | _Document, strict=False)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "").replace("$[", "record [").replace("$.", "")
        advice = "; labels have no score, so this may be a label file" * ("field score" in cause)
        raise PredictionError(f"{path} is not a list of COCO results: {cause}{advice}") from error
    except (msgspec.DecodeError, RecursionError) as error:
        diverged = "NaN" in text or "Infinity" in text
        cause = (
            "the model gave NaN or Infinity, which JSON does not allow" if diverged else str(error)
        )
        raise PredictionError(f"{path} cannot be read: {cause}") from error
    records = records.annotations if isinstance(records, _Document) else records
    require_few(len(records), path)
    columns = {name: list(map(attrgetter(name), records)) for name in _Result.__struct_fields__}
    given = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    return pd.DataFrame(given)


def read_text(files: Files, paths: dict[int, Path], data: Dataset) -> pd.DataFrame:
    """Read the YOLO file of each image in `paths`. Each line ends in its score."""
    rows: list[dict[str, Any]] = []
    rotated = bool((data.kinds == ShapeKind.ROTATED).any())
    for image, path in paths.items():
        for number, line in numbered_lines(files.text(path)):
            try:
                row = _parsed(line, data.sizes[image], data.max_keypoints, rotated)
            except ValueError as error:
                raise PredictionError(f"{path}, line {number}: {error}") from error
            rows.append(row | {"image": image})
        require_few(len(rows), path.parent)
    return pd.DataFrame(rows)


def require_few(count: int, source: object) -> None:
    if count > MAX_PREDICTIONS:
        raise PredictionError(f"{source} is over the limit of {MAX_PREDICTIONS:,} predictions")


def _parsed(line: str, size: Floats, keypoints: int, rotated: bool) -> dict[str, Any]:
    try:
        label, *numbers = map(float, line.split())
    except ValueError as error:
        raise ValueError(f"{quoted(line)} is not a class and numbers") from error
    row: dict[str, Any] = {"label": label}
    after_box = len(numbers) - 5
    is_pose = keypoints and after_box in (2 * keypoints, 3 * keypoints)
    if not is_pose and after_box != 1 and (after_box < 0 or after_box % 2):
        raise ValueError("it has no score at its end; Ultralytics writes one with save_conf=True")
    if is_pose or after_box in (0, 1):
        center, sides = np.reshape(numbers[:4], (2, 2)) * size
        row |= zip(("x1", "y1", "x2", "y2"), boxes.from_centers(center, sides), strict=True)
    else:
        row["poly" if rotated and after_box == 4 else "polygon"] = (
            np.reshape(numbers[:-1], (-1, 2)) * size
        )
    if is_pose:
        points = np.ones((keypoints, 3))
        points[:, : after_box // keypoints] = np.reshape(numbers[4:-1], (keypoints, -1))
        row["keypoints"] = points * [*size, 1]
    # A track's id may follow the score.
    return row | {"score": numbers[4 if after_box == 1 else -1]}
