"""Converts predictions in memory to a table: COCO records, or a model's output for each image."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from inspector.datasets.views import BOX_COLUMNS
from inspector.evaluation.predictions import PredictionError
from inspector.evaluation.reading.classes import MODEL_LABEL
from inspector.evaluation.reading.results import require_few
from inspector.pipeline.decoding import as_array
from inspector.structures.masks import encode_rle

InMemory: TypeAlias = pd.DataFrame | Sequence[Any] | Mapping[Any, Any]

OUTPUT = "output"  # the column that holds the position of a prediction's output

_IMAGE_KEYS = "image_id", "file_name", "path"


def as_table(given: InMemory) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return a table of predictions and, for a model's outputs, a table of their images.

    The second table has a column for each key by which the outputs name their images, if any.
    """
    if isinstance(given, pd.DataFrame):
        require_few(len(given), "the table")
        return given.reset_index(drop=True), None
    if isinstance(given, Mapping):
        if "annotations" in given:
            return as_table(given["annotations"])
        is_by_image = all(isinstance(output, Mapping) for output in given.values())
        given = [{"image_id": k, **v} for k, v in given.items()] if is_by_image else [given]
    items = list(_unbatched(given))
    if not any("boxes" in item for item in items):
        require_few(len(items), "the list")
        return pd.DataFrame([{k: _plain(v) for k, v in item.items()} for item in items]), None
    tables = [_of_output(number, output) for number, output in enumerate(items)]
    require_few(sum(map(len, tables)), "the list")
    keys = [key for key in _IMAGE_KEYS if all(key in output for output in items)]
    names = {key: [_name(output[key]) for output in items] for key in keys}
    filled = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(filled, ignore_index=True), pd.DataFrame(names, pd.RangeIndex(len(items)))


def _unbatched(given: Sequence[Any]) -> Iterator[Mapping[str, Any]]:
    for batch in given:
        for item in batch if isinstance(batch, list | tuple) else [batch]:
            if not isinstance(item, Mapping):
                raise PredictionError(
                    "a list of predictions holds COCO records, or a dict with `boxes`, `scores` and"
                    f" `labels` for each image, and not a {type(item).__name__}"
                )
            yield item


def _of_output(number: int, output: Mapping[str, Any]) -> pd.DataFrame:
    """Convert one image's output, in the form of torchvision's models and Hugging Face's."""
    try:
        corners = as_array(output["boxes"]).astype(float).reshape(-1, 4)
        columns: dict[str, Any] = dict(zip(BOX_COLUMNS, corners.T, strict=True))
        columns["score"] = as_array(output["scores"]).astype(float).ravel()
        columns[MODEL_LABEL] = _plain(output.get("text_labels") or output["labels"])
        if "masks" in output:  # probabilities, (N, 1, H, W)
            masks = map(as_array, output["masks"])
            columns["mask"] = [encode_rle(mask.reshape(mask.shape[-2:]) > 0.5) for mask in masks]
        if "keypoints" in output:
            columns["keypoints"] = list(as_array(output["keypoints"]))
        return pd.DataFrame(columns).assign(**{OUTPUT: number})
    except KeyError as error:
        raise PredictionError(f"output {number} has no {error}") from error
    except (TypeError, ValueError) as error:
        raise PredictionError(
            f"output {number} needs a box of four numbers, a score and a label for each prediction"
        ) from error


def _plain(value: Any) -> Any:
    """Replace arrays and tensors by Python's numbers and lists."""
    if isinstance(value, list | tuple):
        return [item if isinstance(item, float | int) else _plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _name(value: Any) -> Any:
    """An image's id or path, which may come in a tensor of one element."""
    value = _plain(value)
    return np.ravel(value)[0].item() if isinstance(value, list) and value else value
