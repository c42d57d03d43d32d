"""From a file, a folder, a model or a DataFrame to predictions on a dataset's images."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.analysis.predictions import geometry, results
from inspector.analysis.predictions.classes import class_numbers
from inspector.analysis.predictions.detecting import detections
from inspector.analysis.predictions.evidence import ENOUGH, Evidence
from inspector.analysis.predictions.images import image_rows, named_rows
from inspector.analysis.predictions.predictions import PredictionError, Predictions
from inspector.common.arguments import require
from inspector.common.parallel import Progress
from inspector.datasets import Dataset
from inspector.datasets.files import AnyPath, Files
from inspector.datasets.runs import arguments_file
from inspector.datasets.schema import OBJECTS
from inspector.structures.arrays import Ints

_MODELS = "weights/best.onnx", "weights/last.onnx"
_IN_A_RUN = "predictions.json", "labels", *_MODELS
_HARDLY_ANY = 0.05


def open_predictions(
    source: AnyPath | pd.DataFrame,
    data: Dataset,
    *,
    root: AnyPath | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """A model's predictions for `data`. What has to be left out raises a warning.

    Args:
        source: COCO results, Ultralytics' `predictions.json`, a folder of YOLO files with scores,
            a run's folder, an ONNX model to run on the validation images, or a DataFrame.
        root: A folder outside which nothing is read.
        progress: Called with the number of images that a model has seen, and their total.
    """
    predictions = read_predictions(source, data, Files(root), progress)
    for note in predictions.notes:
        warnings.warn(note, stacklevel=2)
    return predictions


def read_predictions(
    source: AnyPath | pd.DataFrame, data: Dataset, files: Files, progress: Progress | None = None
) -> Predictions:
    """For a caller who shows the notes."""
    require(data, Dataset, "what `open_dataset` gives as its second argument")
    require(source, str | os.PathLike | pd.DataFrame, "a path or a DataFrame of predictions")
    notes: list[str] = []
    if isinstance(source, pd.DataFrame):
        results.require_few(len(source), "the table")
        return _placed(source.reset_index(drop=True), data, notes)
    if data.edited:  # a model's file knows the classes and images as they were
        return read_predictions(source, data.edited.source, files, progress).on(data)
    frame, covered = _read(files, Path(source).expanduser(), data, notes, progress)
    try:
        return _placed(frame, data, notes, covered)
    except PredictionError as error:
        raise PredictionError(f"{source}: {error}") from error


def of_run(opened: Path, files: Files) -> Path | None:
    """The predictions or the model of the run that a dataset was `opened` by, if it was."""
    file = arguments_file(opened, files)
    return _in_folder(file.parent, _IN_A_RUN, files) if file else None


def model_of_run(opened: Path, files: Files) -> Path | None:
    file = arguments_file(opened, files)
    return _in_folder(file.parent, _MODELS, files) if file else None


def _in_folder(folder: Path, names: tuple[str, ...], files: Files) -> Path | None:
    paths = (folder / name for name in names)
    return next((path for path in paths if files.is_file(path) or files.is_folder(path)), None)


def _read(
    files: Files, path: Path, data: Dataset, notes: list[str], progress: Progress | None
) -> tuple[pd.DataFrame, Ints | None]:
    """The table, and the images that the model saw, if the source tells of the empty ones too."""
    files.require(path)
    if files.is_folder(path):
        path = _in_folder(path, _IN_A_RUN, files) or path
    if files.is_folder(path):
        names = [name for name in files.names(path, (".txt",)) if name.lower() != "classes.txt"]
        if not names:
            raise PredictionError(
                f"{path} holds no predictions.json, YOLO text files or weights/best.onnx;"
                " `yolo val save_json=True` writes the first"
            )
        rows = named_rows(data, [name[: -len(".txt")] for name in names], notes)
        paths = {
            row: path / name for row, name in zip(rows.tolist(), names, strict=True) if row >= 0
        }
        return results.read_text(files, paths, data), np.array(sorted(paths))
    if path.suffix.lower() == ".onnx":
        return detections(files, path, data, notes, progress)
    if path.suffix.lower() in (".pt", ".pth", ".pkl"):
        raise PredictionError(
            f"{path} is a pickle, which could run any code; `yolo export format=onnx` converts it"
        )
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"):
        raise PredictionError(
            f"{path} is a table, which only Python takes, as a DataFrame; here, give COCO results,"
            " a folder of YOLO files or an ONNX model"
        )
    frame = results.read_json(files, path)
    frame.attrs["name"] = path.name
    return frame, None


def _placed(
    frame: pd.DataFrame, data: Dataset, notes: list[str], covered: Ints | None = None
) -> Predictions:
    if frame.empty:
        notes.append("There is no prediction at all, so every object is missed.")
        seen = np.arange(0) if covered is None else covered
        return Predictions(data, OBJECTS.table(0), seen, notes)
    if frame.columns.has_duplicates or "score" not in frame:
        raise PredictionError("the table needs one column of each name, and `score` among them")
    scores = geometry.numbers(frame, "score")
    geometry.refuse(~np.isfinite(scores), "has no score")
    if scores.max() > 1:
        notes.append(
            f"Scores go up to {scores.max():g}, but thresholds and suspect labels take them for"
            " probabilities, from 0 to 1."
        )
    columns = geometry.object_columns(frame)
    evidence = Evidence(data, columns["box"], scores)
    images = image_rows(data, frame, evidence, notes)
    if "bbox" in frame or "x1" in frame:
        evidence.require_box_format(images, as_corners="x1" in frame)
    classes = class_numbers(data, frame, images, evidence, notes)
    sure = int((images[evidence.rows] >= 0).sum())
    if sure >= ENOUGH and (hits := evidence.hits(images)) < _HARDLY_ANY * sure:
        notes.insert(
            0,
            f"Only {hits:,} of the {sure:,} surest predictions lie on any label. Unless the model"
            " has learned nothing, they are for other images, or in its resized input's pixels.",
        )
    objects = OBJECTS.table(len(frame), image=images, score=scores, **columns, **{"class": classes})
    kept = objects.filter(pa.array((images >= 0) & (classes >= 0)))
    return Predictions(
        data, kept, np.unique(images[images >= 0]) if covered is None else covered, notes
    )
