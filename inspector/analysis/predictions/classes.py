"""Finding the classes that predictions name, by id, by number or by name."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from inspector.analysis.predictions.evidence import ENOUGH, Evidence
from inspector.analysis.predictions.predictions import PredictionError
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.documents import whole_number
from inspector.datasets.files import folded
from inspector.datasets.reading import quoted, some_of
from inspector.structures.arrays import Ints

_COLUMNS = "label", "category_name", "category_id"
_COCO_IDS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})

_IDS = "the label file's category ids"
_FROM_0 = "places in the class list, from 0"
_FROM_1 = "places in the class list, from 1"
_COCO = "COCO's ids"


def class_numbers(
    data: Dataset, frame: pd.DataFrame, images: Ints, evidence: Evidence, notes: list[str]
) -> Ints:
    """(P,) positions in `data.class_names`, or −1."""
    name = next((name for name in _COLUMNS if name in frame), None)
    if name is None:
        raise PredictionError("the predictions name no class; give each a category_id or a label")
    codes, distinct = pd.factorize(frame[name], use_na_sentinel=False)
    keys = distinct.tolist()
    numbers = list(map(whole_number, keys))
    is_name = name != "category_id" and all(isinstance(key, str) for key in keys)
    found = _by_name(data, keys)
    if None not in numbers and not (is_name and (found >= 0).all()):
        objects = evidence.objects(images)
        shown = codes[evidence.rows][objects >= 0], data.classes[objects[objects >= 0]]
        expected = _numberings_of(data, frame) if name == "category_id" else [_FROM_0]
        found = _by_number(data, np.array(numbers), expected, *shown)
    if (found < 0).all():
        raise PredictionError(
            f"none of the predictions' classes, {some_of(list(map(quoted, keys)))}, is among the"
            f" dataset's: {some_of(data.class_names)}"
        )
    if (found < 0).any():
        strangers = some_of([quoted(keys[at]) for at in np.flatnonzero(found < 0)])
        left_out = counted(int((found[codes] < 0).sum()), "prediction")
        notes.append(f"Left out: {left_out} of classes that this dataset lacks: {strangers}.")
    classes: Ints = found[codes]
    return classes


def _by_name(data: Dataset, keys: list[Any]) -> Ints:
    def loose(name: object) -> str:
        return folded(str(name)).replace("_", " ").strip()

    places = {name: at for at, name in enumerate(data.class_names)}
    known = {loose(name): at for name, at in places.items()}
    known |= {own: places[name] for name, own in data.tables.class_ids.items()} | places
    return np.array([known.get(key, known.get(loose(key), -1)) for key in keys])


def _numberings_of(data: Dataset, frame: pd.DataFrame) -> list[str]:
    """What `category_id` may mean. Ultralytics counts from 1, whatever ids the labels have."""
    has_ids = any(data.tables.class_ids.values())
    by_ultralytics = "file_name" in frame or frame.attrs.get("name") == "predictions.json"
    return [_IDS] * has_ids + [_FROM_1, _COCO] * (by_ultralytics or not has_ids)


def _by_number(
    data: Dataset, numbers: Ints, expected: list[str], codes: Ints, labelled: Ints
) -> Ints:
    """Some predictions, `codes` into `numbers`, lie on objects of the classes `labelled`."""
    names = data.class_names[: data.num_classes]
    numberings = {
        _IDS: [whole_number(data.tables.class_ids.get(name)) for name in names],
        _FROM_0: range(len(names)),
        _FROM_1: range(1, len(names) + 1),
        _COCO: _COCO_IDS * (len(names) == len(_COCO_IDS)),
    }

    def read(numbering: str, shift: int = 0) -> Ints:
        places = {number: at for at, number in enumerate(numberings[numbering])}
        return np.array([places.get(number + shift, -1) for number in numbers.tolist()])

    def merit(found: Ints) -> tuple[int, int]:
        return int((found[codes] == labelled).sum()), int((found >= 0).sum())

    chosen = max(expected, key=lambda numbering: merit(read(numbering)))
    agreed, known = merit(read(chosen))
    others = {
        f"are off by one; add {shift:+} to each, to make them {chosen}": read(chosen, shift)
        for shift in (-1, 1)
    } | {f"seem to be {own}; make them {chosen}": read(own) for own in numberings}
    cause, other = max(others.items(), key=lambda item: merit(item[1]))
    agreeing, all_known = merit(other)[0], (other >= 0).all() and known < len(numbers)
    is_better = agreeing > 2 * agreed and 2 * agreeing >= len(codes)
    if (is_better and (agreeing >= ENOUGH or all_known)) or (all_known and not known):
        raise PredictionError(
            f"the class numbers {cause}. Then {agreeing:,} of the {len(codes):,} surest"
            f" predictions on a label have its class, and not {agreed:,}"
        )
    return read(chosen)
