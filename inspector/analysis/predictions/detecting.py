"""Running a detector on the held-out images. What it finds in each is cached."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from inspector.analysis.predictions.predictions import PredictionError, held_out
from inspector.common.errors import ImageError, InspectorError
from inspector.common.parallel import Progress
from inspector.common.text import counted
from inspector.common.writing import replacing
from inspector.components.encoder import Shapes
from inspector.datasets import Dataset
from inspector.datasets.cache import cache_folder
from inspector.datasets.files import Files
from inspector.datasets.views import BOX_COLUMNS
from inspector.pipeline.decoding import nms
from inspector.pipeline.model import Model, padded
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats, Ints

# Ultralytics' settings for validation.
_MIN_SCORE = 0.001
_MAX_OVERLAP = 0.7
_MOST_A_PICTURE = 300

_MOST_BEFORE_NMS = 10_000
_MOST_MODELS = 20  # in the cache
_COLUMNS = [*BOX_COLUMNS, "score", "label"]


def detections(
    files: Files, path: Path, data: Dataset, notes: list[str], progress: Progress | None
) -> tuple[pd.DataFrame, Ints]:
    """A table of predictions, and the images that the model saw."""
    model, images = Model(path, files), held_out(data)
    cache, found, unread = _Cache(model), {}, []
    try:
        for done, image in enumerate(images.tolist(), 1):
            try:
                key = hashlib.sha256(data.image_bytes(image)).hexdigest()
                if key not in cache.entries:
                    cache.add(key, detect(model, data.read_image(image)))
                found[image] = cache.entries[key]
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
        notes.append(
            f"The objects of {counted(len(unread), 'unread image')} are missed: {unread[0]}."
        )
    frame = pd.DataFrame(np.concatenate([*found.values()]), columns=_COLUMNS)
    labels = frame["label"].astype(int)
    by_name = model.names and set(model.names) & set(data.class_names)
    frame["label"] = labels.map(dict(enumerate(model.names or ()))) if by_name else labels
    frame["image"] = np.repeat(list(found), list(map(len, found.values())))
    return frame, np.array(list(found))


def detect(model: Model, picture: Array) -> Floats:
    """(K, 6) x1, y1, x2, y2 on the picture, score and class, through a letterbox and NMS."""
    size = np.array(picture.shape[1::-1])
    fitted = np.maximum(np.rint(size * np.min(model.size / size)), 1).astype(int)
    corner = (model.size - fitted) // 2
    corners, scores = model.run(padded(cv2.resize(picture, fitted), model.size, tuple(corner)))
    point, label = np.nonzero(scores > _MIN_SCORE)
    best = np.argsort(-scores[point, label], kind="stable")[:_MOST_BEFORE_NMS]
    point, label = point[best], label[best]
    kept = nms(Shapes(corners[point], scores[point, label], label), _MAX_OVERLAP)
    assert kept.classes is not None
    placed = boxes.clip((kept.boxes - np.tile(corner, 2)) * np.tile(size / fitted, 2), size)
    return np.column_stack([placed, kept.scores, kept.classes])[:_MOST_A_PICTURE].astype(np.float32)


class _Cache:
    """One model's detections, by the hash of an image's file. Losing them costs only time."""

    def __init__(self, model: Model) -> None:
        self._path = cache_folder().with_name("detections") / f"{model.digest}.parquet"
        self.entries: dict[str, Floats] = {}
        self._grown = False
        with suppress(KeyError, OSError, ValueError):
            stored = pd.read_parquet(self._path)["found"]
            self.entries = {str(key): own.reshape(-1, len(_COLUMNS)) for key, own in stored.items()}

    def add(self, key: str, found: Floats) -> None:
        self.entries[key], self._grown = found, True

    def save(self) -> None:
        if self._grown:
            stored = pd.Series({key: own.ravel() for key, own in self.entries.items()})
            with suppress(InspectorError, OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(self._path) as file:
                    stored.to_frame("found").to_parquet(file)
                kept = sorted(
                    self._path.parent.glob("*.parquet"), key=lambda own: -own.stat().st_mtime
                )
                for old in kept[_MOST_MODELS:]:
                    old.unlink()
