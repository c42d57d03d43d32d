"""Works out which image each prediction belongs to, from an id or a file name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.documents import whole_number
from inspector.datasets.files import base_name
from inspector.datasets.naming import ImageNames
from inspector.datasets.read.reading import quoted
from inspector.evaluation.predictions import PredictionError, held_out
from inspector.evaluation.reading.evidence import Evidence
from inspector.structures.arrays import Ints

_UNKNOWN, _AMBIGUOUS = -1, -2
_COLUMNS = "image", "file_name", "path", "image_id"

# A finder takes a dataset, the rows to search and some keys, and returns each key's row.
_Finder = Callable[[Dataset, Ints, Sequence[Any]], Ints]


class _Reading(NamedTuple):
    keys: list[Any]
    found: Ints  # the image's row for each key
    rows: Ints  # the image's row for each prediction
    shift: int  # what was added to each number


def image_rows(
    data: Dataset,
    frame: pd.DataFrame,
    evidence: Evidence,
    notes: list[str],
    owners: Ints | None = None,
) -> Ints:
    """Find the row of `data.images` that each row of `frame` names. An unknown one is negative.

    An id may be the label file's id or a file's stem. If `frame` lists images and not predictions,
    `owners` (P,) holds each prediction's position in it.
    """
    columns = [frame[name] for name in _COLUMNS if name in frame]
    readings = [reading for column in columns for reading in _readings(data, column)]
    if not readings and owners is not None:
        return _in_order(data, len(frame), owners, evidence)
    if not readings:
        raise PredictionError("the predictions name no image; give each an image_id or a file_name")
    each = slice(None) if owners is None else owners
    tried = [(evidence.hits(one.rows[each]), (one.found >= 0).mean(), one) for one in readings]
    hits, _, chosen = max((one for one in tried if not one[2].shift), key=lambda one: one[:2])
    for other_hits, _, other in tried:
        if other.shift and evidence.is_far_better(other_hits, than=hits):
            raise PredictionError(
                f"the images' numbers are off by one: with {other.shift:+} on each, {other_hits:,}"
                f" of the {len(evidence.rows):,} surest predictions lie on a label, and as they"
                f" are, {hits:,}"
            )
    _check(data, chosen.keys, chosen.found, notes)
    return chosen.rows


def named_rows(data: Dataset, names: list[str], notes: list[str]) -> Ints:
    """Find the image's row for each file name. An unknown one is negative."""
    found = max(_unambiguous(data, _by_name, names), key=lambda rows: (rows >= 0).sum())
    _check(data, names, found, notes)
    return found


def _in_order(data: Dataset, count: int, owners: Ints, evidence: Evidence) -> Ints:
    """Guess the images of `count` unnamed outputs, by trying each split in several orders."""
    images = data.images
    groups = [held_out(data), np.arange(len(data)), *images.groupby("split").indices.values()]
    orders = [
        np.asarray(order)
        for rows in map(np.asarray, groups)
        for order in (rows, *(images[key].take(rows).sort_values().index for key in ("id", "path")))
    ]
    # A loop that stopped early covers the first images of one of these orders.
    tried = [
        (evidence.hits(order[owners]), len(order) == count, order)
        for order in orders
        if len(order) >= count
    ]
    hits, is_whole, order = max(tried, key=lambda one: one[:2], default=(0, False, orders[0]))
    if not is_whole and not (tried and 2 * hits >= len(evidence.rows)):
        is_whole, order = next(((True, one[2]) for one in tried if one[1]), (False, order))
        if not is_whole:
            raise PredictionError(
                f"there are outputs for {counted(count, 'image')}, and no split has that many; give"
                " each output its image_id or file_name"
            )
    return order[:count]


def _readings(data: Dataset, column: pd.Series[Any]) -> Iterator[_Reading]:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    keys = [key if (n := whole_number(key)) is None else n for key in distinct.tolist()]
    numbered = all(isinstance(key, int) for key in keys)
    finders: list[_Finder] = [_by_name]
    if column.name == "image" and pd.api.types.is_numeric_dtype(column):
        finders = [_by_row]
    elif column.name == "image_id":
        has_ids = data.images["id"].notna().any()
        finders = [_by_id, _by_name] if has_ids else [_by_name, _by_row]
    for finder in finders:
        for shift in (0, -1, 1) if numbered and finder is not _by_name else (0,):
            given = distinct.tolist() if finder is _by_name else keys
            for found in _unambiguous(data, finder, [k + shift for k in keys] if shift else given):
                yield _Reading(keys, found, found[codes], shift)


def _unambiguous(data: Dataset, finder: _Finder, keys: Sequence[Any]) -> list[Ints]:
    """Look the keys up. If splits share ids or names, try each split alone, validation first."""
    found = finder(data, np.arange(len(data)), keys)
    if not (found == _AMBIGUOUS).any():
        return [found]
    parts = data.images.groupby(["split", "source"], sort=False).indices
    order = sorted(parts, key=lambda part: part[0] != "val")  # type: ignore[index]
    return [finder(data, np.asarray(parts[part]), keys) for part in order]


def _by_row(data: Dataset, among: Ints, keys: Sequence[Any]) -> Ints:
    return np.array([k if isinstance(k, int) and 0 <= k < len(data) else _UNKNOWN for k in keys])


def _by_id(data: Dataset, among: Ints, keys: Sequence[Any]) -> Ints:
    rows_by_id = defaultdict(list)
    for image_id, row in zip(data.images["id"].take(among), among.tolist(), strict=True):
        rows_by_id[str(image_id)].append(row)
    return _single_rows(rows_by_id.get(str(key), []) for key in keys)


def _by_name(data: Dataset, among: Ints, keys: Sequence[Any]) -> Ints:
    names = ImageNames(data.images["path"].take(among).tolist(), among.tolist())
    return _single_rows(names.find(str(key)) for key in keys)


def _single_rows(matches: Iterable[list[int]]) -> Ints:
    """The one row in each list of matches, or `_UNKNOWN` or `_AMBIGUOUS`."""
    rows = [_AMBIGUOUS if found[1:] else found[0] if found else _UNKNOWN for found in matches]
    return np.array(rows, np.int64)


def _check(data: Dataset, keys: list[Any], found: Ints, notes: list[str]) -> None:
    """Refuse ambiguous keys, and predictions that are mostly for other images. Note the rest.

    Predictions may cover more images than the dataset has, since it may be a selection.
    """
    if (found == _AMBIGUOUS).any():
        key = quoted(keys[int(np.argmax(found == _AMBIGUOUS))])
        raise PredictionError(
            f"{key} could be several images; give each prediction its file's path"
        )
    if not (unknown := np.flatnonzero(found == _UNKNOWN)).size:
        return
    known, example = len(found) - len(unknown), quoted(keys[unknown[0]])
    if known <= min(len(found), len(data)) / 2:
        first = f", whose first is {base_name(data.path(0))}" if len(data) else ""
        raise PredictionError(
            f"these predictions are for other images: {len(unknown):,} of their"
            f" {counted(len(found), 'image')}, such as {example}, are not in this dataset{first}"
        )
    notes.append(
        f"Left out: the predictions for {counted(len(unknown), 'image')} that this dataset does"
        f" not have, such as {example}."
    )
