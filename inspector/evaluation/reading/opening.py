"""Opens predictions from a file, a folder, a model, a list or a DataFrame."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.common.arguments import require
from inspector.common.parallel import Progress
from inspector.components.trainer import first_existing, trainers
from inspector.datasets.dataset import Dataset, unedited
from inspector.datasets.files import AnyPath, Files
from inspector.datasets.schema import OBJECTS
from inspector.evaluation.predictions import Origin, PredictionError, Predictions
from inspector.evaluation.reading import faults, geometry, in_memory, results
from inspector.evaluation.reading.box_maps import misplacement
from inspector.evaluation.reading.classes import class_numbers
from inspector.evaluation.reading.evidence import Evidence
from inspector.evaluation.reading.images import image_rows, named_rows
from inspector.evaluation.validator import validator_near
from inspector.structures.arrays import Ints

Source: TypeAlias = AnyPath | in_memory.InMemory


def open_predictions(
    source: Source,
    data: Dataset,
    *,
    root: AnyPath | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """Read a model's predictions for `data`. It warns of what is left out or seems wrong.

    Args:
        source: COCO results, Ultralytics' `predictions.json`, a folder of YOLO files with scores, a
            run's folder, or an ONNX model to run on the validation images. In memory: a DataFrame,
            a list of COCO records, or a dict of `boxes`, `scores` and `labels` for each image, in a
            list or by image id.
        data: The labelled dataset.
        root: A folder outside which nothing is read.
        progress: Called with the number of images that a model has seen, and their total.

    Example:
        predictions = inspector.open_predictions("runs/detect/val/predictions.json", data)
    """
    predictions = read_predictions(source, data, Files(root), progress)
    for note in predictions.notes:
        warnings.warn(note, stacklevel=2)
    return predictions


def read_predictions(
    source: Source, data: Dataset, files: Files, progress: Progress | None = None
) -> Predictions:
    """Open predictions without warnings, for a caller that shows their `notes` itself."""
    require(data, Dataset, "what `open_dataset` gives as its second argument")
    kinds = str, os.PathLike, pd.DataFrame, list, tuple, Mapping
    require(source, kinds, "a path, a DataFrame or a list of predictions")
    as_read = unedited(data)
    if not isinstance(source, str | os.PathLike):
        origin = Origin(validator=validator_near(None, as_read, files))
        frame, listed = in_memory.as_table(source)
        origin.lists_empty_images = listed is not None
        return _on_dataset(frame, data, origin, listed)
    # A file of predictions refers to the classes and images as they were before any edits.
    path = Path(source).expanduser()
    origin = Origin(validator=validator_near(path, as_read, files))
    frame, covered = _read(files, path, as_read, origin, progress)
    try:
        return _on_dataset(frame, as_read, origin, covered).on(data)
    except PredictionError as error:
        raise PredictionError(f"{source}: {error}") from error


def _read(
    files: Files, path: Path, data: Dataset, origin: Origin, progress: Progress | None
) -> tuple[pd.DataFrame, Ints | None]:
    """Read a path as a table. Also returns the images that the model saw, if it lists them."""
    files.require(path)
    if files.is_folder(path):
        usual = (name for trainer in trainers() for name in trainer.prediction_files)
        path = first_existing(path, usual, files) or path
    if files.is_folder(path):
        names = [name for name in files.names(path, (".txt",)) if name.lower() != "classes.txt"]
        if not names:
            raise PredictionError(
                f"{path} holds no predictions.json, YOLO text files or weights/best.onnx;"
                " `yolo val save_json=True` writes the first"
            )
        rows = named_rows(data, [name[: -len(".txt")] for name in names], origin.notes)
        paths = {
            row: path / name for row, name in zip(rows.tolist(), names, strict=True) if row >= 0
        }
        return results.read_text(files, paths, data), np.array(sorted(paths))
    for trainer in trainers():
        if predicted := trainer.predict(path, files, data, origin, progress):
            return predicted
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


def _on_dataset(
    frame: pd.DataFrame, data: Dataset, origin: Origin, seen: Ints | pd.DataFrame | None = None
) -> Predictions:
    """Tie a table of predictions to the dataset's images and classes, and check it for faults.

    If the source lists the images that the model saw, `seen` holds their rows or a table of their
    names.
    """
    if frame.empty:
        origin.notes.append("There is no prediction at all, so every object is missed.")
        covered = seen if isinstance(seen, np.ndarray) else np.arange(0)
        return Predictions(data, OBJECTS.table(0), covered, origin)
    if frame.columns.has_duplicates or "score" not in frame:
        raise PredictionError("the table needs one column of each name, and `score` among them")
    scores = geometry.numbers(frame, "score")
    geometry.refuse(~np.isfinite(scores), "has no score")
    if scores.max() > 1:
        origin.notes.append(
            f"Scores go up to {scores.max():g}, but thresholds and suspect labels take them for"
            " probabilities, from 0 to 1."
        )
    columns = geometry.object_columns(frame)
    evidence = Evidence(data, columns["box"], scores)
    if isinstance(seen, pd.DataFrame):
        owners = frame[in_memory.OUTPUT].to_numpy()
        covered = image_rows(data, seen, evidence, origin.notes, owners)
        images = covered[owners]
    else:
        images = image_rows(data, frame, evidence, origin.notes)
        covered = images if seen is None else seen
    if "bbox" in frame or "x1" in frame:
        evidence.require_box_format(images, as_corners="x1" in frame)
    if misplaced := misplacement(evidence, images):
        origin.blame("boxes", misplaced.sentence)
        evidence.corners = misplaced.corners  # so that the classes can still be checked
    else:
        origin.blame("images", faults.other_images(evidence, images))
    classes = class_numbers(data, frame, images, evidence, origin)
    objects = OBJECTS.table(len(frame), image=images, score=scores, **columns, **{"class": classes})
    kept = objects.filter(pa.array((images >= 0) & (classes >= 0)))
    predictions = Predictions(data, kept, np.unique(covered[covered >= 0]), origin)
    if not origin.faults:
        origin.blame("scores", faults.shuffled_scores(data, predictions))
        origin.blame("threshold", faults.display_threshold(data, predictions))
    repeats = faults.repeated_images(data, predictions)
    origin.blame("repeats", repeats or faults.unsuppressed(evidence, images, classes))
    return predictions
