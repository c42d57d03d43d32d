"""Makes a dataset from DataFrames, or by joining other datasets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.frames import edited
from inspector.datasets.read.builder import Builder
from inspector.datasets.tables import join


def from_frames(images: pd.DataFrame, objects: pd.DataFrame) -> Dataset:
    """Make a dataset of boxes from tables with the columns of `Dataset.images` and `.objects`.

    Args:
        images: One row per image, with at least a `path`. Without `width` and `height`, the sizes
            are read from the files.
        objects: One row per box, with `image`, `label`, `x1`, `y1`, `x2` and `y2`. `image` is a
            value of the index of `images`. Columns of other names become attributes.

    Example:
        box = {"image": 0, "label": "cup", "x1": 10, "y1": 20, "x2": 60, "y2": 90}
        data = from_frames(pd.DataFrame({"path": ["a.jpg"]}), pd.DataFrame([box]))
    """
    return Dataset(edited(Builder().tables(), images, objects))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Join datasets into one, matching their classes by name.

    Args:
        datasets: The parts, in order. If a part's `source` is the same as an earlier part's, a
            number is added to it.

    Example:
        both = concat([open_dataset("day"), open_dataset("night")])
    """
    datasets = list(datasets)
    parts, taken = [], set()
    for data in datasets:
        sources = data.tables.images["source"].combine_chunks().dictionary_encode()
        names = []
        for name in sources.dictionary.to_pylist():
            unique, number = name, 1
            while unique in taken:
                unique = f"{name} ({(number := number + 1)})".strip()
            taken.add(unique)
            names.append(unique)
        renamed = pa.array(names, pa.string()).take(sources.indices)
        parts.append(data.tables.with_images(source=renamed))
    if not parts:
        raise DatasetError("there are no datasets to join")
    keywords = _common_keywords([data.opened_with or {} for data in datasets])
    origins = [origin for data in datasets for origin in data.origins]
    return Dataset(join(parts), None, keywords, origins)


def _common_keywords(parts: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The keywords with which one call of `open_dataset` opens all the parts.

    Returns None unless every part was opened from a path, and with the same options.
    """
    paths = {"path": [path for keywords in parts for path in keywords.get("path", ())]}
    alike = all(keywords and keywords | paths == parts[0] | paths for keywords in parts)
    return parts[0] | paths if alike else None
