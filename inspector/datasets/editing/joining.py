"""Several datasets as one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.tables import join


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Join datasets into one, with their classes matched by name.

    Args:
        datasets: The parts, in order. A `source` that an earlier part has gets a number.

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


def _common_keywords(each: list[dict[str, Any]]) -> dict[str, Any] | None:
    """One call that opens all, if each was opened and with the same options."""
    paths = {"path": [path for keywords in each for path in keywords.get("path", ())]}
    alike = all(keywords and keywords | paths == each[0] | paths for keywords in each)
    return each[0] | paths if alike else None
